package process

import (
	"context"

	"emberbox/core"
)

// Observe is Connect for a caller who only looks on, and so does not restart the sandbox's idle timer.
func (s *Service) Observe(ctx context.Context, actor core.Actor, id string) (*Session, error) {
	if err := actor.Require(core.Member); err != nil {
		return nil, err
	}
	sb, err := s.sandboxes.Get(ctx, actor, id)
	instance := s.sandboxes.Instance(id)
	if err != nil || !instance.IsOpen() || instance.Sandbox.Epoch != sb.Epoch {
		// Connect waits for a sandbox that is opening, and otherwise says what is wrong.
		return s.Connect(ctx, actor, id)
	}
	return &Session{Close: func() {}, service: s, actor: actor, instance: instance}, nil
}
