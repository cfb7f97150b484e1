package buildkit

import (
	"net"
	"net/http"
	"net/netip"
	"time"

	"emberbox/egress"
	"emberbox/internal/forward"
	"emberbox/internal/oneconn"
	"emberbox/vm/guest/wire"
)

// registryAddr is where a guest finds its build's Registry. The source policy tells it from other registries by
// its port, which has one digit.
var registryAddr = netip.AddrPortFrom(wire.GatewayAddr.Addr(), 5)

// maxConnections bounds what a guest can hold open at its registry.
const maxConnections = 64

// Divert returns an outlet that has all of a guest's traffic, except what is meant for the registry.
// Closing it closes the registry's connections too.
func (r *Registry) Divert(outlet egress.Outlet) egress.Outlet {
	open := make(chan struct{}, maxConnections)
	server := &http.Server{
		Handler: r, ErrorLog: forward.Quiet, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				<-open
			}
		},
	}
	return diverted{Outlet: outlet, server: server, open: open}
}

type diverted struct {
	egress.Outlet
	server *http.Server
	open   chan struct{} // holds a value for each of the server's connections
}

func (d diverted) Accept() (*net.TCPConn, netip.AddrPort, error) {
	for {
		conn, to, err := d.Outlet.Accept()
		if err != nil || to != registryAddr {
			return conn, to, err
		}
		select {
		case d.open <- struct{}{}:
			_ = d.server.Serve(oneconn.Listener(conn)) // it returns at once, and serves in the background
		default:
			conn.Close()
		}
	}
}

func (d diverted) Close() {
	d.Outlet.Close()
	d.server.Close()
}
