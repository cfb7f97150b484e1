package sandbox

import (
	"cmp"
	"context"
	"maps"

	"emberbox/core"
	"emberbox/vm/store"
)

// Fork makes count copies of an active or paused sandbox as it is now, all or
// none. Their processes run on from that instant, and the parent stays as it was.
func (s *Service) Fork(ctx context.Context, actor core.Actor, id string, count int) ([]*core.Sandbox, error) {
	if err := core.CheckRange("count", count, 1, core.MaxForks); err != nil {
		return nil, err
	}
	parent, err := s.Sandbox(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	forks := s.newForks(actor, parent.Name, count, core.Snapshot{SandboxID: id, Size: parent.Size, Env: parent.Env, Timers: parent.Timers})
	return forks, s.startForks(ctx, forks, func() (image string, processes []core.Process, err error) {
		image = scratchImage()
		err = s.change(ctx, actor, id, func(ctx context.Context, now *core.Sandbox) (err error) {
			if now.Size != parent.Size {
				return core.Errorf(core.Conflict, "sandbox %q has just changed size; try again", now.Name)
			}
			if processes, err = s.liveProcesses(ctx, id); err != nil {
				return err
			}
			return s.capture(ctx, now, image, false)
		})
		return image, processes, err
	})
}

// ForkSnapshot makes count sandboxes from a snapshot, all or none.
func (s *Service) ForkSnapshot(ctx context.Context, actor core.Actor, id string, count int) ([]*core.Sandbox, error) {
	if err := core.CheckRange("count", count, 1, core.MaxForks); err != nil {
		return nil, err
	}
	snapshot, err := s.Snapshot(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	forks := s.newForks(actor, cmp.Or(snapshot.Name, "fork"), count, snapshot)
	return forks, s.forkSnapshot(ctx, snapshot, forks...)
}

func (s *Service) forkSnapshot(ctx context.Context, snapshot core.Snapshot, forks ...*core.Sandbox) error {
	return s.startForks(ctx, forks, func() (string, []core.Process, error) {
		image, err := s.pin(snapshotImage(snapshot.ID))
		return image, snapshot.Processes, snapshotVanished(err, snapshot.ID)
	})
}

func (s *Service) newForks(actor core.Actor, stem string, count int, source core.Snapshot) []*core.Sandbox {
	forks := make([]*core.Sandbox, count)
	for i := range forks {
		forks[i] = s.newSandbox(actor, stem)
		inherit(forks[i], source)
	}
	return forks
}

// inherit gives a fork what it takes from its source. Metadata is not among it:
// clients find one sandbox by its labels.
func inherit(fork *core.Sandbox, source core.Snapshot) {
	fork.Size, fork.ParentID, fork.SourceSnapshotID = source.Size, source.SandboxID, source.ID
	fork.Timers = source.Timers.Inherited()
	fork.Env = map[string]string{}
	maps.Copy(fork.Env, source.Env)
}

// startForks starts sandboxes from the scratch image that makeImage names, with its processes, once there is room for them.
func (s *Service) startForks(ctx context.Context, forks []*core.Sandbox, makeImage func() (string, []core.Process, error)) error {
	release, err := s.admit(ctx, forks...)
	if err != nil {
		return err
	}
	defer release()
	image, processes, err := makeImage()
	if err != nil {
		return err
	}
	defer s.remove(store.Images, image)
	if err := s.db.AddSandboxes(ctx, carryOver(processes, 0), forks...); err != nil {
		return err
	}
	return s.undoStart(ctx, s.bringUp(ctx, image, forks...), forks...)
}
