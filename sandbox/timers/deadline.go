package timers

import (
	"context"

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

func meetDeadline(ctx context.Context, sb *sandbox.Locked) error {
	switch _, ending := sb.NextDeadline(); ending {
	case core.EndInDelete:
		return sb.Delete(ctx)
	case core.EndInShutdown:
		return sb.ShutDown(ctx)
	default:
		return sb.Pause(ctx)
	}
}
