package snapshot

import (
	"context"
	"slices"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
	"emberbox/vm/store"
)

// Rollback takes an active or paused sandbox back to one of the team's snapshots, and leaves it active.
// Its id, tokens, settings, rules, secrets and logs stay.
func (s *Service) Rollback(ctx context.Context, actor core.Actor, id, snapshotID string) (_ core.Sandbox, err error) {
	ctx, timed := timing.Operation(ctx, "rollback")
	defer timed(&err)
	s.fetchAhead(ctx, actor, id, snapshotID)
	return s.sandboxes.ChangeAndGet(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if snapshotID == "" {
			return core.Errorf(core.BadRequest, "snapshot_id is required")
		}
		snapshot, state, err := s.GetWithNetworkState(ctx, actor, core.CleanID(snapshotID))
		if err != nil {
			return err
		}
		if err := confine.New(s.db).CheckRollback(ctx, actor, sb.Sandbox, snapshot); err != nil {
			return err
		}
		if err := s.Fetch(ctx, snapshot); err != nil {
			return err
		}
		return s.rollBack(ctx, sb, snapshot, state.Book)
	})
}

// fetchAhead gets a snapshot from another node before the sandbox is locked, since no restart could cut that wait short.
// The rollback itself reports whatever fails here.
func (s *Service) fetchAhead(ctx context.Context, actor core.Actor, id, snapshotID string) {
	if _, err := s.sandboxes.GetLocal(ctx, actor, id); err != nil || actor.Require(core.Member) != nil {
		return
	}
	if snapshot, err := s.Get(ctx, actor, core.CleanID(snapshotID)); err == nil {
		_ = s.Fetch(ctx, snapshot)
	}
}

func (s *Service) rollBack(ctx context.Context, sb *sandbox.Locked, snapshot core.Snapshot, book core.AddressBook) error {
	next := core.Edit{Sandbox: RolledBack(sb.Sandbox, snapshot), By: sb.By}
	release, err := sb.AdmitReplacement(ctx, next.Sandbox)
	if err != nil {
		return err
	}
	defer release()
	image := files.SnapshotImage(snapshot.ID)
	if !s.files.HasWholeDisk(image, snapshot.Size) {
		return core.Errorf(core.Conflict, "the disk of snapshot %s is damaged; choose another", snapshot.ID)
	}
	live, err := s.sandboxes.LiveProcesses(ctx, sb.ID)
	if err != nil {
		return err
	}
	if err := s.files.Put(store.Images, next.PauseImage, s.files.LinkImage(image)); err != nil {
		return Vanished(err, snapshot.ID)
	}
	next.Record(core.DidRollBack, "snapshot_id", snapshot.ID)
	processes := ProcessesAfterRollback(live, sb.Sandbox, snapshot)
	return sb.Replace(ctx, sandbox.Replacement{Next: next, Processes: processes, Book: &book, Snapshot: &snapshot})
}

// RolledBack returns a sandbox with what it takes from a snapshot, and a new name for its copy of the snapshot's image.
func RolledBack(sb core.Sandbox, snapshot core.Snapshot) core.Sandbox {
	sb.Size = snapshot.Size
	sb.Origin = snapshot.Origin
	sb.PauseImage = files.NewPauseImage(sb.ID)
	sb.Conversation = ""
	if snapshot.Agent.Spec.Name == sb.Agent.Spec.Name {
		sb.Conversation = snapshot.Conversation
	}
	return sb
}

// ProcessesAfterRollback brings back the snapshot's processes, and ends the live ones that began after it.
// An agent never comes back: its run has been paid for, and may have ended since.
func ProcessesAfterRollback(live []core.Process, sb core.Sandbox, snapshot core.Snapshot) (all []core.Process) {
	restored := slices.DeleteFunc(slices.Clone(snapshot.Processes), sandbox.IsRun)
	for _, p := range live {
		if slices.ContainsFunc(restored, func(other core.Process) bool { return other.ID == p.ID }) {
			continue
		}
		reason := "the sandbox was rolled back"
		if !sandbox.IsRun(p) {
			reason += " to before it started"
		}
		p.Restart = core.RestartNever
		p.End(nil, reason)
		all = append(all, p)
	}
	for _, p := range restored {
		p.DiskBoots = sb.DiskBoots
		all = append(all, p)
	}
	return all
}
