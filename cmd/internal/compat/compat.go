// Package compat brings the traffic of Superserve's and E2B's own clients to an Emberbox server.
//
// Superserve's send commands, files and tokens to the vendor's hosts whatever base URL they get, and E2B's
// need wildcard DNS and a trusted certificate, which a local server lacks. So a relay on loopback
// answers for both vendors' hosts, under an authority of its own, and a program is led to it by
// its environment: the proxy variables, and for Node, Bun and Python a preloaded script. The relay
// sends such requests to the server and nowhere else, and passes other connections on unopened.
//
// A program may lose that environment, and must then fail closed. The base URL is a name that
// exists only in the relay, so a client that misses the relay gets no sandbox to send commands to.
// Nor does one that comes without its script. The key and tokens that a client holds are stand-ins,
// which only the relay knows. E2B's clients take a sandbox's domain from the server's answer, and that
// too is a name that exists only in the relay.
//
// Superserve's ports are public unless a program asks for private ones. Here they stay private,
// and the relay adds a token to the program's own requests.
package compat

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"emberbox/cmd/internal/client"
	"emberbox/internal/authority"
	"emberbox/internal/forward"
	"emberbox/internal/hostname"
)

const (
	vendorDomain = "superserve.ai"
	// controlHost is under a top-level domain that no resolver answers for.
	controlHost         = "emberbox.invalid"
	certificateLifetime = 24 * time.Hour
)

// domains are the names that the relay answers for, with all names under them.
var domains = append([]string{vendorDomain, controlHost}, e2bDomains...)

func isRelayed(host string) bool { return isUnder(host, domains) }

func isUnder(host string, domains []string) bool {
	host = "." + hostname.Clean(host)
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

// relay serves one program.
type relay struct {
	server   client.Client
	standIns standIns
	// openSandboxes has the access token, by id, of each sandbox that is held by a client that cannot publish ports.
	openSandboxes sync.Map
	wishes        wishes
	e2b           *e2bRelay
	// tunnels has the local address of each connection that the proxy has open to secure.
	tunnels sync.Map

	ca, badge []byte
	// secure answers as the vendors' hosts, and proxy leads there.
	secure *net.TCPAddr
	proxy  *url.URL
	dir    string
}

// serveRelayed answers for every relayed name.
func (rl *relay) serveRelayed(w http.ResponseWriter, r *http.Request) {
	if isUnder(hostOf(r), e2bDomains) {
		rl.e2b.serve(w, r, rl.isProgram(r))
		return
	}
	rl.serveSuperserve(w, r)
}

func hostOf(r *http.Request) string { return hostname.Clean((&url.URL{Host: r.Host}).Hostname()) }

// start serves until the process ends. The caller must remove dir.
func start(ctx context.Context, server client.Client, serverDomain string) (*relay, error) {
	ca, err := authority.New("Emberbox compat", domains...)
	if err != nil {
		return nil, err
	}
	key, err := authority.NewKey()
	if err != nil {
		return nil, err
	}
	secure, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	proxy, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	badge, err := newBadge(ca)
	if err != nil {
		return nil, err
	}
	rl := &relay{
		server: server, ca: ca.PEM(), badge: badge, secure: secure.Addr().(*net.TCPAddr),
		// The password keeps this machine's other users from the user's own proxy.
		proxy: &url.URL{Scheme: "http", User: url.UserPassword("emberbox", rand.Text()), Host: proxy.Addr().String()},
	}
	// With the port in the name, a client that takes only the address from its resolver still finds the relay.
	givenDomain := net.JoinHostPort(e2bHost, strconv.Itoa(rl.secure.Port))
	rl.e2b = &e2bRelay{server: server, standIns: &rl.standIns, serverDomain: serverDomain, givenDomain: givenDomain}
	certify := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		der, err := ca.Sign(key.Public(), certificateLifetime, hello.ServerName)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}
	secure = tls.NewListener(secure, &tls.Config{ClientAuth: tls.RequestClientCert, GetCertificate: certify})
	serve := func(listener net.Listener, handler http.HandlerFunc) {
		_ = (&http.Server{Handler: handler, ErrorLog: forward.Quiet}).Serve(listener)
	}
	go serve(secure, rl.serveRelayed)
	go serve(proxy, rl.serveProxy)
	parent := os.TempDir()
	// BUN_OPTIONS and PYTHONPATH have no way to quote a path, and the program may change its directory.
	if strings.ContainsAny(parent, ": \t\n\"'\\") || !strings.HasPrefix(parent, "/") {
		parent = "/tmp"
	}
	rl.dir, err = os.MkdirTemp(parent, "emberbox-compat-")
	return rl, err
}
