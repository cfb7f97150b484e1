package process

import (
	"context"
	"maps"
	"slices"
	"syscall"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

const (
	// maxTagBytes bounds the tag of a detached command.
	maxTagBytes = 1024
	// inputStep is how much input a guest is given at a time. It takes a step whole or not at all.
	inputStep = 256 << 10
)

// Detach starts a detached command, and follows it as Follow does.
//
// Such a command has no row and no log, so it starts as quickly as a plain one. But it belongs to no caller: it lives in
// the guest's memory alone, and is found there by its pid or its tag, also after a resume, in a fork and by the next server.
func (c *Session) Detach(
	ctx context.Context, command core.Command, tag string, follower guest.Follower,
) (_ guest.Ending, err error) {
	ctx, timed := timing.Operation(ctx, "exec")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	if len(tag) > maxTagBytes {
		return guest.Ending{}, core.Errorf(core.BadRequest, "a tag may have %d bytes at most, not %d", maxTagBytes, len(tag))
	}
	prepared, err := c.Prepare(command)
	if err != nil {
		return guest.Ending{}, err
	}
	follower = c.notingTerminal(ctx, core.DidOpenTerminal, follower)
	ending, err := c.Guest().Detach(ctx, prepared, tag, slices.Collect(maps.Keys(command.Env)), follower)
	if ending.OOMKilled {
		sb := c.instance.Sandbox
		c.service.feed.Note(ctx, sb, core.Server(sb.TeamID, core.ByGuest), core.DidRunOutOfMemory)
	}
	return ending, err
}

// Follow passes on a detached command's output until it ends. A caller who leaves does not end it.
// Follow gives guest.ErrStopped if the sandbox is paused or ends first.
func (c *Session) Follow(ctx context.Context, selector guest.Selector, follower guest.Follower) (guest.Ending, error) {
	return c.Guest().Follow(ctx, selector, c.notingTerminal(ctx, core.DidAttachTerminal, follower))
}

// ListDetached returns the detached commands that are running, oldest first.
func (c *Session) ListDetached(ctx context.Context) ([]guest.Detached, error) {
	all, err := c.Guest().ListDetached(ctx)
	return all, sandbox.Interrupted(err)
}

// WriteDetached gives a detached command input. If the command stops taking it partway, the error says how far it got.
func (c *Session) WriteDetached(ctx context.Context, selector guest.Selector, data []byte) error {
	for sent := 0; ; {
		step := data[sent:min(sent+inputStep, len(data))]
		err := c.Guest().InputDetached(ctx, selector, step, false)
		if sent > 0 && core.CodeOf(err) == core.Conflict {
			return core.Errorf(core.Conflict,
				"the process was given only the first %d of %d bytes, as it is not reading its stdin", sent, len(data))
		}
		sent += len(step)
		if err != nil || sent == len(data) {
			return sandbox.Interrupted(err)
		}
	}
}

// CloseDetachedStdin ends a detached command's input, after what it has been given.
func (c *Session) CloseDetachedStdin(ctx context.Context, selector guest.Selector) error {
	return sandbox.Interrupted(c.Guest().InputDetached(ctx, selector, nil, true))
}

// SignalDetached signals a detached command's first process, and none that this has started.
func (c *Session) SignalDetached(ctx context.Context, selector guest.Selector, signal syscall.Signal) error {
	return sandbox.Interrupted(c.Guest().SignalDetached(ctx, selector, signal))
}

// ResizeDetached changes the size of a detached command's terminal.
func (c *Session) ResizeDetached(ctx context.Context, selector guest.Selector, window core.Window) error {
	return sandbox.Interrupted(c.Guest().ResizeDetached(ctx, selector, window))
}

// Variables returns what every command gets, whoever its user is: the template's variables, under the sandbox's.
func (c *Session) Variables(ctx context.Context) (map[string]string, error) {
	fromGuest, err := c.Guest().Variables(ctx)
	if err != nil {
		return nil, sandbox.Interrupted(err)
	}
	variables := map[string]string{}
	maps.Copy(variables, fromGuest)
	maps.Copy(variables, c.instance.Env())
	return variables, nil
}
