package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/egress"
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
	sandbox core.Sandbox    // as it was when the run began
	ctx     context.Context // done when the machine has ended or the server stops
	began   time.Time
	crashes int // of the runs just before this one
	// closed keeps new calls out while the run is being ended.
	closed atomic.Bool
	// logging is read-locked by each writer of its logs, so that its end can wait for them.
	logging sync.RWMutex
	idle    idleWatch
	meter   meter
	// dialling counts the connections that are being made for previews.
	dialling atomic.Int64
	gateway  *egress.Gateway
	// env is the sandbox's variables, with the stand-ins that are bound now.
	env atomic.Pointer[map[string]string]
}

// open reports whether there is a run, and it takes calls.
func (r *run) open() bool { return r != nil && !r.closed.Load() && r.ctx.Err() == nil }

// beginRun opens an awake machine to the data plane, and watches over it. The sandbox is locked, and active.
func (s *Service) beginRun(sb core.Sandbox, machine *vm.Machine, crashes int) {
	ctx, cancel := context.WithCancel(s.life)
	r := &run{machine: machine, sandbox: sb, ctx: ctx, began: time.Now(), crashes: crashes}
	r.idle.reset(sb.Timers.Idle)
	r.meter.tried = r.began // no sample is to compete with the first command
	s.openGateway(r)
	logFailure(s.adoptProcesses(r), "take over processes", "sandbox", sb.ID)
	s.mu.Lock()
	s.runs[sb.ID] = r
	unwanted := s.unwanted[sb.ID]
	delete(s.unwanted, sb.ID)
	s.mu.Unlock()
	s.background.Go(func() {
		for _, command := range unwanted {
			s.dismiss(r, command)
		}
		select {
		case <-machine.Done():
			cancel()
			s.closeGateway(r)
			s.afterRun(r)
		case <-s.life.Done():
			cancel()
			s.closeGateway(r)
			s.saveConsole(machine)
		}
	})
}

// currentRun returns a sandbox's run, or nil.
func (s *Service) currentRun(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[id]
}

func (s *Service) allRuns() []*run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.runs))
}

// activeRun returns the run of a locked, active sandbox.
func (s *Service) activeRun(sb *core.Sandbox) (*run, error) {
	if r := s.currentRun(sb.ID); r.open() {
		return r, nil
	}
	return nil, core.Errorf(core.Conflict, "the VM of sandbox %q has just ended, or the server is stopping; try again", sb.Name)
}

// changeDuring is change for a run's own work. It does nothing once the run is over.
func (s *Service) changeDuring(r *run, cause core.Cause, f func(context.Context, *core.Sandbox) error) error {
	err := s.change(s.life, unasked(r.sandbox, cause), r.sandbox.ID, func(ctx context.Context, sb *core.Sandbox) error {
		if s.currentRun(sb.ID) != r {
			return nil
		}
		return f(ctx, sb)
	})
	if core.IsNotFound(err) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// stop ends a sandbox's VM, if it has one.
func (s *Service) stop(id string) {
	s.mu.Lock()
	r := s.runs[id]
	delete(s.runs, id)
	s.mu.Unlock()
	machine := s.host.Machine(id)
	if machine != nil {
		logFailure(machine.Stop(), "stop a VM", "sandbox", id)
	}
	if r != nil {
		s.closeGateway(r)
		r.logging.Lock()
		defer r.logging.Unlock()
		s.saveConsole(r.machine)
	}
}

// afterRun boots a sandbox from its disk if its VM ended unasked.
func (s *Service) afterRun(r *run) {
	if s.currentRun(r.sandbox.ID) != r {
		return
	}
	logFailure(s.changeDuring(r, core.ByCrash, func(ctx context.Context, sb *core.Sandbox) error {
		s.stop(sb.ID)
		crashes, reason := 1, whyItEnded(r.machine.Console())
		slog.Warn("a VM ended by itself", "sandbox", sb.ID, "reason", reason)
		if time.Since(r.began) < crashLoopWindow {
			crashes += r.crashes
		}
		if crashes >= crashLoopCount {
			reason += "; that keeps happening, so it was left paused"
		}
		if err := s.loseMemory(ctx, sb, reason); err != nil || crashes >= crashLoopCount {
			return err
		}
		return s.resume(ctx, sb, crashes)
	}), "restart a sandbox", "sandbox", r.sandbox.ID)
}

// loseMemory records that a sandbox's VM has gone. It is paused, with only its disk, and should run.
func (s *Service) loseMemory(ctx context.Context, sb *core.Sandbox, reason string) error {
	sb.LastError, sb.ShouldRun = reason, true
	sb.Generation++
	sb.Record(core.DidCrash, "reason", reason)
	defer s.announce(sb.ID)
	return s.db.Move(ctx, core.Paused, sb)
}

func whyItEnded(console string) string {
	switch {
	case strings.Contains(console, "Kernel panic"):
		return "its VM ended: the guest's kernel panicked"
	case strings.Contains(console, "reboot: "), strings.Contains(console, "sysrq: Resetting"):
		return "its VM ended: the guest rebooted"
	}
	return "its VM ended: the VMM was killed or crashed"
}
