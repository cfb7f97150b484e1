package run

import (
	"context"
	"strings"

	"emberbox/core"
	"emberbox/sandbox"
)

// continuation goes before the earlier prompt, which is repeated because a run that ends early may not
// have reached its conversation.
const continuation = "Your last turn was cut short, and any processes that you started have ended. " +
	"See how far you came, and finish the task, which was:\n\n"

// Continue starts a run that takes up one that did not succeed. It has the same options, but for the limits that
// change gives. A run is continued only once, so that a call that is repeated is not paid for twice.
func (s *Service) Continue(
	ctx context.Context, actor core.Actor, id, ref string, change core.ContinueSpec,
) (next core.Run, err error) {
	if err := actor.Require(core.Member); err != nil {
		return next, err
	}
	// The first look needs no lock, and so no particular node. It also settles which run is the latest.
	seen, err := s.continuable(ctx, actor, id, ref)
	if err != nil {
		return next, err
	}
	spec := specAfter(seen, change)
	if err := spec.Clean(); err != nil {
		return next, err
	}
	err = s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if _, err := s.continuable(ctx, actor, id, seen.ID); err != nil {
			return err
		}
		next = s.NewQueued(sb.Sandbox, spec)
		next.Continues = seen.ID
		return s.enqueue(ctx, sb, &next)
	})
	return next, err
}

func (s *Service) continuable(ctx context.Context, actor core.Actor, id, ref string) (core.Run, error) {
	run, err := s.Get(ctx, actor, id, ref)
	if err != nil {
		return run, err
	}
	return run, run.CheckContinuable()
}

// specAfter returns the spec of the run that continues one. A prompt that never began is sent as it was.
func specAfter(run core.Run, change core.ContinueSpec) core.RunSpec {
	spec := run.Spec
	spec.Budget = change.Budget.Over(spec.Budget)
	spec.NewConversation = spec.NewConversation && run.Tally.Conversation == ""
	prompt := continuation + strings.TrimPrefix(spec.Prompt, continuation)
	if !run.StartedAt.IsZero() && len(prompt) <= core.MaxPromptBytes {
		spec.Prompt = prompt
	}
	return spec
}
