package process

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"time"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/internal/proclog"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

const (
	// A process is restarted after a wait that doubles from firstBackoff up to maxBackoff.
	// The wait starts over once the process has run for maxBackoff.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = time.Minute
	// retryDelay is how long a supervisor waits after a failure of its own.
	retryDelay = 5 * time.Second
)

const diskBootReason = "the sandbox booted from its disk"

// Adopt is the sandbox.StartHook that gives each live process a supervisor, and kills the commands that were
// abandoned during a pause.
func (s *Service) Adopt(ctx context.Context, instance *sandbox.Instance) (begin func(), err error) {
	return func() {
		for _, p := range instance.Processes {
			s.adopt(ctx, instance, p)
		}
		if commands := s.abandoned.take(instance.Sandbox.ID); commands != nil {
			s.jobs.Go(func() {
				for _, command := range commands {
					s.abandon(instance, command)
				}
			})
		}
	}, nil
}

func (s *Service) adopt(ctx context.Context, instance *sandbox.Instance, p core.Process) {
	if diedInBoot(instance, p) {
		sb := core.Edit{Sandbox: instance.Sandbox, By: instance.By}
		ended := p
		// After a failure its supervisor tries again.
		if err := s.recordEnd(ctx, &sb, &ended, nil, diskBootReason); err == nil {
			p = ended
		}
	}
	if !p.Ended() {
		s.jobs.Go(func() { s.supervise(instance, p) })
	}
}

// diedInBoot reports whether a process was running when its sandbox lost its memory.
func diedInBoot(instance *sandbox.Instance, p core.Process) bool {
	return p.Status == core.ProcessRunning && p.DiskBoots != instance.Sandbox.DiskBoots
}

// supervise keeps a process's output and applies its restart policy, for the length of one instance.
// All that the next supervisor needs in order to go on is in the database and the log.
func (s *Service) supervise(instance *sandbox.Instance, p core.Process) {
	ctx := instance.Context()
	if p.Transient && !s.terminals.Has(terminalKey(p)) {
		_ = s.hangUp(instance, p) // if this fails, the next instance tries
	}
	backoff := firstBackoff
	for !p.Ended() && ctx.Err() == nil {
		var err error
		switch {
		case diedInBoot(instance, p):
			err = s.change(instance, &p, func(ctx context.Context, sb *sandbox.Locked, p *core.Process) error {
				return s.recordEnd(ctx, &sb.Edit, p, nil, diskBootReason)
			})
		case p.Status == core.ProcessRestarting:
			if !s.jobs.Sleep(ctx, backoff) {
				return
			}
			backoff = min(2*backoff, maxBackoff)
			err = s.restart(instance, &p)
		default:
			began := s.jobs.Clock.Now()
			err = s.follow(instance, &p)
			if s.jobs.Clock.Since(began) > maxBackoff {
				backoff = firstBackoff
			}
		}
		if errors.Is(err, guest.ErrStopped) || ctx.Err() != nil {
			return
		}
		if IsSilence(err) {
			s.WaitOutSilence(instance)
		} else if err != nil {
			jobs.LogFailure(err, "keep a process's output; trying again", "sandbox", p.SandboxID, "process", p.ID)
			s.jobs.Sleep(ctx, retryDelay)
		}
	}
}

type processChange func(context.Context, *sandbox.Locked, *core.Process) error

// change runs f on a process as it is now, under its sandbox's lock, and updates p if f succeeds.
// It gives guest.ErrStopped if the instance is over, or the process has been removed.
func (s *Service) change(instance *sandbox.Instance, p *core.Process, f processChange) error {
	changed := false
	err := s.sandboxes.ChangeDuring(instance, core.ByGuest, func(ctx context.Context, sb *sandbox.Locked) error {
		now, err := s.db.Processes.Get(ctx, sb.ID, p.ID)
		if err != nil {
			return err
		}
		if err := f(ctx, sb, &now); err != nil {
			return err
		}
		*p = now
		changed = true
		return nil
	})
	if err == nil && !changed {
		return guest.ErrStopped
	}
	return err
}

func (s *Service) restart(instance *sandbox.Instance, p *core.Process) error {
	return s.change(instance, p, func(ctx context.Context, sb *sandbox.Locked, p *core.Process) error {
		if p.Status != core.ProcessRestarting {
			return nil
		}
		p.Status = core.ProcessRunning
		p.Exit = nil
		p.Reason = ""
		p.DiskBoots = sb.DiskBoots
		p.Restarts++
		if err := sb.Save(ctx, *p); err != nil {
			return err
		}
		_ = startInGuest(ctx, instance, *p) // following it meets the same failure, and records it
		return nil
	})
}

// follow keeps the output of a process's present start, and records its end.
func (s *Service) follow(instance *sandbox.Instance, p *core.Process) error {
	command, exit, err := s.keepOutput(instance, *p)
	result := &exit
	reason := ""
	switch core.CodeOf(err) {
	case "":
	case core.Internal, core.Interrupted, core.GuestUnresponsive, core.VMMStalled:
		return err
	default: // the guest cannot start it, or no longer has it
		result = nil
		reason = core.Public(err).Message
	}
	return s.change(instance, p, func(ctx context.Context, sb *sandbox.Locked, p *core.Process) error {
		if err := s.recordEnd(ctx, &sb.Edit, p, result, reason); err != nil {
			return err
		}
		// Only now may the guest forget the exit code. If it is not told, it only keeps a few bytes.
		_ = s.Erase(instance, command)
		return nil
	})
}

// recordEnd ends a process's present start. The caller holds the sandbox's lock.
func (s *Service) recordEnd(ctx context.Context, sb *core.Edit, p *core.Process, exit *core.Exit, reason string) error {
	p.End(exit, reason)
	// A run's own end tells of its process's.
	if !sandbox.IsRun(*p) {
		recordEndEvents(sb, *p)
	}
	if err := s.db.Sandboxes.MoveWith(ctx, sb.Status, sb, *p); err != nil {
		return err
	}
	if p.Transient && !s.terminals.Has(terminalKey(*p)) {
		return s.Forget(ctx, *p)
	}
	return nil
}

// recordEndEvents notes how a process's start has ended. A stop is credited to whoever asked for it, and has no exit code.
func recordEndEvents(sb *core.Edit, p core.Process) {
	if by := p.StoppedBy; by != nil {
		event := sb.Record(core.DidEndProcess, "process_id", p.ID, "name", p.Name, "status", "stopped")
		event.ActorID = by.ID
		event.ActorName = by.Name
		event.Cause = by.Cause
		return
	}
	event := sb.Record(core.DidEndProcess, "process_id", p.ID, "name", p.Name, "status", string(p.Status), "reason", p.Reason)
	if p.Exit != nil {
		event.Details["exit_code"] = strconv.Itoa(p.Exit.Code)
	}
	if p.Exit != nil && p.Exit.OOMKilled {
		sb.Record(core.DidRunOutOfMemory, "process_id", p.ID, "name", p.Name)
	}
}

// keepOutput copies the guest's spool to the log. The guest gives up a piece only when it is in the log,
// and the log says where to go on from.
func (s *Service) keepOutput(instance *sandbox.Instance, p core.Process) (command *guest.Command, exit core.Exit, err error) {
	done, err := instance.WriteLogs()
	if err != nil {
		return nil, exit, err
	}
	defer done()
	dir := s.logDir(p)
	log, err := proclog.OpenWriter(dir)
	if err != nil {
		return nil, exit, err
	}
	defer log.Close()

	source := log.Source()
	if stream := streamOf(p, instance.Sandbox.Generation); source.Stream != stream {
		source = proclog.Source{Stream: stream, Offset: guest.Oldest}
	}
	command = guestCommand(instance, p, source.Offset)
	exit, err = instance.Guest().Run(instance.Context(), command, func(stream core.Stream, data []byte) error {
		defer s.feed.AnnounceOutput(dir)
		return log.Append(stream, data, proclog.Source{Stream: source.Stream, Offset: command.Offset()})
	})
	if err != nil {
		return command, exit, err
	}
	return command, exit, proclog.Sync(dir)
}

// streamOf tells apart the outputs that one log has. A restart, a rollback and a fork each begin a new stream.
func streamOf(p core.Process, generation int) uint64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, p.CommandID(), " ", generation)
	return hash.Sum64()
}
