package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/fleet/link"
	"emberbox/internal/forward"
	"emberbox/preview"
	"emberbox/server"
	"emberbox/server/api"
	"emberbox/server/mcp"
	"emberbox/web"
	"emberbox/web/view"
)

// drainLimit is how long a stopping server waits for requests. The next start finishes or undoes the rest.
const drainLimit = 30 * time.Second

// routes returns the handler of every request.
func (d daemon) routes(dashboard string) http.Handler {
	driver, site := d.install.Host.Driver.Name(), d.front.site
	routes := server.New(d.service, d.accounts, server.Config{
		Health: api.Health{Status: "ok", Version: d.Version, Driver: driver}, Site: site, CA: d.ca, Dashboard: dashboard,
	})
	routes = mcp.Route(mcp.Config{Service: d.service, Accounts: d.accounts, Site: site, Version: d.Version, Dashboard: dashboard}, routes)
	routes = web.Route(web.Config{Service: d.service, Accounts: d.accounts, Site: site, Address: dashboard, Version: d.Version, Driver: driver}, routes)
	return preview.Route(site, d.service, server.Trace(routes))
}

// servers are those of every listener.
type servers struct {
	ctx  context.Context
	stop func()
	all  []*http.Server
	// Shutdown does not wait for WebSockets, whose handlers use the service too.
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

// serve calls stop if a listener fails.
func (s *servers) serve(httpServer *http.Server, listeners ...net.Listener) {
	httpServer.BaseContext = func(net.Listener) context.Context { return s.ctx }
	httpServer.ReadHeaderTimeout, httpServer.IdleTimeout = 30*time.Second, 5*time.Minute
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
	return *cmp.Or(s.failure.Load(), new(error))
}

// publicHTTP2 is for browsers, which use one connection for all previews, so one that reads slowly must not fill its window.
var publicHTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: core.MiB, MaxReceiveBufferPerConnection: 16 * core.MiB}

// serveLink answers the other nodes, and returns the handler for everybody else.
func (d daemon) serveLink(s *servers, routes http.Handler) http.Handler {
	end := d.node.member.Link
	end.Replayed = func(r *http.Request) int {
		if strings.HasPrefix(r.URL.Path, "/mcp") {
			return mcp.MaxBody
		}
		return server.MaxControlBody
	}
	end.Refuse = func(w http.ResponseWriter, r *http.Request, err error) {
		if strings.HasPrefix(r.URL.Path, view.Root) {
			http.Error(w, view.Sentence(err.Error()), http.StatusConflict)
		} else if !d.front.site.Refuse(w, r) {
			w.Header().Set("Access-Control-Allow-Origin", "*") // for the data plane; it says nothing of anybody
			server.WriteError(w, r, err)
		}
	}
	s.serve(&http.Server{Handler: end.Arrivals(routes, d.service.Perform), HTTP2: link.HTTP2(), ErrorLog: forward.Quiet}, end.Listener(d.node.listener))
	return end.Forwarding(routes)
}
