// Package guest is the host's client for the agent in a VM.
//
// The guest is hostile: every reply has a size limit, silence has a time limit,
// and only a few error codes are believed. Calls fail with ErrStopped as soon as
// the VM ends, because a dead VMM resets no connection.
package guest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/vm/guest/nssdb"
	"emberbox/vm/guest/wire"
)

// ErrStopped is the error of a call whose VM was paused, deleted or lost.
var ErrStopped = errors.New("the VM has stopped")

const (
	// silenceLimit is long enough for a guest to be frozen while all its memory is written out.
	silenceLimit    = 10 * time.Minute
	maxFailureBytes = 8 << 10
)

// Client calls one VM's agent. It is safe for concurrent use.
type Client struct {
	dial    func(ctx context.Context, port uint16) (*net.TCPConn, error)
	running context.Context
	hearing hearing
}

// NewClient returns a client that connects with dial until running is done.
func NewClient(running context.Context, dial func(ctx context.Context, port uint16) (*net.TCPConn, error)) *Client {
	c := &Client{dial: dial, running: running}
	c.hearing.audible, c.hearing.silence = context.WithCancelCause(context.Background())
	return c
}

// call is one connection to the agent.
type call struct {
	*wire.Conn
	ctx    context.Context // done when the caller gives up, the VM stops or the call is closed
	close  func()
	socket *net.TCPConn
}

// connect makes a connection that closes when its caller gives up, the VM stops or the guest falls silent.
func (c *Client) connect(parent context.Context, port uint16) (*call, error) {
	ctx, cancel := context.WithCancelCause(parent)
	unwatch := context.AfterFunc(c.running, func() { cancel(ErrStopped) })
	audible := c.hearing.current()
	unlisten := context.AfterFunc(audible, func() { cancel(context.Cause(audible)) })
	if audible.Err() != nil {
		cancel(context.Cause(audible))
	}
	cl := &call{ctx: ctx, close: func() {
		unwatch()
		unlisten()
		cancel(net.ErrClosed)
	}}
	socket, err := c.dial(ctx, port)
	if err != nil {
		return nil, c.abandon(cl, err)
	}
	c.hearing.hear()
	cl.socket = socket
	context.AfterFunc(ctx, func() {
		if c.running.Err() != nil || audible.Err() != nil {
			// A polite close would keep the namespace alive, waiting on a dead peer.
			_ = cl.socket.SetLinger(0)
		}
		cl.socket.Close()
	})
	return cl, nil
}

// open sends a request. The caller must close the call, and pass its errors through explain.
func (c *Client) open(ctx context.Context, request wire.Request) (*call, error) {
	cl, err := c.connect(ctx, wire.Port)
	if err != nil {
		return nil, err
	}
	cl.Conn = wire.NewConn(impatient{cl.socket, &c.hearing})
	if err := cl.SendJSON(wire.KindRequest, request); err != nil {
		return nil, c.abandon(cl, err)
	}
	return cl, nil
}

func (c *Client) abandon(cl *call, err error) error {
	defer cl.close()
	return c.explain(cl, err)
}

// believed are the codes that a guest may choose. With others, such as
// sandbox_unavailable, it could make a client send a command a second time.
var believed = []core.Code{
	core.BadRequest, core.NotFound, core.Conflict, core.TooLarge, core.Unsupported,
	core.StorageFull, core.FilesystemFault, core.ExecFailed,
}

// explain turns the error of a call into its cause.
func (c *Client) explain(cl *call, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		if slices.Contains(believed, failure.Code) && len(failure.Message)+len(failure.Errno) <= maxFailureBytes {
			return (*core.Error)(failure)
		}
		return fmt.Errorf("the guest agent failed: %.500q", failure.Message)
	}
	if c.running.Err() != nil {
		return ErrStopped
	}
	if cause := context.Cause(cl.ctx); cause != nil {
		return cause
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errTooSlow
	}
	if isBrokenConnection(err) {
		return fmt.Errorf("%w: %w", errCutOff, err)
	}
	return fmt.Errorf("call the guest agent: %w", err)
}

var errCutOff = core.Errorf(core.Interrupted, "the connection to the sandbox's guest broke during the call, "+
	"which may or may not have taken effect; check the result before you retry")

// isBrokenConnection reports whether a call failed because of the guest's network, or of a VMM that has just died.
func isBrokenConnection(err error) bool {
	_, onSocket := errors.AsType[*net.OpError](err)
	return onSocket || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// do makes a whole call: the request, then whatever talk sends and receives.
func (c *Client) do(ctx context.Context, request wire.Request, talk func(*call) error) error {
	cl, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	defer cl.close()
	return c.explain(cl, talk(cl))
}

var errTooSlow = core.Errorf(core.Interrupted, "the sandbox's guest did not answer in time; if this recurs, restart the sandbox")

// ask makes a call that has one reply. Heartbeats cannot keep it open for ever.
func (c *Client) ask(ctx context.Context, request wire.Request, reply any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errTooSlow)
	defer cancel()
	return c.do(ctx, request, func(cl *call) error { return cl.Expect(wire.KindReply, reply) })
}

// impatient is a socket that gives up on a silent peer.
type impatient struct {
	*net.TCPConn
	hearing *hearing
}

func (s impatient) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(silenceLimit))
	n, err := s.TCPConn.Read(p)
	if n > 0 {
		s.hearing.hearAgent()
	}
	return n, err
}

// Wake gives a booted or restored guest its identity, fresh entropy, the time and certificates
// to trust. It also drops the guest's other calls and its outside connections, so it must come first.
func (c *Client) Wake(ctx context.Context, identity wire.Identity, trust string, keepSolo bool) error {
	entropy := make([]byte, 64)
	rand.Read(entropy)
	var woken wire.Woken
	request := wire.Request{Op: wire.OpWake, Identity: identity, Entropy: entropy, Trust: trust, KeepSolo: keepSolo}
	if err := c.do(ctx, request, func(cl *call) error { return tellTime(cl, &woken) }); err != nil {
		return err
	}
	if woken.WantsNSS {
		// A guest's users can fill the place where the database goes. That must not keep the sandbox from waking.
		if err := c.sendNSS(ctx, trust); err != nil {
			slog.Warn("failed to give a guest the authorities for Chromium", "guest", identity.Hostname, "error", err)
		}
	}
	return nil
}

func (c *Client) sendNSS(ctx context.Context, trust string) error {
	database, err := nssdb.Encode(ctx, []byte(trust))
	if err != nil {
		return err
	}
	return c.do(ctx, wire.Request{Op: wire.OpNSS}, func(cl *call) error {
		if err := cl.SendData(bytes.NewReader(database)); err != nil {
			return err
		}
		return cl.Expect(wire.KindReply, nil)
	})
}

// SetClock corrects the clock of a guest that has been frozen.
func (c *Client) SetClock(ctx context.Context) error {
	return c.do(ctx, wire.Request{Op: wire.OpClock}, func(cl *call) error { return tellTime(cl, nil) })
}

// tellTime waits for the guest's reply, which it decodes into ready, and then sends the time.
func tellTime(cl *call, ready any) error {
	if err := cl.Expect(wire.KindReply, ready); err != nil {
		return err
	}
	if err := cl.SendJSON(wire.KindReply, wire.Clock{UnixNano: time.Now().UnixNano()}); err != nil {
		return err
	}
	return cl.Expect(wire.KindReply, nil)
}

// Sync has the guest write its file systems to disk.
func (c *Client) Sync(ctx context.Context) error {
	return c.ask(ctx, wire.Request{Op: wire.OpSync}, nil)
}

// SaveRun copies what is in the guest's /run, which is in memory, to its disk. Each boot of that disk begins with it.
func (c *Client) SaveRun(ctx context.Context) error {
	return c.ask(ctx, wire.Request{Op: wire.OpSaveRun}, nil)
}

// Usage reports what the guest takes, all but its CPUPercent.
func (c *Client) Usage(ctx context.Context) (usage core.Usage, err error) {
	err = c.ask(ctx, wire.Request{Op: wire.OpUsage}, &usage)
	return usage, err
}

// Activity reports whether the guest is doing anything.
func (c *Client) Activity(ctx context.Context) (activity wire.Activity, err error) {
	err = c.ask(ctx, wire.Request{Op: wire.OpActivity}, &activity)
	return activity, err
}
