package show

import (
	"cmp"
	"fmt"

	"emberbox/core"
	"emberbox/sandbox/policy"
	"emberbox/server/api"
)

// Sandbox renders a sandbox as lists have it, without its secrets or an access token.
func Sandbox(sb core.Sandbox) api.Sandbox {
	shown := api.Sandbox{
		ID:               sb.ID,
		Name:             sb.Name,
		Status:           sb.Status,
		Size:             sb.Size,
		Timers:           sb.Timers,
		Deadline:         deadline(sb),
		AutoDeleteAt:     api.Time{Time: sb.AutoDeleteAt()},
		Metadata:         sb.Metadata,
		PreviewAccess:    sb.PreviewAccess,
		CreatedAt:        api.Time{Time: sb.CreatedAt},
		Key:              sb.Key,
		ParentID:         sb.ParentID,
		SourceSnapshotID: sb.SourceSnapshotID,
		ReclaimableBytes: sb.Reclaimable,
		DiskBoots:        sb.DiskBoots,
		Progress:         sb.Progress,
		LastError:        sb.LastError,
		TemplateID:       sb.Origin.TemplateID,
		Template:         cmp.Or(sb.Origin.Template, core.BaseTemplate),
		Image:            sb.Origin.Image,
		Node:             sb.NodeName,
		Stored:           sb.Stored,
		StoredAt:         api.Time{Time: sb.StoredAt},
		User:             cmp.Or(sb.Origin.User, "root"),
		WorkingDir:       sb.Origin.WorkingDir(),
	}
	shown.UnresponsiveSince = api.Time{Time: sb.UnresponsiveSince}
	if shown.Metadata == nil {
		shown.Metadata = map[string]string{}
	}
	if len(sb.Network.AllowOut)+len(sb.Network.DenyOut) > 0 {
		shown.Network = new(Network(sb.Network))
	}
	if repo := sb.Origin.Repo; repo.Dir != "" {
		shown.Repo = &api.Repo{Path: repo.Dir, URL: repo.URL, Branch: repo.Branch, Commit: repo.Commit}
	}
	if sb.Agent.Spec.Name != "" {
		shown.Agent = &api.Agent{
			AgentSpec: api.AgentSpec(sb.Agent.Spec),
			AllowOut:  append([]string{}, policy.AgentRules(sb)...),
		}
	}
	return shown
}

// Snapshot renders a snapshot.
func Snapshot(s core.Snapshot) api.Snapshot {
	return api.Snapshot{
		ID:         s.ID,
		SandboxID:  s.SandboxID,
		TemplateID: orNull(s.Origin.TemplateID),
		Kind:       core.SnapshotKind,
		Status:     s.Status,
		Name:       orNull(s.Name),
		SizeBytes:  s.Bytes,
		Resources:  s.Size,
		Automatic:  s.Automatic,
		Unanswered: s.Unanswered,
		Stored:     s.Bundle != "",
		CreatedAt:  api.Time{Time: s.CreatedAt},
		ReadyAt:    api.Time{Time: s.ReadyAt},
		ExpiresAt:  api.Time{Time: s.ExpiresAt},

		ReclaimableBytes: s.Reclaimable,
	}
}

// Process renders a durable process.
func Process(p core.Process) api.Process {
	shown := api.Process{
		ID:        p.ID,
		Name:      p.Name,
		Argv:      p.Command.Argv,
		Terminal:  p.Command.Terminal != nil,
		Status:    p.Status,
		Restart:   p.Restart,
		Restarts:  p.Restarts,
		Exit:      p.Exit,
		Reason:    p.Reason,
		CreatedAt: api.Time{Time: p.CreatedAt},
		EndedAt:   api.Time{Time: p.EndedAt},
	}
	if p.StoppedBy != nil {
		shown.StoppedBy = p.StoppedBy.Label()
	}
	return shown
}

// Run renders an agent's run.
func Run(r core.Run) api.Run {
	shown := api.Run{
		ID:            r.ID,
		SandboxID:     r.SandboxID,
		Agent:         r.Agent,
		Prompt:        r.Spec.Prompt,
		Model:         r.Spec.Model,
		Budget:        r.Spec.Budget,
		PauseWhenDone: r.Spec.PauseWhenDone,
		Inherited:     r.Inherited,
		Status:        r.Status,
		Message:       r.Tally.Message,
		ExitCode:      r.ExitCode,
		Usage:         r.Tally.Spending,
		CreatedAt:     api.Time{Time: r.CreatedAt},
		StartedAt:     api.Time{Time: r.StartedAt},
		EndedAt:       api.Time{Time: r.EndedAt},
		Continues:     r.Continues,
		ContinuedBy:   r.ContinuedBy,
	}
	if r.Undone != nil {
		shown.Undone = &api.Undoing{At: api.Time{Time: r.Undone.At}, Partly: r.Undone.Partly}
	}
	if r.Ended() {
		shown.Error = r.Error
	}
	return shown
}

// Entry renders a file's description.
func Entry(f core.FileInfo) api.Entry {
	return api.Entry{
		Name:         f.Name,
		NameBase64:   ExactUnlessUTF8(f.Name),
		IsDir:        f.IsDir,
		Size:         f.Size,
		ModifiedUnix: f.ModifiedUnix,
		Mode:         fmt.Sprintf("%04o", f.Mode),
		Target:       f.Target,
	}
}

// Listing renders one level of a directory.
func Listing(listing core.Listing) api.Listing {
	return api.Listing{Entries: All(listing.Entries, Entry), Truncated: listing.Truncated}
}

// Change renders a file that differs.
func Change(c core.Change) api.Change {
	return api.Change{Path: c.Path, PathBase64: ExactUnlessUTF8(c.Path), Change: c.Kind, Size: c.Size}
}

func deadline(sb core.Sandbox) *api.Deadline {
	at, then := sb.NextDeadline()
	if at.IsZero() {
		return nil
	}
	return &api.Deadline{At: api.Time{Time: at}, Then: then}
}
