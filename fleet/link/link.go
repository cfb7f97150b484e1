// Package link carries requests and errands between the nodes of a fleet.
//
// A request is first served where it arrives. If the service answers it with a Detour, it is sent whole to
// that node, which checks its credentials again. If that node cannot be reached, it is served here once more, with a Route
// that says so. A request that may have arrived is never sent twice, unless it only reads.
//
// Both ends of a connection show a certificate from an authority whose key is in the vault. So only who has the
// database and the master key is a node, and nodes believe each other.
package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/internal/authority"
	"emberbox/secrets/vault"
)

const (
	dialLimit = 3 * time.Second
	// A connection that is silent for this long is pinged, and given up after as long again.
	pingAfter = 5 * time.Second
	// The certificate's key is made at each start, and is never on a disk.
	certificateLifetime = 10 * 365 * 24 * time.Hour
	// tripHeader has a trip as JSON, and errandHeader marks an errand. They are read only on the link.
	tripHeader, errandHeader = "Emberbox-Trip", "Emberbox-Errand"
)

// errNotSent is in the chain of a failure after which the other node has surely done nothing.
var errNotSent = errors.New("the node cannot be reached")

var errCutShort = core.Errorf(core.Interrupted, "the link between two nodes broke during the call, which may or may not have taken effect; look before you repeat it")

// dialError is a failure to connect. No request can cause one, so it does say something of the node.
type dialError struct{ error }

// Link is one node's end.
type Link struct {
	// Replayed is how much of a request's body may be read before a Detour, and Refuse answers one with an error.
	// Both must be set before any is served.
	Replayed func(*http.Request) int
	Refuse   func(http.ResponseWriter, *http.Request, error)

	self        string
	certificate tls.Certificate
	roots       *x509.CertPool
	transports  sync.Map // by peer
}

type peer struct {
	id       string
	upgrades bool
}

// New returns a node's end.
func New(ctx context.Context, v *vault.Vault, node string) (*Link, error) {
	ca, err := authority.Load(ctx, v, "link-ca", "Emberbox link")
	if err != nil {
		return nil, err
	}
	key, err := authority.NewKey()
	if err != nil {
		return nil, err
	}
	leaf, err := ca.Sign(key.Public(), certificateLifetime, hostOf(node))
	l := &Link{self: node, certificate: tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, roots: x509.NewCertPool()}
	l.roots.AppendCertsFromPEM(ca.PEM())
	return l, err
}

// hostOf is the name in a node's certificate, so that another that has come by its address is not taken for it.
func hostOf(node string) string { return node + ".node.invalid" }

// Listener lets in only nodes.
func (l *Link) Listener(plain net.Listener) net.Listener {
	return tls.NewListener(plain, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{l.certificate}, NextProtos: []string{"h2", "http/1.1"},
		// The usual check would want a certificate for clients, and a node has only the one.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: l.roots})
			return err
		},
	})
}

// HTTP2 is for both ends. No stream that stalls can fill its connection's window.
func HTTP2() *http.HTTP2Config {
	const streams = 32
	return &http.HTTP2Config{
		MaxConcurrentStreams: streams, MaxReceiveBufferPerStream: core.MiB, MaxReceiveBufferPerConnection: (streams + 1) * core.MiB,
		SendPingTimeout: pingAfter, PingTimeout: pingAfter,
	}
}

func (l *Link) transport(to peer) *http.Transport {
	if known, ok := l.transports.Load(to); ok {
		return known.(*http.Transport)
	}
	// HTTP/2 has pings, which find a cut link, but no upgrades.
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: dialLimit, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: pingAfter, Interval: time.Second}},
		Config: &tls.Config{
			MinVersion: tls.VersionTLS13, ServerName: hostOf(to.id), RootCAs: l.roots, Certificates: []tls.Certificate{l.certificate},
			NextProtos: []string{map[bool]string{true: "http/1.1", false: "h2"}[to.upgrades]},
		},
	}
	t := &http.Transport{
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, dialError{err}
			}
			return conn, nil
		},
		IdleConnTimeout: time.Minute, DisableCompression: true, ExpectContinueTimeout: time.Second, HTTP2: HTTP2(), DisableKeepAlives: to.upgrades, Protocols: new(http.Protocols),
	}
	t.Protocols.SetHTTP1(to.upgrades)
	t.Protocols.SetHTTP2(!to.upgrades)
	known, _ := l.transports.LoadOrStore(to, t)
	return known.(*http.Transport)
}

func (l *Link) send(out *http.Request, to core.Node, t trip) (*http.Response, error) {
	var sent atomic.Bool
	text, _ := json.Marshal(t) // it has nothing that can fail
	out.Header.Set(tripHeader, string(text))
	out.URL.Scheme, out.URL.Host = "https", to.Address
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { sent.Store(true) }}))
	response, err := l.transport(peer{to.ID, out.Header.Get("Upgrade") != ""}).RoundTrip(out)
	if _, unconnected := errors.AsType[dialError](err); unconnected && !sent.Load() && out.Context().Err() == nil {
		err = fmt.Errorf("%w: %w", errNotSent, err)
	}
	return response, err
}

// Arrivals serves the Listener: requests as Forwarding would, and errands with perform.
func (l *Link) Arrivals(requests http.Handler, perform Performer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var t trip
		if err := json.Unmarshal([]byte(r.Header.Get(tripHeader)), &t); err != nil {
			http.Error(w, "this port is for other nodes", http.StatusBadRequest)
			return
		}
		if r.Header.Get(errandHeader) != "" {
			l.serveErrand(w, r, t, perform)
			return
		}
		r = r.WithContext(r.Context())
		r.Header.Del(tripHeader)
		if r.RemoteAddr = t.RemoteAddr; !t.Secure {
			r.TLS = nil
		}
		l.serve(w, r, t, requests)
	})
}
