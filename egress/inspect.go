package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/egress/rules"
	"emberbox/internal/forward"
	"emberbox/internal/oneconn"
)

const (
	idleLimit = 10 * time.Minute
	// A connection that was dialled ahead may since have been dropped for saying nothing.
	staleLink = 5 * time.Second
	// upstreamWindow is the most that an HTTP/2 download gets in one round trip,
	// and the most that is held for a guest that does not read it.
	upstreamWindow = 1 << 20
)

var httpProtocols = []string{"h2", "http/1.1", "http/1.0"}

// inspect answers the guest's requests as host: with the upstream's answers, or with the reason that there is no link.
func (c *connection) inspect(host string) {
	ended := make(chan struct{})
	var guest net.Conn = &tappedConn{
		Conn: c.guest, source: io.MultiReader(bytes.NewReader(c.greeting.read), c.guest),
		sent: &c.sent, received: &c.received, closed: sync.OnceFunc(func() { close(ended) }),
	}
	if c.greeting.protocol == rules.TLS {
		guest = tls.Server(guest, &tls.Config{
			NextProtos: httpProtocols, SessionTicketsDisabled: true,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.leaves.of(host) },
		})
	}
	seen := &progress{began: time.Now()}
	transport := c.newCarrier()
	defer transport.CloseIdleConnections()
	// Handlers outlive a closed connection by a moment, and have rows to log. Each holds this lock
	// for reading, so taking it for writing waits for them and keeps later ones from starting.
	var handling sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen.requested.Store(true)
			if handling.TryRLock() {
				defer handling.RUnlock()
				c.serveRequest(w, r, transport)
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateActive {
				seen.spoke.Store(true)
			}
		},
		// The upstream answers OPTIONS *, like any other request.
		DisableGeneralOptionsHandler: true,

		BaseContext:       func(net.Listener) context.Context { return c.ctx },
		ReadHeaderTimeout: lastPatience,
		IdleTimeout:       idleLimit,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          forward.Quiet,
		// The guest is near, so small windows cost no speed. The connection's window
		// holds those of all its streams, or stalled streams would stop the rest.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          100,
			MaxReceiveBufferPerConnection: 100 << 18,
			MaxReceiveBufferPerStream:     1 << 18,
			MaxReadFrameSize:              16 << 10,
		},
	}
	_ = server.Serve(oneconn.Listener(guest)) // it returns once it has taken the one connection
	select {
	case <-ended:
		if secured, ok := guest.(*tls.Conn); ok && c.link.failure == nil && c.ctx.Err() == nil {
			c.explainUnused(secured.ConnectionState(), seen)
		}
	case <-c.ctx.Done():
	}
	c.cancel()
	handling.Lock()
}

// carrier takes a connection's requests upstream.
type carrier interface {
	http.RoundTripper
	CloseIdleConnections()
}

func (c *connection) newCarrier() carrier {
	if c.link.forwardedByProxy() {
		return c.newForwarder()
	}
	return c.newTransport()
}

// newTransport returns a transport that only ever reaches the address that was vetted,
// and verifies the upstream by the name that led there.
func (c *connection) newTransport() *http.Transport {
	var taken atomic.Bool
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			isFirst := !taken.Swap(true)
			if isFirst && time.Since(c.link.made) < staleLink {
				return c.link.socket, nil
			}
			return c.redial(c.link)
		},
		TLSClientConfig: &tls.Config{
			RootCAs: c.roots, ServerName: c.link.name,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				c.certificateWanted.Store(true)
				return &tls.Certificate{}, nil
			},
		},
		// The guest's own version of HTTP goes upstream. HTTP/1.1 is the cheaper to carry, and has no window but TCP's.
		ForceAttemptHTTP2:      c.greeting.offersH2,
		DisableCompression:     true,
		TLSHandshakeTimeout:    3 * dialLimit,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 4 * maxHeaderBytes,
		// A guest's HTTP/2 streams each need a connection to an upstream that has only HTTP/1.1.
		MaxIdleConnsPerHost: 16,

		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: upstreamWindow, MaxReadFrameSize: 16 << 10},
	}
}

// redial makes another connection to the vetted address. These have a limit of their own,
// because they outlive the requests that were given up.
func (c *connection) redial(l link) (net.Conn, error) {
	if !c.redials.TryAcquire(1) {
		return nil, &tooManyRequests.Refusal
	}
	socket, err := c.reach(c.ctx, l)
	if err != nil {
		c.redials.Release(1)
		return nil, err
	}
	ctx, cancel := context.WithCancel(c.ctx)
	context.AfterFunc(ctx, func() {
		socket.Close()
		c.redials.Release(1)
	})
	return closedBy{socket, cancel}, nil
}

// tappedConn gives back the greeting that was read from it, and counts its bytes.
type tappedConn struct {
	net.Conn
	source         io.Reader
	sent, received *atomic.Int64
	closed         func()
}

func (t *tappedConn) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.sent.Add(int64(n))
	return n, err
}

func (t *tappedConn) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.received.Add(int64(n))
	return n, err
}

func (t *tappedConn) Close() error {
	defer t.closed()
	return t.Conn.Close()
}

// closedBy is a connection that ending a context closes.
type closedBy struct {
	net.Conn
	cancel context.CancelFunc
}

func (c closedBy) Close() error {
	c.cancel()
	return nil
}
