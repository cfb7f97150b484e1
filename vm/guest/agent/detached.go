package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"emberbox/core"
	"emberbox/vm/guest/trust"
	"emberbox/vm/guest/wire"
)

const (
	// endedGrace is how long a detached command that has ended can still be followed, in guest time.
	endedGrace = 30 * time.Second
	// killWait is how long the answer to a SIGKILL waits for the process to be gone.
	killWait = 5 * time.Second
)

// detachedCommands is the table of the commands that the host finds by pid or tag.
type detachedCommands struct {
	commands *commands

	mu  sync.Mutex
	all []*detached // oldest first
}

var detachedOps = map[wire.Op]func(*detachedCommands, context.Context, *call) error{
	wire.OpDetach:         (*detachedCommands).start,
	wire.OpFollow:         (*detachedCommands).follow,
	wire.OpListDetached:   (*detachedCommands).list,
	wire.OpInputDetached:  (*detachedCommands).input,
	wire.OpSignalDetached: (*detachedCommands).signal,
	wire.OpResizeDetached: (*detachedCommands).resize,
}

func (t *detachedCommands) start(ctx context.Context, c *call) error {
	// To the table of all commands it is a durable one that nobody reads, so no wake lets go of it.
	spec := c.Command
	spec.Durable = true
	spec.Linger = true
	spec.Timeout = 0 // That timer would kill the command's children too.
	cmd, err := t.commands.attach(c.CommandID, spec)
	if err != nil {
		return err
	}
	t.commands.detach(cmd)

	d := newDetached(cmd, c.Selector.Tag, c.Command)
	t.mu.Lock()
	t.all = append(t.all, d)
	t.mu.Unlock()
	go t.keep(d, c.Command.Timeout)
	return d.serve(ctx, c)
}

// keep enforces a command's timeout, and takes the command out of the tables once it has ended.
func (t *detachedCommands) keep(d *detached, timeout time.Duration) {
	if timeout > 0 {
		defer time.AfterFunc(timeout, d.expire).Stop()
	}
	<-d.done
	t.commands.forget(d.command)
	time.AfterFunc(endedGrace, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.all = slices.DeleteFunc(t.all, func(other *detached) bool { return other == d })
	})
}

// find returns the newest live command that matches. If there is none, one that has just ended may do.
func (t *detachedCommands) find(selector wire.Selector, endedWillDo bool) (*detached, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ended *detached
	for _, d := range slices.Backward(t.all) {
		if !d.matches(selector) {
			continue
		}
		if d.alive() {
			return d, nil
		}
		if ended == nil {
			ended = d
		}
	}
	switch {
	case ended != nil && endedWillDo:
		return ended, nil
	case selector.Tag != "":
		return nil, core.Errorf(core.NotFound, "no running command has the tag %.200q", selector.Tag)
	}
	return nil, core.Errorf(core.NotFound, "no running command has the pid %d", selector.PID)
}

func (t *detachedCommands) follow(ctx context.Context, c *call) error {
	d, err := t.find(c.Selector, true)
	if err != nil {
		return err
	}
	return d.serve(ctx, c)
}

func (t *detachedCommands) list(_ context.Context, c *call) error {
	var running []wire.Detached
	t.mu.Lock()
	for _, d := range t.all {
		if d.alive() {
			running = append(running, d.listed)
		}
	}
	t.mu.Unlock()
	return sendDocument(c, running)
}

func (t *detachedCommands) input(ctx context.Context, c *call) error {
	d, err := t.find(c.Selector, false)
	switch {
	case err != nil:
		return err
	case c.CloseInput && d.terminal != nil:
		return core.Errorf(core.Conflict, "a terminal's input cannot be closed; send it Ctrl+D (0x04) instead")
	case len(c.Input) > 0 && !d.hasStdin:
		return core.Errorf(core.Conflict, "process %d was started without stdin; start it with stdin to send it input", d.pid)
	}
	if err := d.give(ctx, c.Input, c.CloseInput); err != nil {
		return err
	}
	return c.reply(nil)
}

func (t *detachedCommands) signal(_ context.Context, c *call) error {
	d, err := t.find(c.Selector, false)
	if err != nil {
		return err
	}
	signal := syscall.Signal(c.Signal)
	d.signalAlone(signal)
	if signal == syscall.SIGKILL {
		select {
		case <-d.reaped:
		case <-time.After(killWait):
		}
	}
	return c.reply(nil)
}

func (t *detachedCommands) resize(_ context.Context, c *call) error {
	d, err := t.find(c.Selector, false)
	if err != nil {
		return err
	}
	if d.terminal == nil {
		return core.Errorf(core.Conflict, "process %d has no terminal to resize", d.pid)
	}
	if err := resize(d.terminal, c.Window); err != nil {
		return err
	}
	return c.reply(nil)
}

// asGiven returns what a list shows of a command: none of the variables that the host added to it.
func asGiven(spec wire.Command) wire.Command {
	given := wire.Command{Argv: spec.Argv, Dir: spec.Dir}
	for _, pair := range spec.Env {
		if name, _, _ := strings.Cut(string(pair), "="); slices.Contains(spec.OwnEnv, name) {
			given.Env = append(given.Env, pair)
		}
	}
	return given
}

// sendVariables answers with the variables that every command gets from the guest, whoever its user is.
func sendVariables(c *call) error {
	variables := map[string]string{"PATH": wire.DefaultPath}
	maps.Copy(variables, trust.Variables())
	maps.Copy(variables, defaults.Env)
	return sendDocument(c, variables)
}

// sendDocument sends JSON that may be too long for one frame.
func sendDocument(c *call, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.SendData(bytes.NewReader(text))
}
