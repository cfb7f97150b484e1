package process

import (
	"context"
	"strconv"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/vm/guest"
)

// noteTerminal records that the session's caller has opened a terminal, or attached to one.
func (c *Session) noteTerminal(ctx context.Context, action core.Action, details ...string) {
	// The instance has the sandbox as it was at its start, and it may have been renamed since.
	sb, err := c.service.db.Sandboxes.Get(context.WithoutCancel(ctx), c.actor.TeamID, c.instance.Sandbox.ID)
	if err != nil {
		jobs.LogFailure(err, "find the sandbox of a terminal", "sandbox", c.instance.Sandbox.ID)
		return
	}
	c.service.feed.Note(ctx, sb, c.actor, action, details...)
}

// notingTerminal wraps the follower of a detached command, so that an action is recorded if the command has a terminal.
func (c *Session) notingTerminal(ctx context.Context, action core.Action, follower guest.Follower) guest.Follower {
	note := func(pid int) { c.noteTerminal(ctx, action, "pid", strconv.Itoa(pid)) }
	return terminalFollower{Follower: follower, note: note}
}

type terminalFollower struct {
	guest.Follower
	note func(pid int)
}

func (f terminalFollower) Begin(followed guest.Followed) error {
	if followed.HasTerminal {
		f.note(followed.PID)
	}
	return f.Follower.Begin(followed)
}
