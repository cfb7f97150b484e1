package timers

import (
	"context"
	"time"

	"emberbox/core"
	"emberbox/sandbox"
)

// SetDeadline sets or moves an active sandbox's deadline, and returns the sandbox. Programs do that every few
// seconds, so it records no event.
func (s *Service) SetDeadline(
	ctx context.Context, actor core.Actor, id string, request core.DeadlineRequest,
) (core.Sandbox, error) {
	return s.config.Sandboxes.ChangeAndGet(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if sb.Status != core.Active {
			return sandbox.WrongStatus(sb.Sandbox, "active")
		}
		deadline := request.Over(sb.Sandbox, s.config.Jobs.Clock.Now())
		if deadline == sb.Timers.Deadline {
			return nil
		}
		sb.Timers.Deadline = deadline
		return s.config.DB.Sandboxes.SaveTimers(ctx, sb.Sandbox)
	})
}

// renewalGrace is how long a program has, once the server is back, to move a deadline before it can delete.
const renewalGrace = 10 * time.Second

// meetDeadline ends a sandbox as its deadline says. If that ran out while the server was away, it pauses the sandbox
// instead, since nobody could move the deadline then.
func (s *Service) meetDeadline(ctx context.Context, sb *sandbox.Locked) error {
	at, ending := sb.NextDeadline()
	couldNotBeMoved := sb.Timers.Deadline.Start.Before(s.began) && at.Before(s.began.Add(renewalGrace))
	switch {
	case couldNotBeMoved || ending == core.EndInPause:
		return sb.Pause(ctx)
	case ending == core.EndInShutdown:
		return sb.ShutDown(ctx)
	}
	return sb.Delete(ctx)
}
