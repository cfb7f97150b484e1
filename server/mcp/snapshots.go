package mcp

import (
	"errors"
	"unicode/utf8"

	"emberbox/core"
	"emberbox/server"
)

var snapshotTools = []tool{
	define("sandbox_snapshot", "Take a snapshot", adds, call.snapshot,
		"Keep the present moment of a sandbox: its files, memory and processes. The sandbox stays as it was. "+
			"Give the snapshot's id to sandbox_rollback, sandbox_fork or sandbox_changes. It outlives the sandbox."),
	define("sandbox_snapshot_list", "List snapshots", reads, call.listSnapshots, "List the team's snapshots, or one sandbox's, newest first."),
	define("sandbox_snapshot_delete", "Delete a snapshot", destroys|repeatable, call.deleteSnapshot, "Delete a snapshot for good. Sandboxes that were made from it are not harmed."),
	define("sandbox_fork", "Fork a sandbox", adds, call.fork,
		"Make independent copies of a sandbox as it is now, or of a snapshot, with its files, memory and running processes, to try several ways at once. "+
			"Each is a new sandbox, to be paused or killed like any other. The source stays as it was."),
	define("sandbox_rollback", "Roll a sandbox back", destroys, call.rollback,
		"Take a sandbox back to a snapshot, and leave it running. All that has changed since in its files, memory and processes is lost. Its id, settings, rules and secrets stay."),
	define("sandbox_changes", "See what has changed", reads, call.changes,
		"List the files under a directory that have been added, changed or removed since a snapshot, or since the sandbox was created or forked, or get that as a patch. "+
			"It needs no git. Each call compares afresh, which takes seconds, and resumes a paused sandbox."),
}

func (c call) snapshot(in struct {
	target
	Name      *string `json:"name,omitempty" jsonschema:"A name for people, such as before-upgrade."`
	ExpiresIn *int    `json:"expires_in_seconds,omitempty" jsonschema:"Delete it after this long. Default never."`
},
) (any, error) {
	snapshot, _, err := c.Service.TakeSnapshot(c.ctx, c.actor, c.id, core.SnapshotSpec{Name: in.Name, ExpiresIn: in.ExpiresIn})
	return server.ShowSnapshot(snapshot), err
}

func (c call) listSnapshots(in struct {
	SandboxID string `json:"sandbox_id,omitempty" jsonschema:"Keep only those of this sandbox, which may have been deleted."`
	paged
},
) (any, error) {
	snapshots, total, err := c.Service.Snapshots(c.ctx, c.actor, c.id, in.page())
	return list(c, "snapshots", in.paged, snapshots, total, server.ShowSnapshot), err
}

type snapshotTarget struct {
	SnapshotID string `json:"snapshot_id" jsonschema:"The snapshot's id, from sandbox_snapshot or sandbox_snapshot_list."`
}

func (c call) deleteSnapshot(in snapshotTarget) (any, error) {
	id := core.CleanID(in.SnapshotID)
	return object{"id": id, "status": core.SnapshotDeleted}, c.Service.DeleteSnapshot(c.ctx, c.actor, id)
}

func (c call) fork(in struct {
	SandboxID  string `json:"sandbox_id,omitempty" jsonschema:"The sandbox to copy. Give this or snapshot_id."`
	SnapshotID string `json:"snapshot_id,omitempty" jsonschema:"The snapshot to copy."`
	Count      *int   `json:"count,omitempty" jsonschema:"How many copies to make. Default 1."`
},
) (any, error) {
	fork, source := c.Service.Fork, c.id
	if snapshot := core.CleanID(in.SnapshotID); (snapshot == "") == (c.id == "") {
		return nil, core.Errorf(core.BadRequest, "give sandbox_id or snapshot_id, but not both")
	} else if snapshot != "" {
		fork, source = c.Service.ForkSnapshot, snapshot
	}
	forks, err := fork(c.ctx, c.actor, source, core.ForkSpec{Count: in.Count})
	// All must be named in this one answer, and the rest is their source's.
	return object{"sandboxes": server.ShowAll(forks, func(sb *core.Sandbox) object { return object{"id": sb.ID, "name": sb.Name, "status": sb.Status} })}, err
}

func (c call) rollback(in struct {
	target
	snapshotTarget
},
) (any, error) {
	return c.describe(c.Service.Rollback(c.ctx, c.actor, c.id, in.SnapshotID))
}

func (c call) changes(in struct {
	target
	SnapshotID string   `json:"snapshot_id,omitempty" jsonschema:"The snapshot to compare with. Default: the sandbox as it began."`
	Path       string   `json:"path,omitempty" jsonschema:"The directory to compare. Default: the sandbox's working_dir."`
	Exclude    []string `json:"exclude,omitempty" jsonschema:"Patterns for names or relative paths to leave out, such as node_modules or *.log."`
	Patch      bool     `json:"patch,omitempty" jsonschema:"Give a patch that git apply takes, in place of the list."`
	Offset     count    `json:"offset,omitempty" jsonschema:"How many files, or bytes of the patch, to skip, for a later page."`
},
) (any, error) {
	dir, err := c.locate(in.Path)
	if err != nil {
		return nil, err
	}
	comparison, err := c.Service.Compare(c.ctx, c.actor, c.id, in.SnapshotID, dir, in.Exclude)
	if err != nil {
		return nil, err
	}
	defer comparison.Close()
	if !in.Patch {
		return listAll(c, "changes", paged{in.Offset}, comparison.Changes, server.ShowChange), nil
	}
	if err := comparison.CheckPatch(); err != nil {
		return nil, err
	}
	page := window{skip: int(in.Offset)}
	err = comparison.WritePatch(c.ctx, &page)
	text := whole(page.kept)
	// JSON would replace such bytes, and the patch would then damage the file.
	if !utf8.ValidString(text) {
		return nil, core.Errorf(core.BadRequest, "the patch has text that is not UTF-8, or offset is inside a character; exclude such files, and read them with sandbox_files_read")
	}
	if errors.Is(err, errPageFull) {
		return object{"patch": text, "next": c.more("offset", int(in.Offset)+len(text))}, nil
	}
	return object{"patch": string(page.kept)}, err
}

// window keeps a page of what is written to it, and stops a writer who has more.
type window struct {
	skip int
	kept []byte
}

func (w *window) Write(data []byte) (int, error) {
	skipped := min(w.skip, len(data))
	taken := min(len(data)-skipped, pageBytes-len(w.kept))
	w.skip, w.kept = w.skip-skipped, append(w.kept, data[skipped:skipped+taken]...)
	if skipped+taken < len(data) {
		return skipped + taken, errPageFull
	}
	return len(data), nil
}
