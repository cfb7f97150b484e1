package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/e2b"
	"emberbox/fleet/link"
	"emberbox/fleet/route"
	"emberbox/internal/forward"
	"emberbox/preview"
	"emberbox/server"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/mcp"
	"emberbox/services"
	"emberbox/web"
)

// drainLimit is how long a stopping server waits for requests. The next start finishes or undoes the rest.
const drainLimit = 30 * time.Second

// HandlerConfig is what the front ends say of their server.
type HandlerConfig struct {
	Site preview.Site
	// Dashboard is the origin at which people reach the dashboard.
	Dashboard       string
	Version, Driver string
	// CA is the local authority's certificate, if that is in use.
	CA []byte
	// StallLimit is edge.StallLimit, unless it is set.
	StallLimit time.Duration
}

// Handler returns what serves every request to one machine: E2B's protocol, previews, the dashboard, MCP and the API.
func Handler(all *services.All, config HandlerConfig) http.Handler {
	return frontEnds(all, config, route.OneMachine{}, preview.Alone{})
}

func (d *daemon) handler(dashboard string) http.Handler {
	config := HandlerConfig{Site: d.front.site, Dashboard: dashboard, Version: d.Version, Driver: d.driver(), CA: d.ca}
	if d.node == nil {
		return Handler(d.services, config)
	}
	return frontEnds(d.services, config, d.node.Router(), d.node.Router())
}

// frontEnds chains them. Each serves what is its own, and passes the rest to the one that was made before it.
func frontEnds(all *services.All, c HandlerConfig, router route.Router, peers preview.Peers) http.Handler {
	health := api.Health{Status: "ok", Version: c.Version, Driver: c.Driver, Domain: c.Site.Authority()}
	handler := server.New(all, router, server.Config{Health: health, Site: c.Site, CA: c.CA, Dashboard: c.Dashboard})
	handler = mcp.Route(all, router, mcp.Config{Site: c.Site, Version: c.Version, Dashboard: c.Dashboard}, handler)
	pages := web.Config{Site: c.Site, Address: c.Dashboard, Version: c.Version, Driver: c.Driver}
	handler = web.Route(all, router, pages, handler)
	traced := func(frontEnd http.Handler) http.Handler {
		return edge.Trace(edge.BoundWrites(edge.LimitQuery(frontEnd), cmp.Or(c.StallLimit, edge.StallLimit)))
	}
	previews := preview.Config{
		Site: c.Site, Ports: all.Ports, Peers: peers, Router: router, IsCredential: all.Tokens.IsCredential,
	}
	handler = preview.Route(previews, traced(handler))
	return e2b.Route(all, router, e2b.Config{Site: c.Site, Wrap: traced}, handler)
}

// servers are the HTTP servers of all the listeners.
type servers struct {
	ctx  context.Context
	stop func()
	all  []*http.Server
	// requests counts the handlers that run. Shutdown does not wait for those of WebSockets, which use the services too.
	requests sync.WaitGroup
	failure  atomic.Pointer[error]
}

func (s *servers) counted(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		defer s.requests.Done()
		routes.ServeHTTP(w, r)
	})
}

// serve answers on the listeners in the background, and stops the whole server if one of them fails.
func (s *servers) serve(httpServer *http.Server, listeners ...net.Listener) {
	httpServer.BaseContext = func(net.Listener) context.Context { return s.ctx }
	httpServer.ConnState = LimitUnsent
	httpServer.ReadHeaderTimeout = 30 * time.Second
	httpServer.IdleTimeout = 5 * time.Minute
	s.all = append(s.all, httpServer)
	for _, listener := range listeners {
		go func() {
			if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				s.failure.CompareAndSwap(nil, &err)
			}
			s.stop()
		}()
	}
}

// unsentBytes is roughly how much the kernel takes for a client beyond what is on its way there. Left to itself,
// the kernel takes megabytes for each client that has stalled, and a slow client looks stalled until it has read them.
const unsentBytes = 32 << 10

// LimitUnsent applies unsentBytes to a new connection. It leaves the window alone, so a distant client is no slower.
func LimitUnsent(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, isTCP := conn.(*net.TCPConn)
	if state != http.StateNew || !isTCP {
		return
	}
	// A connection works without the option too.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytes)
		})
	}
}

// shutDown returns why a listener failed, if one did.
func (s *servers) shutDown() error {
	s.stop()
	draining, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	var closing sync.WaitGroup
	for _, httpServer := range s.all {
		closing.Go(func() { _ = httpServer.Shutdown(draining) }) // it fails only when the time is up
	}
	go func() {
		closing.Wait()
		s.requests.Wait()
		cancel()
	}()
	<-draining.Done()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// publicHTTP2 is for browsers. They use one connection for all previews, so an app that reads slowly
// must not fill that connection's window.
var publicHTTP2 = &http.HTTP2Config{
	MaxReceiveBufferPerStream:     core.MiB,
	MaxReceiveBufferPerConnection: 16 * core.MiB,
	// No stream can be ended by itself while its whole connection is stalled.
	WriteByteTimeout: edge.LongStallLimit,
}

// serveLink answers the other nodes.
func (d *daemon) serveLink(s *servers, handler http.Handler) {
	arrivals := &http.Server{Handler: link.Arrivals(handler, d.node.Perform), HTTP2: link.HTTP2(), ErrorLog: forward.Quiet}
	s.serve(arrivals, d.member.joined.Link.Listener(d.member.listener))
}
