package sandbox

import (
	"context"
	"errors"
	"time"

	"emberbox/core"
	"emberbox/vm"
	"emberbox/vm/store"
)

// pauseWait is how long a resume waits for a pause to finish. Clients give up after 30 s.
const pauseWait = 15 * time.Second

// Pause saves an active sandbox and ends its VM. If that fails, it runs on.
func (s *Service) Pause(ctx context.Context, actor core.Actor, id string) error {
	return s.change(ctx, actor, id, s.pause)
}

func (s *Service) pause(ctx context.Context, sb *core.Sandbox) error {
	if sb.Status != core.Active {
		return wrongStatus(sb, "active")
	}
	r, err := s.activeRun(sb)
	if err != nil {
		return err
	}
	if err := s.db.Move(ctx, core.Pausing, sb); err != nil {
		return err
	}
	image := pauseImage(sb.ID)
	s.remove(store.Images, image)
	r.closed.Store(true)
	if err = r.machine.Suspend(ctx, image); err == nil {
		sb.HasPauseImage = true
		err = s.db.Move(ctx, core.Paused, sb)
	}
	if err != nil {
		s.remove(store.Images, image)
		sb.HasPauseImage = false
		defer r.closed.Store(false)
		return errors.Join(err, r.machine.Continue(ctx), s.db.Move(ctx, core.Active, sb))
	}
	s.stop(sb.ID)
	return nil
}

// Resume runs a paused sandbox on from where it was. If that fails, it stays paused.
func (s *Service) Resume(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	return s.makeActive(ctx, actor, id, false)
}

// Activate is Resume, except that it is content with a sandbox that is active already.
func (s *Service) Activate(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	return s.makeActive(ctx, actor, id, true)
}

func (s *Service) makeActive(ctx context.Context, actor core.Actor, id string, activeIsFine bool) (core.Sandbox, error) {
	result, err := s.Sandbox(ctx, actor, id)
	if err != nil || activeIsFine && result.Status == core.Active && s.currentRun(id).open() {
		return result, err
	}
	if result.Status == core.Pausing {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, pauseWait, core.Errorf(core.StillPausing, "sandbox %q is still pausing; try again", result.Name))
		defer cancel()
	}
	err = s.change(ctx, actor, id, func(ctx context.Context, sb *core.Sandbox) (err error) {
		if !activeIsFine || sb.Status != core.Active {
			err = s.resume(ctx, sb, 0)
		}
		result = *sb
		return err
	})
	return result, err
}

func (s *Service) resume(ctx context.Context, sb *core.Sandbox, crashes int) error {
	if sb.Status != core.Paused {
		return wrongStatus(sb, "paused")
	}
	release, err := s.admit(ctx, sb)
	if err != nil {
		return err
	}
	defer release()
	if err := s.db.Move(ctx, core.Resuming, sb); err != nil {
		return err
	}
	hadImage := sb.HasPauseImage
	machine, err := s.revive(ctx, sb)
	if err == nil {
		err = s.db.Move(ctx, core.Active, sb)
	}
	if err != nil {
		// Nothing has gone in or out, so the image is still the last state that anyone saw.
		s.stop(sb.ID)
		sb.HasPauseImage = hadImage && s.store.Has(store.Images, pauseImage(sb.ID))
		return errors.Join(err, s.db.Move(ctx, core.Paused, sb))
	}
	s.beginRun(*sb, machine, crashes)
	s.remove(store.Images, pauseImage(sb.ID))
	return nil
}

// revive gives a resuming sandbox an awake machine: from its memory if that is usable, else from its disk.
func (s *Service) revive(ctx context.Context, sb *core.Sandbox) (*vm.Machine, error) {
	if sb.HasPauseImage {
		machine, err := s.restorePaused(ctx, sb)
		if !errors.Is(err, store.ErrBadImage) {
			return machine, err
		}
		noteBadImage(sb, err)
		if err := s.setAside(store.Images, pauseImage(sb.ID)); err != nil {
			return nil, err
		}
	}
	sb.HasPauseImage = false
	sb.DiskBoots++
	if err := s.db.Move(ctx, core.Resuming, sb); err != nil {
		return nil, err
	}
	return s.boot(ctx, sb.ID, sb.Size)
}

func (s *Service) restorePaused(ctx context.Context, sb *core.Sandbox) (*vm.Machine, error) {
	machine, err := s.host.Restore(ctx, sb.ID, pauseImage(sb.ID))
	if err != nil {
		return nil, err
	}
	// The image is retired before the guest runs, so that no later crash can rewind it.
	sb.HasPauseImage = false
	if err := s.db.Move(ctx, core.Resuming, sb); err != nil {
		return nil, err
	}
	return machine, machine.Wake(ctx)
}
