package sshd

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"emberbox/cmd/internal/sshd/script"
	"emberbox/cmd/internal/tunnel"
	"emberbox/core"
)

// serveForward carries one connection of a local or dynamic forward. It goes through a tunnel, as those of emberbox forward
// do, so that a browser does not show the sandbox the dashboard's cookie.
func serveForward(ctx context.Context, box *sandbox, request ssh.NewChannel, note func(string, ...any)) {
	var to struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}
	if err := ssh.Unmarshal(request.ExtraData(), &to); err != nil {
		_ = request.Reject(ssh.ConnectionFailed, "the request is malformed")
		return
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	dial := func() (tunnel.Guest, error) {
		guest, err := box.dial(ctx, to.Host, int(to.Port))
		if err == nil {
			context.AfterFunc(ctx, func() { guest.Close() })
		}
		return guest, err
	}
	// The client is told whether the port answers before it sends anything. The tunnel gets that connection first.
	first, err := dial()
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	var taken atomic.Bool
	way := tunnel.Tunnel{Host: tunnel.HostOf(box.id), Dial: func(context.Context) (tunnel.Guest, error) {
		if taken.Swap(true) {
			return dial()
		}
		return first, nil
	}}

	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go func() {
		ssh.DiscardRequests(requests) // It returns when the client has closed the channel.
		time.AfterFunc(grace, cancel)
	}()
	local := asConn(channel, int(to.Port))
	defer local.Close()
	if err := way.Serve(ctx, local); err != nil {
		note("emberbox: %v", err)
	}
}

// connectElsewhere has bash connect to the host $0 and port $1, and copy both ways until that host ends the connection.
// It cannot pass on the end of its input.
const connectElsewhere = `exec 3<>"/dev/tcp/$0/$1" || exit; echo; cat <&0 >&3 2>/dev/null & exec cat <&3`

// dial connects from inside the sandbox. The API reaches only the sandbox's own ports, so a command reaches any other
// host, under the sandbox's network rules.
func (s *sandbox) dial(ctx context.Context, host string, port int) (tunnel.Guest, error) {
	if err := core.CheckPort(port, 1); err != nil {
		return nil, err
	}
	if isItself(host) {
		return awake(ctx, s, func() (tunnel.Guest, error) { return s.session.Dial(ctx, port) })
	}
	text := fmt.Sprintf("exec bash -c %s %s %d", script.Quote(connectElsewhere), script.Quote(host), port)
	stream, err := s.scripts().Open(ctx, text)
	if err != nil {
		return nil, err
	}
	return asConn(stream, port), nil
}

func isItself(host string) bool {
	address, _ := netip.ParseAddr(host)
	isLoopback := address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || address == netip.IPv6Loopback()
	return isLoopback || address.IsUnspecified() || strings.HasSuffix("."+strings.ToLower(host), ".localhost")
}
