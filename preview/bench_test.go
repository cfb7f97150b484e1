package preview_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"emberbox/core"
	"emberbox/preview"
	"emberbox/testenv"
)

// onHost has one public port, which is a server on the host.
type onHost struct {
	address string
}

func (onHost) Find(id string, number int) (core.Port, context.Context, bool) {
	return core.Port{SandboxID: id, Number: number, Access: core.PublicAccess}, context.Background(), true
}
func (onHost) Admits(core.Port, string) context.Context         { return nil }
func (onHost) HasSecret(core.Port, string) bool                 { return false }
func (onHost) IsRunning(string) bool                            { return true }
func (onHost) Count(string) (func(), error)                     { return func() {}, nil }
func (onHost) Visit(context.Context, core.Port) (func(), error) { return func() {}, nil }
func (o onHost) DialPort(ctx context.Context, _ string, _ int) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", o.address)
}

// BenchmarkHandler compares the proxies alone, with no slow guest behind them to hide their cost.
func BenchmarkHandler(b *testing.B) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%01000d", 0) }))
	defer backend.Close()
	serve := func(handler http.Handler) testenv.Target {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Host = "3000-id.sandbox.test"
			handler.ServeHTTP(w, r)
		}))
		server.EnableHTTP2 = true
		server.StartTLS()
		b.Cleanup(server.Close)
		return testenv.Target{Client: server.Client(), URL: server.URL}
	}
	address := backend.Listener.Addr().String()
	bare := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	bare.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	previews := preview.Route(preview.Config{
		Site:         preview.Site{Domain: "sandbox.test"},
		Ports:        onHost{address: address},
		IsCredential: func(string) bool { return false },
	}, nil)
	testenv.CompareProxies(b, serve(bare), serve(previews))
}
