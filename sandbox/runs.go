package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/vm"
)

// A sandbox whose VM dies this many times in a row, each time this soon after
// starting, is left paused.
const (
	crashLoopCount  = 3
	crashLoopWindow = 2 * time.Minute
)

// run is one stretch of a sandbox being active, on one machine.
type run struct {
	machine *vm.Machine
	sandbox core.Sandbox // as it was when the run began
	began   time.Time
	crashes int // of the runs just before this one
	// closed keeps new calls out while the sandbox is pausing.
	closed atomic.Bool
}

// open reports whether there is a run, and it takes calls.
func (r *run) open() bool { return r != nil && !r.closed.Load() && r.alive() }

func (r *run) alive() bool {
	select {
	case <-r.machine.Done():
		return false
	default:
		return true
	}
}

// beginRun opens an awake machine to the data plane, and watches over it.
func (s *Service) beginRun(sb core.Sandbox, machine *vm.Machine, crashes int) {
	r := &run{machine: machine, sandbox: sb, began: time.Now(), crashes: crashes}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs[sb.ID] = r
	s.background.Go(func() {
		select {
		case <-machine.Done():
			s.afterRun(r)
		case <-s.life.Done():
		}
	})
}

// currentRun returns a sandbox's run, or nil.
func (s *Service) currentRun(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id]
}

// nextChange is closed when any sandbox next settles. Take it before looking at one.
func (s *Service) nextChange() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

func (s *Service) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
}

// stop ends a sandbox's VM, if it has one.
func (s *Service) stop(id string) {
	s.mu.Lock()
	delete(s.runs, id)
	s.mu.Unlock()
	if machine := s.host.Machine(id); machine != nil {
		logFailure(machine.Stop(), "stop a VM", "sandbox", id)
	}
}

// afterRun boots a sandbox from its disk if its VM ended unasked.
func (s *Service) afterRun(r *run) {
	if s.currentRun(r.sandbox.ID) != r {
		return
	}
	err := s.change(s.life, owner(r.sandbox), r.sandbox.ID, func(ctx context.Context, sb *core.Sandbox) error {
		if s.currentRun(sb.ID) != r {
			return nil
		}
		s.stop(sb.ID)
		slog.Warn("a VM ended by itself", "sandbox", sb.ID, "console", r.machine.Console())
		crashes := 1
		if time.Since(r.began) < crashLoopWindow {
			crashes += r.crashes
		}
		sb.LastError = "its VM ended: the guest rebooted or panicked, or the VMM was killed"
		if crashes >= crashLoopCount {
			sb.LastError += "; that keeps happening, so it was left paused"
		}
		if err := s.db.Move(ctx, core.Paused, sb); err != nil || crashes >= crashLoopCount {
			return err
		}
		return s.resume(ctx, sb, crashes)
	})
	if core.CodeOf(err) != core.NotFound && !errors.Is(err, context.Canceled) {
		logFailure(err, "restart a sandbox", "sandbox", r.sandbox.ID)
	}
}

// activeRun returns the run of a locked, active sandbox.
func (s *Service) activeRun(sb *core.Sandbox) (*run, error) {
	if r := s.currentRun(sb.ID); r.open() {
		return r, nil
	}
	return nil, core.Errorf(core.Conflict, "the VM of sandbox %q has just ended, and it is booting from its disk; try again", sb.Name)
}
