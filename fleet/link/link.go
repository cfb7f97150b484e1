// Package link carries requests and calls between the nodes of a fleet.
//
// A request is sent whole to the next node, which checks its credentials again. Its Trip goes with it, and says how
// far it has come and which nodes could not be reached. A request that may have arrived is never sent twice, unless
// it only reads. Where a request should go is not decided here.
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
	"strings"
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
	// tripHeader has a Trip as JSON, and callHeader marks a call. They are read only on the link.
	tripHeader = "Emberbox-Trip"
	callHeader = "Emberbox-Errand"
)

// ErrNotSent is in the chain of a failure after which the other node has surely done nothing.
var ErrNotSent = errors.New("the node cannot be reached")

var errCutShort = core.Errorf(core.Interrupted, "the link between two nodes broke during the call, "+
	"which may or may not have taken effect; check the result before you retry")

// dialError is a failure to connect. No request can cause one, so it does say something of the node.
type dialError struct{ error }

// Link is one node's end.
type Link struct {
	certificate tls.Certificate
	roots       *x509.CertPool
	transports  sync.Map // by peer
}

type peer struct {
	id string
	// alone is set for requests that each have a connection of their own.
	alone bool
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
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.PEM())
	return &Link{certificate: tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, roots: roots}, nil
}

// hostOf is the name in a node's certificate. It keeps a node that has taken over another's address from passing for it.
func hostOf(node string) string { return node + ".node.invalid" }

// Listener lets in only nodes.
func (l *Link) Listener(plain net.Listener) net.Listener {
	return tls.NewListener(plain, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{l.certificate},
		NextProtos:   []string{"h2", "http/1.1"},
		// The usual check would want a certificate for clients, and a node has only the one.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: l.roots})
			return err
		},
	})
}

// HTTP2 returns the settings of both ends. No stream that stalls can fill its connection's window.
func HTTP2() *http.HTTP2Config {
	const streams = 32
	return &http.HTTP2Config{
		MaxConcurrentStreams:          streams,
		MaxReceiveBufferPerStream:     core.MiB,
		MaxReceiveBufferPerConnection: (streams + 1) * core.MiB,
		SendPingTimeout:               pingAfter,
		PingTimeout:                   pingAfter,
	}
}

func (l *Link) transport(to peer) *http.Transport {
	if known, ok := l.transports.Load(to); ok {
		return known.(*http.Transport)
	}
	// HTTP/2 has pings, which find a cut link, but no upgrades.
	protocol := "h2"
	if to.alone {
		protocol = "http/1.1"
	}
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: pingAfter, Interval: time.Second}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: dialLimit, KeepAliveConfig: keepAlive},
		Config: &tls.Config{
			MinVersion:   tls.VersionTLS13,
			ServerName:   hostOf(to.id),
			RootCAs:      l.roots,
			Certificates: []tls.Certificate{l.certificate},
			NextProtos:   []string{protocol},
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
		IdleConnTimeout:       time.Minute,
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true,
		DisableKeepAlives:     to.alone,
		HTTP2:                 HTTP2(),
		Protocols:             new(http.Protocols),
	}
	t.Protocols.SetHTTP1(to.alone)
	t.Protocols.SetHTTP2(!to.alone)
	known, _ := l.transports.LoadOrStore(to, t)
	return known.(*http.Transport)
}

func (l *Link) send(out *http.Request, to core.Node, next Trip) (*http.Response, error) {
	text, _ := json.Marshal(next) // it has nothing that can fail
	out.Header.Set(tripHeader, string(text))
	out.URL.Scheme = "https"
	out.URL.Host = to.Address

	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaderField: func(string, []string) { sent.Store(true) }}
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), trace))
	response, err := l.transport(peer{id: to.ID, alone: goesAlone(out)}).RoundTrip(out)
	_, unconnected := errors.AsType[dialError](err)
	if unconnected && !sent.Load() && out.Context().Err() == nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return response, err
}

// goesAlone reports whether a request has a connection of its own. An upgrade needs one. A follower is given one,
// because on a shared connection this node would take in a megabyte for each whose client has stalled.
func goesAlone(r *http.Request) bool {
	wantsEvents := strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	follows := wantsEvents || strings.EqualFold(r.URL.Query().Get("follow"), "true")
	return r.Header.Get("Upgrade") != "" || r.Method == http.MethodGet && follows
}

// Arrivals serves the Listener. Each request goes to requests, looking as it did to the first node,
// and each call goes to perform.
func Arrivals(requests http.Handler, perform Performer) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trip := new(Trip)
		if err := json.Unmarshal([]byte(r.Header.Get(tripHeader)), trip); err != nil {
			http.Error(w, "this port is for other nodes", http.StatusBadRequest)
			return
		}
		if r.Header.Get(callHeader) != "" {
			serveCall(w, r, trip, perform)
			return
		}
		r = withTrip(r, trip)
		r.Header.Del(tripHeader)
		r.RemoteAddr = trip.RemoteAddr
		if !trip.Secure {
			r.TLS = nil
		}
		requests.ServeHTTP(w, r)
	})
}
