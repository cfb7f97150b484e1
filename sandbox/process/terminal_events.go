package process

import (
	"context"

	"emberbox/core"
	"emberbox/internal/jobs"
)

// note records who has opened the terminal, or attached to it.
func (t *Terminal) note(ctx context.Context, action core.Action) {
	s := t.session.service
	actor := t.session.actor
	// The instance has the sandbox as it was at its start, and it may have been renamed since.
	sb, err := s.db.Sandboxes.Get(context.WithoutCancel(ctx), actor.TeamID, t.process.SandboxID)
	if err != nil {
		jobs.LogFailure(err, "find the sandbox of a terminal", "sandbox", t.process.SandboxID)
		return
	}
	s.feed.Note(ctx, sb, actor, action, "process_id", t.process.ID, "name", t.process.Name)
}
