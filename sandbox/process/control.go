package process

import (
	"context"
	"syscall"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

// guestCall is a call about one command in a guest.
type guestCall func(g *guest.Client, commandID string) error

// wakeAndCall calls the guest about a running process, and resumes the sandbox if it is paused.
func (s *Service) wakeAndCall(ctx context.Context, actor core.Actor, id, ref string, call guestCall) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	p, err := s.Get(ctx, actor, id, ref)
	if err != nil {
		return err
	}
	if p.Status != core.ProcessRunning {
		return core.Errorf(core.Conflict, "process %q is not running: it is %s", p.Name, p.Status)
	}
	session, err := s.Enter(ctx, actor, id)
	if err != nil {
		return err
	}
	defer session.Close()
	return sandbox.Interrupted(call(session.Guest(), p.CommandID()))
}

// WriteStdin gives a process all of data or none, and may then close its stdin. It resumes a paused sandbox.
func (s *Service) WriteStdin(ctx context.Context, actor core.Actor, id, ref string, data []byte, end bool) error {
	return s.wakeAndCall(ctx, actor, id, ref, func(g *guest.Client, commandID string) error {
		return g.Input(ctx, commandID, data, end)
	})
}

// Signal signals a process's group, and resumes a paused sandbox. If the process ends, its restart policy applies.
func (s *Service) Signal(ctx context.Context, actor core.Actor, id, ref string, signal syscall.Signal) error {
	return s.wakeAndCall(ctx, actor, id, ref, func(g *guest.Client, commandID string) error {
		return g.Signal(ctx, commandID, signal)
	})
}

// Stop kills a process and all that it started, for good, and returns it once its log is whole.
// It resumes a paused sandbox, unless the process has ended. A guest that is not answering kills it once it does.
func (s *Service) Stop(ctx context.Context, actor core.Actor, id, ref string) (core.Process, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Process{}, err
	}
	seen, err := s.Get(ctx, actor, id, ref)
	if err != nil || seen.Ended() {
		return seen, err
	}
	err = s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		instance, err := sb.Wake(ctx)
		if err != nil {
			return err
		}
		p, err := s.db.Processes.Get(ctx, id, seen.ID)
		if err != nil || p.Ended() {
			return err
		}
		p.Stop(actor)
		if p.Status == core.ProcessRestarting {
			return s.recordEnd(ctx, &sb.Edit, &p, p.Exit, p.Reason)
		}
		if err := sb.Save(ctx, p); err != nil {
			return err
		}
		return s.Insist(instance, "kill "+p.CommandID(), func() error { return Kill(instance, p) })
	})
	if err != nil {
		return seen, err
	}
	return s.Wait(ctx, actor, id, seen.ID, sandbox.GuestLimit)
}

// Kill sends SIGKILL to a process, unless it has ended. Its supervisor records the end.
func Kill(instance *sandbox.Instance, p core.Process) error {
	return endInGuest(instance, func(ctx context.Context) error {
		return instance.Guest().Signal(ctx, p.CommandID(), syscall.SIGKILL)
	})
}

// hangUp closes a terminal, unless its shell has ended.
func (s *Service) hangUp(instance *sandbox.Instance, p core.Process) error {
	return s.Insist(instance, "hang up on "+p.CommandID(), func() error {
		return endInGuest(instance, func(ctx context.Context) error { return instance.Guest().HangUp(ctx, p.CommandID()) })
	})
}

func endInGuest(instance *sandbox.Instance, end func(context.Context) error) error {
	ctx, cancel := withinGuestLimit(instance.Context())
	defer cancel()
	err := end(ctx)
	if core.CodeOf(err) == core.Conflict {
		return nil // it has ended already
	}
	return sandbox.Interrupted(err)
}

// Remove stops a process, and deletes it with its log.
func (s *Service) Remove(ctx context.Context, actor core.Actor, id, ref string) error {
	stopped, err := s.Stop(ctx, actor, id, ref)
	if err != nil {
		return err
	}
	return s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, _ *sandbox.Locked) error {
		p, err := s.db.Processes.Get(ctx, id, stopped.ID)
		if err != nil {
			return err
		}
		if !p.Ended() {
			return core.Errorf(core.Conflict, "process %q has not ended yet; try again", p.Name)
		}
		return s.Forget(ctx, p)
	})
}
