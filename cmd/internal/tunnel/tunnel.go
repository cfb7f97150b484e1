// Package tunnel joins connections on this machine to a port in a sandbox, and keeps the guest away from the
// dashboard's session.
//
// Cookies ignore ports. A guest's app on localhost or 127.0.0.1 would be sent the cookie of a dashboard on the
// same name, and its scripts could replace that cookie. So a browser's pages are moved to a host name that is the
// sandbox's alone, and the dashboard's cookie is taken out of whatever else a browser sends or is sent.
// Every other connection, HTTP or not, is passed on byte for byte.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"emberbox/internal/relay"
)

// firstWordWait is how long a client has to speak before the guest is dialled, in case the guest speaks first.
const firstWordWait = 50 * time.Millisecond

// Guest is a connection to the port in the sandbox.
type Guest interface {
	net.Conn
	relay.End
	// Finish closes it once all that was written has arrived.
	Finish()
}

// Tunnel leads to one port of one sandbox.
type Tunnel struct {
	// Host is the name under which browsers get the sandbox's pages.
	Host string
	Dial func(context.Context) (Guest, error)
	// Raw treats a browser like any other client.
	Raw bool
}

// HostOf returns a sandbox's own host name. Browsers take any name under localhost for this machine, and for a site
// of its own.
func HostOf(sandboxID string) string { return fmt.Sprintf("sandbox-%.8s.localhost", sandboxID) }

// Serve carries a connection to its end. The caller closes it, and after an error resets it.
func (t Tunnel) Serve(ctx context.Context, local Socket) error {
	if t.Raw {
		return t.join(ctx, local)
	}
	client := listenTo(local, t.Host)
	select {
	case <-client.known:
	case <-time.After(firstWordWait):
		// The join carries a raw client to its end. It carries any other client only until its kind is known.
		guest, err := t.Dial(ctx)
		if err != nil {
			return err
		}
		early := &earlyEnd{caller: client, guest: guest}
		relay.Join(early, guest)
		guest.Finish()
		if client.kind == rawClient {
			return nil
		}
		if early.greeted {
			return errors.New("the port spoke before the browser had asked for anything, so it is no web server")
		}
	}
	switch client.kind {
	case webClient:
		t.serveWeb(ctx, client)
		return nil
	case secureBrowser:
		_, port, _ := net.SplitHostPort(local.LocalAddr().String())
		return fmt.Errorf("a browser was turned away, since HTTPS under that name would show the guest its cookies; "+
			"open https://%s:%s", t.Host, port)
	}
	return t.join(ctx, client)
}

func (t Tunnel) join(ctx context.Context, client relay.End) error {
	guest, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	defer guest.Finish()
	relay.Join(client, guest)
	return nil
}

// isLocal reports whether a host is one of the names that this machine has for itself.
func isLocal(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
