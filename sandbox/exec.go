package sandbox

import (
	"context"
	"errors"
	"maps"
	"time"

	"emberbox/core"
	"emberbox/vm/guest"
)

const killLimit = 30 * time.Second

// Prepare checks a command, and gives it the sandbox's environment under its own.
func (c *Session) Prepare(command core.Command) (*guest.Command, error) {
	if err := command.Check(); err != nil {
		return nil, err
	}
	env := map[string]string{}
	maps.Copy(env, c.run.sandbox.Env)
	maps.Copy(env, command.Env)
	command.Env = env
	return guest.NewCommand(command), nil
}

// Run runs a command once, and passes on its output until it ends. A caller who
// leaves kills it.
//
// A pause freezes the command with the rest of the sandbox. Run waits for the
// resume and goes on without a gap, for as long as patience, or without limit if
// that is zero. After that it gives core.Interrupted, and leaves the command to
// carry on unread.
func (c *Session) Run(ctx context.Context, command *guest.Command, output guest.Output, patience time.Duration) (core.Exit, error) {
	s, r := c.service, c.run
	for {
		exit, err := r.machine.Guest.Run(ctx, command, output)
		switch {
		case err == nil:
			return exit, nil
		case s.life.Err() != nil:
			return exit, errServerStopping
		case !errors.Is(err, guest.ErrStopped):
			killCtx, cancel := context.WithTimeout(s.life, killLimit)
			defer cancel()
			_ = r.machine.Guest.Kill(killCtx, command) // a guest that cannot be asked is beyond help
			return exit, err
		}
		if r, err = s.awaitResume(ctx, r, patience); err != nil {
			return exit, err
		}
	}
}

var errServerStopping = core.Errorf(core.Interrupted, "the server is stopping; the command runs on in the sandbox, unread")

// awaitResume returns the run that follows one that has ended, if it has the same processes.
func (s *Service) awaitResume(ctx context.Context, last *run, patience time.Duration) (*run, error) {
	var impatient <-chan time.Time
	if patience > 0 {
		impatient = time.After(patience)
	}
	for {
		changed := s.nextChange()
		// The run is read first, so that the row is at least as new.
		r := s.currentRun(last.sandbox.ID)
		sb, err := s.Sandbox(ctx, owner(last.sandbox), last.sandbox.ID)
		switch {
		case core.CodeOf(err) == core.NotFound:
			return nil, core.Errorf(core.Interrupted, "the sandbox was deleted while the command ran")
		case err != nil:
			return nil, err
		case sb.DiskBoots != last.sandbox.DiskBoots, sb.Status == core.Paused && !sb.HasPauseImage:
			return nil, core.Errorf(core.Interrupted, "the sandbox lost its memory, and the command with it; its files are kept")
		case r.open():
			return r, nil
		}
		select {
		case <-changed:
		case <-impatient:
			return nil, core.Errorf(core.Interrupted, "the sandbox was paused; if the command had started, it will carry on unread when the sandbox resumes")
		case <-ctx.Done():
			if s.life.Err() != nil {
				return nil, errServerStopping
			}
			return nil, context.Cause(ctx)
		}
	}
}
