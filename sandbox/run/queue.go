package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/duration"
	"emberbox/internal/jobs"
	"emberbox/sandbox"
	"emberbox/sandbox/process"
	"emberbox/vm/guest"
)

// retryDelay is how long the queue waits after a failure of its own.
const retryDelay = 5 * time.Second

// Adopt is the sandbox.StartHook that goes on with an instance's runs. It must come before the processes' hook,
// since it kills the agents of runs that were cancelled during a pause, before the guest has a network.
func (s *Service) Adopt(ctx context.Context, instance *sandbox.Instance) (begin func(), err error) {
	var ended []core.Process
	for _, p := range instance.Processes {
		if !sandbox.IsRun(p) {
			continue
		}
		run, err := s.db.Runs.Get(ctx, p.SandboxID, p.ID)
		if core.IsNotFound(err) {
			run = *p.Run // a fork's runs are not stored yet
		} else if err != nil {
			return nil, fmt.Errorf("read a run: %w", err)
		}
		if run.Ended() {
			ended = append(ended, p)
		}
	}
	return func() {
		for _, p := range ended {
			jobs.LogFailure(s.eraseAgent(ctx, instance, p), "end a cancelled run", "sandbox", p.SandboxID)
		}
		if instance.Sandbox.Agent.Spec.Name != "" {
			s.jobs.Go(func() { s.workThroughQueue(instance) })
		}
	}, nil
}

// eraseAgent kills an agent, and forgets its process. After a failure the process is supervised as any other.
func (s *Service) eraseAgent(ctx context.Context, instance *sandbox.Instance, p core.Process) error {
	if err := s.processes.Erase(instance, guest.NewDurable(p.CommandID(), p.Command, 0)); err != nil {
		return err
	}
	if err := s.processes.Forget(ctx, p); err != nil {
		return err
	}
	instance.Processes = slices.DeleteFunc(instance.Processes, func(other core.Process) bool { return other.ID == p.ID })
	return nil
}

// workThroughQueue sees a sandbox's open runs through, one at a time, for the length of an instance.
// All that the next instance needs in order to go on is in the database and the logs.
func (s *Service) workThroughQueue(instance *sandbox.Instance) {
	ctx := instance.Context()
	id := instance.Sandbox.ID
	unlock, err := s.queues.Acquire(ctx, id)
	if err != nil {
		return
	}
	defer unlock()
	// While the instance is still opening, a cancelled agent may be yet to be erased.
	s.sandboxes.AwaitInstance(ctx, id)
	for ctx.Err() == nil {
		open, err := s.db.Runs.Open(ctx, id)
		switch {
		case err != nil:
		case len(open) == 0:
			return
		case open[0].Status == core.RunQueued:
			err = s.change(instance, open[0], func(ctx context.Context, sb *sandbox.Locked, run *core.Run) error {
				return s.begin(ctx, instance, sb, run)
			})
		default:
			err = s.follow(instance, open[0])
		}
		if errors.Is(err, guest.ErrStopped) || ctx.Err() != nil {
			return
		}
		if process.IsSilence(err) {
			s.processes.WaitOutSilence(instance)
		} else if err != nil {
			jobs.LogFailure(err, "follow a run; trying again", "sandbox", id)
			s.jobs.Sleep(ctx, retryDelay)
		}
	}
}

type runChange func(context.Context, *sandbox.Locked, *core.Run) error

// change runs f on a run as it is now, under its sandbox's lock, unless its status has changed since it was seen.
func (s *Service) change(instance *sandbox.Instance, seen core.Run, f runChange) error {
	return s.sandboxes.ChangeDuring(instance, core.ByGuest, func(ctx context.Context, sb *sandbox.Locked) error {
		run, err := s.db.Runs.Get(ctx, sb.ID, seen.ID)
		if err != nil || run.Status != seen.Status {
			return err
		}
		// A queued run can be cancelled without the lock.
		if err := f(ctx, sb, &run); !errors.Is(err, db.ErrRunEnded) {
			return err
		}
		return nil
	})
}

// begin starts a run's agent, or ends the run with why it cannot start.
func (s *Service) begin(ctx context.Context, instance *sandbox.Instance, sb *sandbox.Locked, run *core.Run) error {
	if !run.Spec.NewConversation {
		run.Tally.Conversation = sb.Conversation
	}
	p, err := s.agentProcess(ctx, sb.Sandbox, run)
	if core.CodeOf(err) == core.Internal {
		return err
	}
	if err != nil {
		return s.end(ctx, sb, run, core.Public(err))
	}
	// It is recorded first, so that no crash leaves an agent that nobody reads.
	run.Status = core.RunRunning
	run.StartedAt = p.CreatedAt
	run.Generation = sb.Generation
	if err := s.db.Runs.Save(ctx, &sb.Edit, *run, p); err != nil {
		return err
	}
	refusal := s.processes.Launch(ctx, instance, p)
	if refusal == nil {
		return nil
	}
	endErr := s.end(ctx, sb, run, core.Public(refusal))
	forgetErr := s.processes.Forget(ctx, p)
	return errors.Join(endErr, forgetErr)
}

// agentProcess returns a run's process, once there is room for it.
func (s *Service) agentProcess(ctx context.Context, sb core.Sandbox, run *core.Run) (core.Process, error) {
	command, err := s.agentCommand(ctx, sb, *run)
	if err != nil {
		return core.Process{}, err
	}
	command.Checkout = sb.Origin.Repo.Dir
	command.Timeout = time.Duration(run.Spec.Budget.Seconds) * time.Second
	p := core.Process{
		ID: run.ID, SandboxID: sb.ID, Name: "run-" + run.ID, Command: command, Restart: core.RestartNever, Run: run,
		Status: core.ProcessRunning, DiskBoots: sb.DiskBoots, CreatedAt: s.jobs.Clock.Now(),
	}
	return p, s.processes.MakeRoomFor(ctx, p)
}

// killAgent needs only the run's id, which is also its process's. An agent is never restarted.
func killAgent(instance *sandbox.Instance, run core.Run) error {
	return process.Kill(instance, core.Process{ID: run.ID})
}

// follow keeps a running run's transcript, and records its end.
func (s *Service) follow(instance *sandbox.Instance, run core.Run) error {
	release, _ := s.sandboxes.Hold(run.SandboxID)
	defer release()
	if run.Error != nil {
		if err := killAgent(instance, run); err != nil {
			return err
		}
	}
	p, err := s.transcribe(instance, run)
	if core.IsNotFound(err) {
		p = core.Process{ID: run.ID, SandboxID: run.SandboxID, Reason: "its process is no longer known"}
	} else if err != nil {
		return err
	}
	return s.change(instance, run, func(ctx context.Context, sb *sandbox.Locked, run *core.Run) error {
		if p.Exit != nil {
			run.ExitCode = &p.Exit.Code
		}
		if err := s.end(ctx, sb, run, cmp.Or(run.Error, outcome(*run, p))); err != nil {
			return err
		}
		jobs.LogFailure(s.processes.Forget(ctx, p), "forget a run's process", "sandbox", sb.ID)
		return s.pauseIfAsked(ctx, sb, *run)
	})
}

// pauseIfAsked pauses the sandbox after a run that asked for that, unless the run was cut short or another waits.
func (s *Service) pauseIfAsked(ctx context.Context, sb *sandbox.Locked, run core.Run) error {
	if !run.Spec.PauseWhenDone || run.Status == core.RunCancelled || run.Status == core.RunInterrupted {
		return nil
	}
	open, err := s.db.Runs.Open(ctx, sb.ID)
	if err != nil || len(open) > 0 {
		return err
	}
	sb.By.Cause = core.ByRunDone
	return sb.Pause(ctx)
}

// outcome is why a run whose process has ended did not succeed, or nil.
func outcome(run core.Run, p core.Process) *core.Error {
	switch {
	case p.Exit == nil:
		return failure(core.Interrupted, "%s; continue the run, or send another prompt", p.Reason)
	case p.Exit.TimedOut:
		return failure(core.OverBudget, "the run took its budget of %s", duration.Format(run.Spec.Budget.Seconds))
	case run.Tally.Failure != nil, p.Exit.Code == 0:
		return run.Tally.Failure
	case p.Exit.OOMKilled:
		return failure(core.AgentFailed, "the agent ran out of memory; restart the sandbox with more, and continue the run")
	}
	return failure(core.AgentFailed, "the agent exited with code %d; its events may say why", p.Exit.Code)
}

func failure(code core.Code, format string, args ...any) *core.Error {
	return &core.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (s *Service) end(ctx context.Context, sb *sandbox.Locked, run *core.Run, why *core.Error) error {
	run.End(why)
	sb.RecordRunEnd(*run)
	return s.db.Runs.Save(ctx, &sb.Edit, *run)
}
