package guest

import (
	"context"
	"fmt"
	"syscall"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// Command is the host's side of one command. It outlives connections and VMs:
// run it again after a resume, and it goes on from where it was.
type Command struct {
	id      string
	spec    wire.Command
	input   wire.Spool
	signals chan syscall.Signal
	offset  int64 // of the next output, or Oldest
}

// Output takes a command's output. The data is valid only during the call.
type Output func(stream core.Stream, data []byte) error

// NewCommand gives a command its id. However often it is run, it starts once.
func NewCommand(c core.Command) *Command {
	spec := wire.Command{
		Dir:      wire.Raw(c.Dir),
		Checkout: wire.Raw(c.Checkout),
		Layout:   c.Layout,
		User:     c.User,
		Timeout:  c.Timeout,
		Stdin:    c.Stdin,
		Terminal: c.Terminal,
		Linger:   c.Linger,
	}
	for _, arg := range c.Argv {
		spec.Argv = append(spec.Argv, wire.Raw(arg))
	}
	for key, value := range c.Env {
		spec.Env = append(spec.Env, wire.Raw(key+"="+value))
	}
	return &Command{id: uuid.NewString(), spec: spec, signals: make(chan syscall.Signal, 16)}
}

// WriteStdin queues input, and waits while the command is far behind in reading it.
func (c *Command) WriteStdin(ctx context.Context, data []byte) error {
	return c.input.Append(ctx, core.Stdin, data)
}

// CloseStdin ends the input after what is queued.
func (c *Command) CloseStdin() { c.input.Close() }

// Signal queues a signal for the command's process group. As in Unix, many pending ones may merge.
func (c *Command) Signal(signal syscall.Signal) {
	select {
	case c.signals <- signal:
	default:
	}
}

// Run starts cmd, or rejoins it, and passes on its output until it ends. An
// error leaves the command as it is: run it again, or Kill it.
func (c *Client) Run(ctx context.Context, cmd *Command, output Output) (exit core.Exit, err error) {
	request := wire.Request{Op: wire.OpRun, CommandID: cmd.id, Command: cmd.spec, Offset: cmd.offset}
	if cmd.spec.Timeout > 0 {
		// The guest enforces the timeout, but may not be trusted to.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cmd.spec.Timeout+silenceLimit, errTooSlow)
		defer cancel()
	}
	err = c.do(ctx, request, func(cl *call) error {
		go cmd.sendSignals(cl)
		if cmd.spec.Stdin && !cmd.spec.Durable {
			go cmd.sendInput(cl)
		}
		for {
			frame, err := cl.Receive()
			if err != nil {
				return err
			}
			if frame.Kind == wire.KindReply {
				if !cmd.spec.Durable {
					// If this is lost, the guest forgets the command a little later.
					_ = cl.Send(wire.KindRelease)
				}
				return frame.Decode(&exit)
			}
			if err := cmd.handle(cl, frame, output); err != nil {
				return err
			}
		}
	})
	return exit, err
}

func (c *Command) handle(cl *call, frame wire.Frame, output Output) error {
	switch frame.Kind {
	case wire.KindAck:
		var offset int64
		if err := frame.Decode(&offset); err != nil {
			return err
		}
		c.input.Ack(offset)
		return nil
	case wire.KindPiece:
		piece, err := frame.Piece()
		if err != nil {
			return err
		}
		if err := c.deliver(piece, output); err != nil {
			return err
		}
		return cl.SendJSON(wire.KindAck, c.offset)
	}
	return fmt.Errorf("got a %q frame from a command", frame.Kind)
}

func (c *Command) deliver(piece wire.Piece, output Output) error {
	isOutput := piece.Stream == core.Stdout || piece.Stream == core.Stderr
	if !isOutput || piece.Offset < max(c.offset, 0) {
		return fmt.Errorf("got stream %d at offset %d, wanting output at %d", piece.Stream, piece.Offset, c.offset)
	}
	pass := func(stream core.Stream, data []byte, end int64) error {
		before := c.offset
		c.offset = end
		err := output(stream, data)
		if err != nil {
			c.offset = before
		}
		return err
	}
	if lost := piece.Offset - c.offset; lost > 0 && c.offset != Oldest {
		notice := fmt.Appendf(nil, "\n[emberbox: %d bytes of output were dropped here]\n", lost)
		if err := pass(core.Stderr, notice, piece.Offset); err != nil {
			return err
		}
	}
	return pass(piece.Stream, piece.Data, piece.End())
}

// sendInput sends all that the guest has not acknowledged; the guest skips what it already has.
func (c *Command) sendInput(cl *call) {
	if c.input.Drain(cl.ctx, 0, cl.SendPiece) == nil {
		_ = cl.Send(wire.KindEnd)
	}
}

func (c *Command) sendSignals(cl *call) {
	for {
		select {
		case signal := <-c.signals:
			_ = cl.SendJSON(wire.KindSignal, signal)
		case <-cl.ctx.Done():
			return
		}
	}
}

// Kill ends cmd and all that it started. If it has not started yet, it never will.
func (c *Client) Kill(ctx context.Context, cmd *Command) error {
	return c.ask(ctx, wire.Request{Op: wire.OpKill, CommandID: cmd.id}, nil)
}
