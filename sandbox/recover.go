package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/vm/store"
)

// recover makes what runs, and what is stored, agree with the database.
func (s *Service) recover(ctx context.Context) error {
	if err := s.db.Bind(ctx, s.store.InstallID); err != nil {
		return err
	}
	if err := s.host.Adopt(ctx); err != nil {
		return err
	}
	rows, err := s.db.NodeSandboxes(ctx, s.store.InstallID)
	if err != nil {
		return err
	}
	known := make(map[string]*core.Sandbox, len(rows))
	var group errgroup.Group
	var wereRunning []*core.Sandbox
	for i := range rows {
		sb := &rows[i]
		known[sb.ID] = sb
		switch sb.Status {
		case core.Active, core.Pausing, core.Resuming:
			wereRunning = append(wereRunning, sb)
			group.Go(func() error { return s.recoverRunning(ctx, sb) })
		case core.Starting:
			sb.LastError = "the server stopped before it had started"
			group.Go(func() error { return s.discard(ctx, core.Failed, sb) })
		case core.Paused, core.Failed, core.Deleted:
			s.stop(sb.ID)
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.sweep(ctx, known); err != nil {
		return err
	}
	// Only now may anything run unasked: the sweep goes by the rows as they were read.
	for _, sb := range wereRunning {
		if sb.Status == core.Active {
			whole, err := s.db.Sandbox(ctx, sb.TeamID, sb.ID)
			if err != nil {
				return err
			}
			s.beginRun(whole, s.host.Machine(sb.ID), 0)
		}
	}
	s.background.Go(func() { s.resumeAll(wereRunning) })
	return nil
}

// recoverRunning settles a sandbox that had or was getting a VM, as active or as paused.
func (s *Service) recoverRunning(ctx context.Context, sb *core.Sandbox) error {
	if machine := s.host.Machine(sb.ID); machine != nil && !sb.HasPauseImage {
		carryOn := machine.Continue // it may have been frozen for a snapshot
		if sb.Status == core.Resuming {
			carryOn = machine.Wake
		}
		err := carryOn(ctx)
		if err == nil {
			return s.db.Move(ctx, core.Active, sb)
		}
		logFailure(err, "adopt a VM", "sandbox", sb.ID)
	}
	s.stop(sb.ID)
	if !sb.HasPauseImage {
		sb.LastError = "its VM ended while the server was down, or the driver was changed, so it booted from its disk"
	}
	return s.db.Move(ctx, core.Paused, sb)
}

// resumeAll resumes, one at a time, those that recovery had to leave paused.
func (s *Service) resumeAll(sandboxes []*core.Sandbox) {
	for _, sb := range sandboxes {
		if sb.Status == core.Paused && s.life.Err() == nil {
			_, err := s.Activate(s.life, owner(*sb), sb.ID)
			logFailure(err, "resume a sandbox", "sandbox", sb.ID)
		}
	}
}

// sweep removes what the database has given up, and sets aside what it has never heard of.
func (s *Service) sweep(ctx context.Context, known map[string]*core.Sandbox) error {
	for _, machine := range s.host.Machines() {
		if known[machine.ID] == nil {
			if !strings.HasPrefix(machine.ID, warmMachinePrefix) {
				s.remove(store.Images, pauseImage(machine.ID))
				logFailure(errors.Join(machine.Continue(ctx), machine.Suspend(ctx, pauseImage(machine.ID))), "save an unknown VM", "machine", machine.ID)
			}
			s.stop(machine.ID)
		}
	}
	snapshots, err := s.db.SnapshotStatuses(ctx)
	for id, status := range snapshots {
		if status == core.SnapshotCreating {
			err = errors.Join(err, s.db.AbandonSnapshot(ctx, id))
		}
	}
	if err != nil {
		return err
	}
	generation := s.warmGeneration()
	return errors.Join(
		s.sweepArea(store.Disks, func(id string) (recognised, wanted bool) {
			if sb := known[id]; sb != nil {
				return true, sb.Status != core.Deleted && sb.Status != core.Failed
			}
			return strings.HasPrefix(id, warmMachinePrefix), false
		}),
		s.sweepArea(store.Images, func(name string) (recognised, wanted bool) {
			if id, ok := strings.CutPrefix(name, snapshotPrefix); ok {
				return snapshots[id] != "", snapshots[id] == core.SnapshotReady
			}
			if id, ok := strings.CutPrefix(name, pausePrefix); ok {
				return known[id] != nil, known[id] != nil && known[id].HasPauseImage
			}
			return strings.HasPrefix(name, warmPrefix) || strings.HasPrefix(name, scratchPrefix), strings.HasPrefix(name, generation)
		}),
	)
}

func (s *Service) sweepArea(area store.Area, judge func(name string) (recognised, wanted bool)) error {
	names, err := s.store.Names(area)
	for _, name := range names {
		if recognised, wanted := judge(name); !recognised {
			err = errors.Join(err, s.setAside(area, name))
		} else if !wanted {
			s.remove(area, name)
		}
	}
	return err
}

func (s *Service) setAside(area store.Area, name string) error {
	path, err := s.store.SetAside(area, name)
	if err == nil && path != "" {
		slog.Warn("set aside what cannot be used; delete it when it is not wanted", "path", path)
	}
	return err
}
