package mcp

import (
	"errors"
	"unicode/utf8"

	"emberbox/core"
	"emberbox/sandbox/compare"
	"emberbox/server/show"
)

var snapshotTools = []tool{
	define("sandbox_snapshot", "Take a snapshot", adds, toChange, call.snapshot,
		"Keep the present moment of a sandbox: its files, memory and processes. The sandbox stays as it was. Give "+
			"its id or name to sandbox_rollback, sandbox_fork or sandbox_changes. It outlives the sandbox."),
	define("sandbox_snapshot_list", "List snapshots", reads, anywhere, call.listSnapshots,
		"List the team's snapshots, or one sandbox's, newest first. One that is unanswered was taken of a guest "+
			"that did not answer, so a fork or a rollback gets its files and none of its processes. "+
			"reclaimable_bytes is the disk that deleting one would free, and team_disk is what the whole team uses."),
	define("sandbox_snapshot_delete", "Delete a snapshot", destroys|repeatable, anywhere, call.deleteSnapshot,
		"Delete a snapshot for good. Sandboxes that were made from it are not harmed."),
	define("sandbox_fork", "Fork a sandbox", adds, toFork, call.fork,
		"Make independent copies of a sandbox as it is now, or of a snapshot, with its files, memory and running "+
			"processes, to try several ways at once. Each is a new sandbox, to be paused or killed like any other. The "+
			"source stays as it was."),
	define("sandbox_rollback", "Roll a sandbox back", destroys, toChange, call.rollback,
		"Take a sandbox back to a snapshot, and leave it running. All that has changed since in its files, memory "+
			"and processes is lost. Its id, settings, rules and secrets stay."),
	define("sandbox_changes", "See what has changed", reads, toWake, call.changes,
		"List the files under a directory that have been added, changed or removed since a snapshot, or since the "+
			"sandbox was created or forked, or get that as a patch. It needs no git, but leaves out what git ignores. "+
			"In a repo, paths start at its root. Each call compares afresh, which takes seconds, and resumes a paused sandbox."),
}

func (c call) snapshot(in struct {
	sandboxRef
	Name      *string `json:"name,omitempty" jsonschema:"A name to call it by, such as before-upgrade."`
	ExpiresIn *int    `json:"expires_in_seconds,omitempty" jsonschema:"Delete it after this long. Default never."`
},
) (any, error) {
	snapshot, _, err := c.Snapshots.Take(c.ctx, c.actor, c.id, core.SnapshotSpec{Name: in.Name, ExpiresIn: in.ExpiresIn})
	return show.Snapshot(snapshot), err
}

func (c call) listSnapshots(in struct {
	SandboxID string `json:"sandbox_id,omitempty" jsonschema:"Keep only those of this sandbox, which may have been deleted."`
	paged
},
) (any, error) {
	snapshots, total, err := c.Snapshots.List(c.ctx, c.actor, c.id, in.page())
	if err != nil {
		return nil, err
	}
	answer := list(c, "snapshots", in.paged, snapshots, total, show.Snapshot)
	answer["team_disk"], err = c.teamDisk()
	return answer, err
}

type snapshotRef struct {
	SnapshotID string `json:"snapshot_id" jsonschema:"The snapshot's id or name."`
}

func (c call) deleteSnapshot(snapshotRef) (any, error) {
	return object{"id": c.snapshotID, "status": core.SnapshotDeleted}, c.Snapshots.Delete(c.ctx, c.actor, c.snapshotID)
}

type forkArguments struct {
	SandboxID  string  `json:"sandbox_id,omitempty" jsonschema:"The sandbox to copy. Give this or snapshot_id."`
	SnapshotID string  `json:"snapshot_id,omitempty" jsonschema:"The snapshot to copy."`
	Count      *int    `json:"count,omitempty" jsonschema:"How many copies to make. Default 1."`
	Name       *string `json:"name,omitempty" jsonschema:"The copy's name. Several are NAME-1, NAME-2 and so on."`
}

func (in forkArguments) spec() core.ForkSpec { return core.ForkSpec{Count: in.Count, Name: in.Name} }

func (c call) checkForkSource() error {
	if (c.snapshotID == "") == (c.id == "") {
		return core.Errorf(core.BadRequest, "give sandbox_id or snapshot_id, but not both")
	}
	return nil
}

func (c call) fork(in forkArguments) (any, error) {
	err := c.checkForkSource()
	if err != nil {
		return nil, err
	}
	var forks []core.Sandbox
	if c.snapshotID != "" {
		forks, err = c.Creator.ForkSnapshot(c.ctx, c.actor, c.snapshotID, in.spec())
	} else {
		forks, err = c.Creator.Fork(c.ctx, c.actor, c.id, in.spec())
	}
	// Every fork must fit in this one answer, so each is brief. Its other settings are those of its source.
	return object{"sandboxes": show.All(forks, showBriefly)}, err
}

func (c call) rollback(struct {
	sandboxRef
	snapshotRef
},
) (any, error) {
	return c.describe(c.Snapshots.Rollback(c.ctx, c.actor, c.id, c.snapshotID))
}

func (c call) changes(in struct {
	sandboxRef
	SnapshotID string   `json:"snapshot_id,omitempty" jsonschema:"The snapshot to compare with. Default: the sandbox as it began."`
	FromStart  bool     `json:"from_start,omitempty" jsonschema:"Compare with the commit that its repo was brought in at, also in a fork."`
	Path       string   `json:"path,omitempty" jsonschema:"The directory to compare. Default: the sandbox's working_dir, which is its repo if it has one."`
	Ignored    bool     `json:"ignored,omitempty" jsonschema:"Also compare the files that git ignores."`
	Exclude    []string `json:"exclude,omitempty" jsonschema:"Patterns for names or relative paths to leave out, such as node_modules or *.log."`
	Patch      bool     `json:"patch,omitempty" jsonschema:"Give a patch that git apply takes, in place of the list."`
	Offset     count    `json:"offset,omitempty" jsonschema:"How many files, or bytes of the patch, to skip, for a later page."`
},
) (any, error) {
	dir, err := c.locate(in.Path)
	if err != nil {
		return nil, err
	}
	comparison, err := c.Compare.Compare(c.ctx, c.actor, c.id, compare.Scope{
		SnapshotID: c.snapshotID, FromStart: in.FromStart, Dir: dir, Exclude: in.Exclude, WithIgnored: in.Ignored,
	})
	if err != nil {
		return nil, err
	}
	defer comparison.Close()
	if !in.Patch {
		return listAll(c, "changes", paged{in.Offset}, comparison.Changes, show.Change), nil
	}
	if err := comparison.CheckPatch(); err != nil {
		return nil, err
	}
	page := window{skip: int(in.Offset)}
	err = comparison.WritePatch(c.ctx, &page)
	text := whole(page.kept)
	// JSON would replace such bytes, and the patch would then damage the file.
	if !utf8.ValidString(text) {
		return nil, core.Errorf(core.BadRequest, "the patch has text that is not UTF-8, or offset is inside a character; "+
			"exclude such files, and read them with sandbox_files_read")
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
	w.skip -= skipped
	w.kept = append(w.kept, data[skipped:skipped+taken]...)
	if skipped+taken < len(data) {
		return skipped + taken, errPageFull
	}
	return len(data), nil
}
