// Package agent is the init process of every guest, and the server's only way in.
//
// It is loaded from an initramfs, so it needs nothing of the image and none of
// its pages depend on the disk. Commands run in cgroups that together cannot take
// the agent's memory. If the agent exits the VM is lost, so no call may crash it.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

type agent struct {
	commands *commands
	detached *detachedCommands

	mu       sync.Mutex
	calls    map[*call]struct{}
	identity wire.Identity
	trusted  string
	hasNSS   bool // whether Chromium's database holds what is trusted now
}

// call is one connection from the host.
type call struct {
	*wire.Conn
	wire.Request
	socket *net.TCPConn
}

func (c *call) reply(value any) error { return c.SendJSON(wire.KindReply, value) }

// fail ends a call with an error.
func (c *call) fail(err error) {
	failure, ok := errors.AsType[*core.Error](err)
	if !ok {
		failure = &core.Error{Code: core.Internal, Message: err.Error()}
	}
	_ = c.SendJSON(wire.KindFailure, failure)
}

// Run brings the guest up and serves the host. It returns only when it cannot.
func Run() error {
	children := startReaper()
	if err := boot(); err != nil {
		return err
	}
	keepWatcher(children)
	address := netip.AddrPortFrom(wire.GuestAddr.Addr(), wire.Port)
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return err
	}
	a := &agent{commands: newCommands(children), calls: map[*call]struct{}{}}
	a.detached = &detachedCommands{commands: a.commands}
	for {
		socket, err := listener.AcceptTCP()
		if err != nil {
			// The guest is out of memory or descriptors, which may pass.
			log.Print(err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go a.serve(socket)
	}
}

func (a *agent) serve(socket *net.TCPConn) {
	defer socket.Close()
	// The agent acts as root, so the guest's own users must not reach it.
	peer, ok := socket.RemoteAddr().(*net.TCPAddr)
	if !ok || peer.AddrPort().Addr().Unmap() != wire.GatewayAddr.Addr() {
		return
	}
	c := &call{Conn: wire.NewConn(socket), socket: socket}
	defer a.track(c)()
	if c.Expect(wire.KindRequest, &c.Request) != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if c.Op != wire.OpDial {
		go heartbeat(ctx, c)
	}

	if err := a.dispatch(ctx, c); err != nil {
		c.fail(err)
		// Closing on unread data would reset the connection and lose the failure.
		for {
			if _, err := c.Receive(); err != nil {
				return
			}
		}
	}
}

func (a *agent) dispatch(ctx context.Context, c *call) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the guest agent panicked in %s: %v", c.Op, p)
		}
	}()
	switch c.Op {
	case wire.OpWake:
		return a.wake(c)
	case wire.OpNSS:
		return a.takeNSS(c)
	case wire.OpClock:
		return setClock(c, nil)
	case wire.OpSync:
		a.commands.flush(ctx)
		unix.Sync()
		return c.reply(nil)
	case wire.OpSaveRun:
		return saveRun(c)
	case wire.OpRun:
		return a.commands.run(ctx, c)
	case wire.OpKill:
		a.commands.kill(c.CommandID)
		return c.reply(nil)
	case wire.OpStart:
		return a.commands.start(c)
	case wire.OpInput, wire.OpSignal, wire.OpResize, wire.OpHangUp:
		return a.commands.control(ctx, c)
	case wire.OpDial:
		return dial(c)
	case wire.OpListeners:
		return listListeners(c)
	case wire.OpUsage:
		return usage(c)
	case wire.OpActivity:
		return a.commands.activity(c)
	case wire.OpVariables:
		return sendVariables(c)
	}
	if handle, ok := detachedOps[c.Op]; ok {
		return handle(a.detached, ctx, c)
	}
	if handle, ok := fileOps[c.Op]; ok {
		return fileError(string(c.Path), handle(c, string(c.Path)))
	}
	return core.Errorf(core.Unsupported,
		"this sandbox's agent is too old for %q; restart the sandbox to get the present one", c.Op)
}

func (a *agent) track(c *call) (untrack func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[c] = struct{}{}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.calls, c)
	}
}

func heartbeat(ctx context.Context, c *call) {
	ticker := time.NewTicker(wire.HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if c.Send(wire.KindHeartbeat) != nil {
				return
			}
		}
	}
}
