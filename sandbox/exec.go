package sandbox

import (
	"context"
	"errors"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/vm/guest"
)

// Prepare checks a command, and gives it the sandbox's environment under its own.
func (c *Session) Prepare(command core.Command) (*guest.Command, error) {
	if err := command.Check(); err != nil {
		return nil, err
	}
	return guest.NewCommand(withEnv(*c.stint.env.Load(), command)), nil
}

// Run runs a command once, and passes on its output until it ends. A caller who
// leaves kills it.
//
// A pause freezes the command with the rest of the sandbox. Run waits for the
// resume and goes on without a gap, for as long as patience, or without limit if
// that is zero. After that it gives core.Interrupted, and leaves the command to
// carry on unread.
func (c *Session) Run(ctx context.Context, command *guest.Command, output guest.Output, patience time.Duration) (_ core.Exit, err error) {
	ctx, timed := timing.Operation(ctx, "exec")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	s, st := c.service, c.stint
	for {
		exit, err := st.machine.Guest.Run(ctx, command, output)
		switch {
		case err == nil:
			if exit.OOMKilled {
				s.note(ctx, st.sandbox, unasked(st.sandbox, core.ByGuest), core.DidRunOutOfMemory)
			}
			return exit, nil
		case s.life.Err() != nil:
			return exit, errServerStopping
		case !errors.Is(err, guest.ErrStopped):
			s.dismiss(st, command)
			return exit, err
		}
		next, err := s.awaitResume(ctx, st, patience)
		if s.life.Err() != nil {
			return exit, errServerStopping
		}
		if err != nil {
			if ctx.Err() != nil {
				s.dismiss(st, command)
			}
			return exit, err
		}
		st = next
	}
}

var errServerStopping = core.Errorf(core.Interrupted, "the server is stopping; the command runs on in the sandbox, unread")

// dismiss kills a command whose caller has left: now, or as soon as its sandbox runs again.
func (s *Service) dismiss(st *stint, command *guest.Command) {
	for errors.Is(s.kill(st, command), guest.ErrStopped) {
		s.mu.Lock()
		id, latest := st.sandbox.ID, s.stints[st.sandbox.ID]
		waits := latest == nil || latest == st
		if waits {
			s.unwanted[id] = append(s.unwanted[id], command)
		}
		s.mu.Unlock()
		if st = latest; waits {
			return
		}
	}
}

// kill ends a command in a guest, and lets the guest forget it.
func (s *Service) kill(st *stint, command *guest.Command) error {
	ctx, cancel := context.WithTimeout(s.life, guestLimit)
	defer cancel()
	return st.machine.Guest.Kill(ctx, command)
}

// awaitResume returns the stint that follows one that has ended, if it has the same processes.
func (s *Service) awaitResume(ctx context.Context, last *stint, patience time.Duration) (next *stint, err error) {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience,
			core.Errorf(core.Interrupted, "the sandbox was paused; if the command had started, it will carry on unread when the sandbox resumes"))
		defer cancel()
	}
	err = s.await(ctx, last.sandbox.ID, func() (bool, error) {
		// The stint is read first, so that the row is at least as new.
		next = s.currentStint(last.sandbox.ID)
		switch sb, err := s.Sandbox(ctx, unasked(last.sandbox, ""), last.sandbox.ID); {
		case core.IsNotFound(err):
			return false, core.Errorf(core.Interrupted, "the sandbox was deleted while the command ran")
		case errors.Is(err, core.ErrOutage):
			return false, nil // its end wakes all who wait
		case err != nil:
			return false, err
		case sb.Generation != last.sandbox.Generation:
			return false, core.Errorf(core.Interrupted, "the sandbox lost its memory or was rolled back, and the command with it")
		case sb.Node != s.node:
			return false, core.Errorf(core.Interrupted, "the sandbox has moved to another node, where the command carries on unread; a process's output follows it")
		}
		return next != last && next.open(), nil
	})
	return next, err
}
