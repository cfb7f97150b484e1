package sshd

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"emberbox/cmd/internal/client"
	"emberbox/cmd/internal/sshd/script"
	"emberbox/core"
)

// farEnd is a connection that the sandbox has made.
type farEnd interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// serveForward carries one connection of a local or dynamic forward.
func serveForward(ctx context.Context, box *sandbox, request ssh.NewChannel) {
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
	far, err := box.dial(ctx, to.Host, int(to.Port))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	context.AfterFunc(ctx, func() { far.Close() })
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go func() {
		ssh.DiscardRequests(requests) // It returns when the client has closed the channel.
		time.AfterFunc(grace, cancel)
	}()

	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if _, err := io.Copy(far, channel); err == nil {
			_ = far.CloseWrite() // The other direction sees a broken connection too.
		}
	}()
	if _, err := io.Copy(channel, far); err != nil {
		return
	}
	_ = channel.CloseWrite()
	<-sent
	// Closing at once could lose the last of what was sent.
	if port, ok := far.(client.PortConn); ok {
		port.Finish()
	}
}

// connectElsewhere has bash connect to the host $0 and port $1, and copy both ways until that host ends the connection.
// It cannot pass on the end of its input.
const connectElsewhere = `exec 3<>"/dev/tcp/$0/$1" || exit; echo; cat <&0 >&3 2>/dev/null & exec cat <&3`

// dial connects from inside the sandbox. The API reaches only the sandbox's own ports, so a command reaches any other
// host, under the sandbox's network rules.
func (s *sandbox) dial(ctx context.Context, host string, port int) (farEnd, error) {
	if err := core.CheckPort(port, 1); err != nil {
		return nil, err
	}
	if isItself(host) {
		return awake(ctx, s, func() (farEnd, error) { return s.session.Dial(ctx, port) })
	}
	return s.scripts().Open(ctx, fmt.Sprintf("exec bash -c %s %s %d", script.Quote(connectElsewhere), script.Quote(host), port))
}

func isItself(host string) bool {
	address, _ := netip.ParseAddr(host)
	isLoopback := address == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || address == netip.IPv6Loopback()
	return isLoopback || address.IsUnspecified() || strings.EqualFold(host, "localhost")
}
