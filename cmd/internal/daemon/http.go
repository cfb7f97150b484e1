package daemon

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/preview"
	"emberbox/server"
	"emberbox/server/api"
	"emberbox/server/mcp"
	"emberbox/web"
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

// serveHTTP serves on every listener, and calls stop if one fails. The function that it returns is for when ctx is done.
func (d daemon) serveHTTP(ctx context.Context, routes http.Handler, stop func()) (shutDown func() error) {
	// Shutdown does not wait for WebSockets, whose handlers use the service too.
	var requests sync.WaitGroup
	counted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		defer requests.Done()
		routes.ServeHTTP(w, r)
	})
	public := &http.Server{
		Handler:           counted,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		// A browser uses one connection for all previews, so one that reads slowly must not fill its window.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: core.MiB, MaxReceiveBufferPerConnection: 16 * core.MiB},
	}
	servers := map[net.Listener]*http.Server{}
	for _, listener := range d.front.listeners() {
		servers[listener] = public
	}
	if d.node != nil {
		linkServer, listener := d.node.linkServer(ctx, counted, d.service.Perform)
		servers[listener], public.Handler = linkServer, d.node.member.Link.Forwarding(counted)
	}
	failed := make(chan error, len(servers))
	for listener, s := range servers {
		go func() {
			failed <- s.Serve(listener)
			stop()
		}()
	}
	return func() error {
		draining, cancel := context.WithTimeout(context.Background(), drainLimit)
		defer cancel()
		var closing sync.WaitGroup
		for _, s := range servers {
			closing.Go(func() { _ = s.Shutdown(draining) }) // it fails only when the time is up
		}
		go func() {
			closing.Wait()
			requests.Wait()
			cancel()
		}()
		<-draining.Done()
		if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}
