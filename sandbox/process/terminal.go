package process

import (
	"context"
	"errors"
	"maps"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

// scrollback is how much of a named terminal's past a new connection gets.
const scrollback = 256 << 10

// shell is bash, unless the image has none. An old agent sets no locale, and bash would then drop all but ASCII.
var shell = []string{"/bin/sh", "-c", `export LANG="${LANG:-C.UTF-8}"; test -x /bin/bash && exec /bin/bash; exec /bin/sh`}

func terminalKey(p core.Process) string { return p.SandboxID + "/" + p.ID }

// Terminal is a connection to a shell, which is a durable process. It lasts through a pause.
type Terminal struct {
	// Log is its output, from the start of the scrollback.
	*Log

	session *Session
	process core.Process
	release func()
	// life ends when the connection is closed.
	life context.Context
	end  context.CancelFunc
}

// OpenTerminal joins the live terminal with this name, or starts one. Without a name it starts a terminal
// that ends when it is closed. A command with no Argv is a shell.
func (c *Session) OpenTerminal(ctx context.Context, name string, command core.Command, window core.Window) (*Terminal, error) {
	if len(command.Argv) == 0 {
		command.Argv = shell
	}
	env := map[string]string{"TERM": "xterm-256color"}
	maps.Copy(env, command.Env)
	p := core.Process{
		ID: uuid.NewString(), SandboxID: c.instance.Sandbox.ID, Name: name,
		Restart: core.RestartNever, Transient: strings.TrimSpace(name) == "",
		Command: core.Command{Argv: command.Argv, Env: env, User: command.User, Stdin: true, Terminal: &window},
	}
	if p.Transient {
		p.Name = "terminal-" + p.ID[:6]
	}
	t := &Terminal{session: c}
	// The connection is counted first, or the new supervisor would hang up on an unnamed terminal.
	t.release, _ = c.service.terminals.Add(terminalKey(p))
	if err := t.startOrJoin(ctx, p, window); err != nil {
		t.release()
		return nil, err
	}
	t.life, t.end = context.WithCancel(c.service.jobs.Life)
	c.service.windows.set(t, window)
	return t, nil
}

func (t *Terminal) startOrJoin(ctx context.Context, p core.Process, window core.Window) (err error) {
	s := t.session.service
	t.process, err = s.start(ctx, t.session.actor, p.SandboxID, p)
	action := core.DidOpenTerminal
	if errors.Is(err, errNameTaken) {
		action = core.DidAttachTerminal
		err = t.join(ctx, p, window)
	}
	if err != nil {
		return err
	}
	t.session.noteTerminal(ctx, action, "process_id", t.process.ID, "name", t.process.Name)
	t.Log, err = s.OpenLog(ctx, t.session.actor, p.SandboxID, t.process.ID, -scrollback)
	return err
}

func (t *Terminal) join(ctx context.Context, wanted core.Process, window core.Window) (err error) {
	if t.process, err = t.session.service.Get(ctx, t.session.actor, wanted.SandboxID, wanted.Name); err != nil {
		return err
	}
	if t.process.Command.Terminal == nil {
		return core.Errorf(core.Conflict, "the process named %q is not a terminal; choose another name", t.process.Name)
	}
	return t.call(ctx, func(g *guest.Client, id string) error { return g.Resize(ctx, id, window) })
}

// call waits out a pause, and calls the guest. What a pause catches midway is not sent twice.
func (t *Terminal) call(ctx context.Context, call guestCall) error {
	s := t.session.service
	var instance *sandbox.Instance
	err := s.feed.Await(ctx, t.process.SandboxID, func() (bool, error) {
		instance = s.sandboxes.Instance(t.process.SandboxID)
		return instance.IsOpen(), nil
	})
	if err != nil {
		return err
	}
	err = call(instance.Guest(), t.process.CommandID())
	// A shell that has ended says so through its log.
	if errors.Is(err, guest.ErrStopped) || core.CodeOf(err) == core.Conflict {
		return nil
	}
	return err
}

// Type sends keystrokes.
func (t *Terminal) Type(ctx context.Context, keys []byte) error {
	return t.call(ctx, func(g *guest.Client, id string) error { return g.Input(ctx, id, keys, false) })
}

// Resize changes the terminal's size, until another connection changes it or this one closes.
func (t *Terminal) Resize(ctx context.Context, window core.Window) error {
	t.session.service.windows.set(t, window)
	return t.fit(ctx)
}

// fit gives the terminal the size that it should have by the time that its guest can be called.
func (t *Terminal) fit(ctx context.Context) error {
	return t.call(ctx, func(g *guest.Client, id string) error {
		latest, ok := t.session.service.windows.latest(t.process)
		if !ok {
			return nil
		}
		return g.Resize(ctx, id, latest.window)
	})
}

// handOver leaves the terminal's size to the connections that remain.
func (t *Terminal) handOver() {
	s := t.session.service
	s.windows.drop(t)
	if latest, ok := s.windows.latest(t.process); ok {
		heir := latest.connection
		s.jobs.Go(func() { _ = heir.fit(heir.life) }) // after a failure, the next resize puts it right
	}
}

// Signal signals the shell.
func (t *Terminal) Signal(ctx context.Context, signal syscall.Signal) error {
	return t.call(ctx, func(g *guest.Client, id string) error { return g.Signal(ctx, id, signal) })
}

// Close leaves a named terminal running, and hangs up on one without a name.
func (t *Terminal) Close() {
	t.release()
	t.end()
	t.handOver()
	if !t.process.Transient {
		return
	}
	s := t.session.service
	id := t.process.SandboxID
	// Whatever this fails to do, the sandbox's next instance does.
	_ = s.sandboxes.Change(s.jobs.Life, t.session.actor.Unconfined(), id, func(ctx context.Context, _ *sandbox.Locked) error {
		p, err := s.db.Processes.Get(ctx, id, t.process.ID)
		if err != nil {
			return err
		}
		if p.Ended() {
			return s.Forget(ctx, p)
		}
		if instance := s.sandboxes.Instance(id); instance.IsOpen() {
			return s.hangUp(instance, p)
		}
		return nil
	})
}
