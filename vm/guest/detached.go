package guest

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"syscall"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

const (
	// maxDocumentBytes bounds a guest's list of its detached commands, or of its variables.
	maxDocumentBytes = 4 * core.MiB
	// maxDetached is as many processes as a guest's agent lets its commands have.
	maxDetached = 16384
)

type (
	// Selector finds a detached command, by its pid or its tag.
	Selector = wire.Selector
	// Followed is the command whose output follows.
	Followed = wire.Followed
	// Ending is how a detached command ended.
	Ending = wire.Ending
)

// Follower takes what a detached command does. An error from it ends the following, and never the command.
type Follower interface {
	Begin(Followed) error
	// Output's data is valid only during the call.
	Output(stream core.Stream, data []byte) error
}

// Detach starts a command that the guest alone keeps, and follows it. Its directory is relative to its user's home.
// Its timeout and its signals reach only its first process. Lists show those of its variables that ownEnv names.
func (c *Client) Detach(ctx context.Context, cmd *Command, tag string, ownEnv []string, follower Follower) (Ending, error) {
	request := wire.Request{Op: wire.OpDetach, CommandID: cmd.id, Command: cmd.spec, Selector: Selector{Tag: tag}}
	request.Command.FromHome = true
	request.Command.OwnEnv = ownEnv
	return c.follow(ctx, request, follower)
}

// Follow passes on a detached command's output until the command ends. It begins with what no follower has taken yet.
func (c *Client) Follow(ctx context.Context, selector Selector, follower Follower) (Ending, error) {
	return c.follow(ctx, wire.Request{Op: wire.OpFollow, Selector: selector}, follower)
}

func (c *Client) follow(ctx context.Context, request wire.Request, follower Follower) (ending Ending, err error) {
	err = c.do(ctx, request, func(cl *call) error {
		var followed Followed
		if err := cl.Expect(wire.KindReply, &followed); err != nil {
			return err
		}
		if err := follower.Begin(followed); err != nil {
			return err
		}
		reading := &Command{offset: Oldest}
		for {
			frame, err := cl.Receive()
			if err != nil {
				return err
			}
			if frame.Kind == wire.KindReply {
				_ = cl.Send(wire.KindRelease) // Closing the connection says the same.
				return frame.Decode(&ending)
			}
			if err := reading.handle(cl, frame, follower.Output); err != nil {
				return err
			}
		}
	})
	return ending, needsNewAgent(err, toDetach)
}

// Detached is a detached command that is running, with the arguments, variables and directory that its caller gave.
type Detached struct {
	Selector
	Command core.Command
}

// ListDetached returns the detached commands that are running, oldest first.
func (c *Client) ListDetached(ctx context.Context) ([]Detached, error) {
	// An array takes no more entries than it has room for, however many a hostile guest sends.
	var listed [maxDetached]*wire.Detached
	if err := c.askDocument(ctx, wire.OpListDetached, &listed); err != nil {
		return nil, needsNewAgent(err, toDetach)
	}
	var all []Detached
	for _, one := range &listed {
		if one == nil {
			break
		}
		command := core.Command{Dir: string(one.Command.Dir), Env: map[string]string{}}
		for _, arg := range one.Command.Argv {
			command.Argv = append(command.Argv, string(arg))
		}
		for _, pair := range one.Command.Env {
			name, value, _ := strings.Cut(string(pair), "=")
			command.Env[name] = value
		}
		all = append(all, Detached{Selector: one.Selector, Command: command})
	}
	return all, nil
}

// InputDetached gives a detached command all of data, up to wire.SpoolBytes, or none of it. It may then end its stdin.
func (c *Client) InputDetached(ctx context.Context, selector Selector, data []byte, end bool) error {
	return c.askDetached(ctx, wire.Request{Op: wire.OpInputDetached, Selector: selector, Input: data, CloseInput: end})
}

// SignalDetached signals a detached command's first process.
func (c *Client) SignalDetached(ctx context.Context, selector Selector, signal syscall.Signal) error {
	return c.askDetached(ctx, wire.Request{Op: wire.OpSignalDetached, Selector: selector, Signal: int(signal)})
}

// ResizeDetached changes the size of a detached command's terminal.
func (c *Client) ResizeDetached(ctx context.Context, selector Selector, window core.Window) error {
	return c.askDetached(ctx, wire.Request{Op: wire.OpResizeDetached, Selector: selector, Window: window})
}

// toDetach is what an old agent is said to be too old for.
const toDetach = "keep a command that outlives its connection"

func (c *Client) askDetached(ctx context.Context, request wire.Request) error {
	return needsNewAgent(c.ask(ctx, request, nil), toDetach)
}

// Variables returns what the guest and its template give every command.
func (c *Client) Variables(ctx context.Context) (variables map[string]string, err error) {
	err = c.askDocument(ctx, wire.OpVariables, &variables)
	return variables, needsNewAgent(err, "list its variables")
}

// askDocument makes a call whose answer is JSON that may be too long for one frame.
func (c *Client) askDocument(ctx context.Context, op wire.Op, into any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errTooSlow)
	defer cancel()
	var text []byte
	err := c.do(ctx, wire.Request{Op: op}, func(cl *call) (err error) {
		text, err = io.ReadAll(io.LimitReader(cl.Data(), maxDocumentBytes+1))
		return err
	})
	if err != nil {
		return err
	}
	if len(text) > maxDocumentBytes {
		return core.Errorf(core.TooLarge,
			"the sandbox's answer is over %d MiB; keep long arguments and variables in files", maxDocumentBytes/core.MiB)
	}
	return json.Unmarshal(text, into)
}
