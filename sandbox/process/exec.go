package process

import (
	"context"
	"errors"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

var errServerStopping = core.Errorf(core.Interrupted, "the server is stopping; the command keeps running, but its output is lost")

// Instance returns the instance that the session began in.
func (c *Session) Instance() *sandbox.Instance { return c.instance }

// Prepare checks a command, and gives it the sandbox's environment under its own, and its checkout.
func (c *Session) Prepare(command core.Command) (*guest.Command, error) {
	if err := command.Check(); err != nil {
		return nil, err
	}
	command.Checkout = c.instance.Checkout()
	return guest.NewCommand(WithEnv(c.instance, command)), nil
}

// Run runs a command once, and passes on its output until it ends. A caller who leaves kills it.
//
// A pause freezes the command with the rest of the sandbox. Run waits for the resume and goes on without a gap.
// If the pause outlasts patience, and that is not zero, it gives core.Interrupted and leaves the command unread.
func (c *Session) Run(
	ctx context.Context, command *guest.Command, output guest.Output, patience time.Duration,
) (_ core.Exit, err error) {
	ctx, timed := timing.Operation(ctx, "exec")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	s := c.service
	instance := c.instance
	// A command that is never sent need not be killed later.
	if err := instance.Guest().Silence(); err != nil {
		return core.Exit{}, err
	}
	for {
		exit, err := instance.Guest().Run(ctx, command, output)
		switch {
		case err == nil:
			if exit.OOMKilled {
				s.feed.Note(ctx, instance.Sandbox, core.Server(instance.Sandbox.TeamID, core.ByGuest), core.DidRunOutOfMemory)
			}
			return exit, nil
		case s.jobs.Stopping():
			return exit, errServerStopping
		case !errors.Is(err, guest.ErrStopped):
			s.abandon(instance, command)
			return exit, err
		}
		next, err := s.awaitResume(ctx, instance, patience)
		if s.jobs.Stopping() {
			return exit, errServerStopping
		}
		if err != nil {
			if ctx.Err() != nil {
				s.abandon(instance, command)
			}
			return exit, err
		}
		instance = next
	}
}

// awaitResume returns the instance that follows one that has ended, if it has the same processes.
func (s *Service) awaitResume(
	ctx context.Context, last *sandbox.Instance, patience time.Duration,
) (next *sandbox.Instance, err error) {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, core.Errorf(core.Interrupted,
			"the sandbox was paused; if the command had started, it will continue on resume, but its output is lost"))
		defer cancel()
	}
	was := last.Sandbox
	err = s.feed.Await(ctx, was.ID, func() (bool, error) {
		// The instance is looked at first, so that the row is at least as new.
		next = s.sandboxes.Instance(was.ID)
		resumed := next != last && next.IsOpen()
		sb, err := s.sandboxes.Get(ctx, core.Server(was.TeamID, ""), was.ID)
		switch {
		case core.IsNotFound(err):
			return false, core.Errorf(core.Interrupted, "the sandbox was deleted while the command ran")
		case errors.Is(err, core.ErrOutage):
			return false, nil // the outage's end wakes all who wait
		case err != nil:
			return false, err
		case sb.Generation != was.Generation:
			return false, core.Errorf(core.Interrupted, "the sandbox lost its memory or was rolled back, which ended the command")
		case sb.Node != s.sandboxes.Node():
			return false, core.Errorf(core.Interrupted, "the sandbox has moved to another node, "+
				"where the command keeps running but its output is lost; a background process would keep its output")
		}
		return resumed, nil
	})
	return next, err
}

// Erase ends a command in a guest, and lets the guest forget it.
func (s *Service) Erase(instance *sandbox.Instance, command *guest.Command) error {
	ctx, cancel := withinGuestLimit(s.jobs.Life)
	defer cancel()
	return instance.Guest().Kill(ctx, command)
}

// abandon kills a command that nobody will read: now, or as soon as its guest runs and answers again.
func (s *Service) abandon(instance *sandbox.Instance, command *guest.Command) {
	id, teamID := instance.Sandbox.ID, instance.Sandbox.TeamID
	for instance != nil {
		// A kill in a guest whose resume is then undone would be undone with it.
		s.sandboxes.AwaitInstance(s.jobs.Life, id)
		if instance.Context().Err() == nil {
			err := s.Erase(instance, command)
			if isUnheard(err) {
				s.jobs.Go(func() { s.abandonLater(instance, command) })
			}
			if !errors.Is(err, guest.ErrStopped) {
				return
			}
		}
		instance = s.abandoned.keepUnlessResumed(s.sandboxes, instance, command)
	}
	// A delete may have ended the instance, and have cleared the sandbox before the command was kept.
	if _, err := s.sandboxes.Get(s.jobs.Life, core.Server(teamID, ""), id); core.IsNotFound(err) {
		s.ForgetSandbox(id)
	}
}

func (s *Service) abandonLater(instance *sandbox.Instance, command *guest.Command) {
	ended := s.repeat(instance, func() error { return s.Erase(instance, command) })
	if ended && !s.jobs.Stopping() {
		s.abandon(instance, command)
	}
}

// ForgetSandbox is the hook for a sandbox that has ended, or has left this host.
func (s *Service) ForgetSandbox(sandboxID string) { s.abandoned.take(sandboxID) }

// abandonedCommands are those whose callers left while their sandbox was paused.
type abandonedCommands struct {
	mu        sync.Mutex
	bySandbox map[string][]*guest.Command
}

// keepUnlessResumed returns the instance that has followed one that has ended. If none has, it keeps the command
// for the next, and returns nil. Looking under the mutex means that no instance can begin unseen in between.
func (a *abandonedCommands) keepUnlessResumed(
	sandboxes *sandbox.Service, ended *sandbox.Instance, command *guest.Command,
) *sandbox.Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := ended.Sandbox.ID
	if latest := sandboxes.Instance(id); latest != nil && latest != ended {
		return latest
	}
	if a.bySandbox == nil {
		a.bySandbox = map[string][]*guest.Command{}
	}
	a.bySandbox[id] = append(a.bySandbox[id], command)
	return nil
}

func (a *abandonedCommands) take(sandboxID string) []*guest.Command {
	a.mu.Lock()
	defer a.mu.Unlock()
	commands := a.bySandbox[sandboxID]
	delete(a.bySandbox, sandboxID)
	return commands
}
