package egress

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/authority"
	"emberbox/internal/relay"
	"emberbox/internal/webproxy"
	"emberbox/secrets"
)

var proxyCredentials = base64.StdEncoding.EncodeToString([]byte("me:the-password"))

// proxiedRig is a rig behind a proxy that joins every tunnel to the upstream, and answers plain requests itself.
// Nothing is dialled directly: that is noted, and fails.
type proxiedRig struct {
	*rig
	mu    sync.Mutex
	asked []string
}

func newProxiedRig(t *testing.T, except ...string) *proxiedRig {
	p := &proxiedRig{}
	proxy := httptest.NewServer(p)
	t.Cleanup(proxy.Close)
	sayKey := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+realKey)
	}
	p.rig = newIdleRig(t, sayKey, func(o *Options) {
		o.AllowPrivate = nil
		o.Proxy = webproxy.Options{URL: "me:the-password@" + proxy.Listener.Addr().String(), Except: except}
	})
	p.Egress.dial = func(_ context.Context, to netip.AddrPort) (*net.TCPConn, error) {
		p.note("direct " + to.String())
		return nil, errors.ErrUnsupported
	}
	p.names.Point("203.0.113.7", "good.test", "corp.test")
	p.names.Point("198.51.100.7", "near.test")
	p.names.Point(loopback.String(), "private.test")
	return p
}

func (p *proxiedRig) note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = append(p.asked, text)
}

// takeAsked returns what has been asked for since it was last called.
func (p *proxiedRig) takeAsked() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { p.asked = nil }()
	return strings.Join(p.asked, ", ")
}

func (p *proxiedRig) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.note(r.Method + " " + r.RequestURI)
	switch credentials := r.Header.Get("Proxy-Authorization"); {
	case credentials != "Basic "+proxyCredentials:
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect && strings.HasSuffix(r.Host, ":443"):
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		server, dialErr := dialTCP(r.Context(), p.upstream)
		must(p.t, hijackErr, dialErr)
		defer client.Close()
		defer server.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay.Join(client.(*net.TCPConn), server)
	case r.Method == http.MethodConnect:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/denied":
		http.Error(w, "mailto:admin?body="+url.QueryEscape(credentials), http.StatusForbidden)
	case r.URL.Path == "/missing":
		http.Error(w, "the site's own page", http.StatusNotFound)
	}
}

// redirected is an outlet whose connections were all meant for one address.
type redirected struct {
	Outlet
	to netip.AddrPort
}

func (o redirected) Accept() (*net.TCPConn, netip.AddrPort, error) {
	conn, _, err := o.Outlet.Accept()
	return conn, o.to, err
}

// startFor starts the gateway for a guest that looks good.test up, and then connects to a port of it.
func (p *proxiedRig) startFor(port uint16) {
	const name = "good.test"
	addrs := addressesIn(p.answer(new(dns.Msg).SetQuestion(name+".", dns.TypeA)))
	if len(addrs) != 1 || !synthetic.Contains(addrs[0]) {
		p.t.Fatalf("%s has the addresses %v", name, addrs)
	}
	p.outlet = redirected{p.outlet, netip.AddrPortFrom(addrs[0], port)}
	p.url = "https://" + name
	p.Start()
}

func TestWhatAProxyIsAskedFor(t *testing.T) {
	p := newProxiedRig(t, "corp.test", "198.51.100.0/24")
	open, named := core.Network{}, core.Network{AllowOut: []string{"*.test"}}
	addressed := core.Network{AllowOut: []string{"203.0.113.0/24"}}
	denying := core.Network{DenyOut: []string{"192.0.2.0/24"}}
	for _, row := range []struct {
		network              core.Network
		name, asked, refusal string
	}{
		{open, "good.test", "CONNECT good.test:443", ""},
		{open, "unknown.test", "CONNECT unknown.test:443", ""},
		{named, "unknown.test", "CONNECT unknown.test:443", ""},
		{named, "unknown.example", "", rules.ImplicitDeny},
		// The proxy could resolve a name to another address than the one that a rule has judged.
		{addressed, "good.test", "CONNECT 203.0.113.7:443", ""},
		{denying, "good.test", "CONNECT 203.0.113.7:443", ""},
		{addressed, "unknown.test", "", rules.ImplicitDeny},
		{denying, "unknown.test", "", rules.ByCIDR},
		{named, "private.test", "", internalIP},
		{open, "wiki", "", internalIP},
		{open, "wiki.internal", "", internalIP},
		{open, "corp.test", "direct 203.0.113.7:443", ""},
		{open, "near.test", "direct 198.51.100.7:443", ""},
	} {
		set, err := rules.Parse(row.network)
		must(t, err)
		byName, _ := set.Connection(rules.Endpoint{Host: row.name, Port: 443, Protocol: rules.TLS})
		l := p.follow(t.Context(), set, route{name: row.name, byName: byName}, 443)
		refusal := ""
		if l.failure != nil {
			refusal = l.failure.rule.Kind
		} else {
			l.socket.Close()
		}
		if asked := p.takeAsked(); asked != row.asked || refusal != row.refusal {
			t.Errorf("%+v: asked for %q, and refused by %q", row, asked, refusal)
		}
	}
}

// resolveWith gives the rig a DNS server that has these addresses for every name. It fails a question that none of them answers.
func (p *proxiedRig) resolveWith(addresses string) {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(p.t, err)
	p.t.Cleanup(func() { socket.Close() })
	answer := func(w dns.ResponseWriter, question *dns.Msg) {
		asked := question.Question[0]
		reply := new(dns.Msg).SetRcode(question, dns.RcodeServerFailure)
		for address := range strings.FieldsSeq(addresses) {
			if strings.Contains(address, ":") == (asked.Qtype == dns.TypeAAAA) {
				record, err := dns.NewRR(fmt.Sprint(asked.Name, " ", dns.Type(asked.Qtype), " ", address))
				must(p.t, err)
				reply.Rcode = dns.RcodeSuccess
				reply.Answer = append(reply.Answer, record)
			}
		}
		_ = w.WriteMsg(reply)
	}
	go func() { _ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(answer)) }()
	p.resolver.fixed = []netip.AddrPort{socket.LocalAddr().(*net.UDPAddr).AddrPort()}
}

func TestAProxyIsGivenNoNameWithAPrivateIPv6Address(t *testing.T) {
	p := newProxiedRig(t)
	const byName, byAddress, refused = "CONNECT six.test:443", "CONNECT 203.0.113.7:443", ""
	for addresses, want := range map[string]string{
		"::1": refused, "::": refused, "fd00::7": refused, "fe80::7": refused, "2002:7f00:1::": refused,
		"::ffff:127.0.0.1": refused, "64:ff9b::127.0.0.1": refused, "2001:db8::7 ::1": refused, "127.0.0.1 ::1": refused,

		"203.0.113.7 ::1": byAddress,

		"2001:db8::7": byName, "203.0.113.7 2001:db8::7": byName, "203.0.113.7 64:ff9b::203.0.113.7": byName, "": byName,
	} {
		p.resolveWith(addresses)
		l := p.follow(t.Context(), rules.Open, route{name: "six.test"}, 443)
		if l.failure == nil {
			l.socket.Close()
		}
		guarded := l.failure != nil && l.failure.rule.Kind == internalIP
		if asked := p.takeAsked(); asked != want || guarded != (want == refused) {
			t.Errorf("%q: asked for %q, and failed with %v", addresses, asked, l.failure)
		}
	}
}

func TestPlainHTTPNeedsATunnelWhereAnAddressWasJudged(t *testing.T) {
	p := newProxiedRig(t)
	set, err := rules.Parse(core.Network{DenyOut: []string{"192.0.2.0/24"}})
	must(t, err)
	p.Set(set, nil)
	p.startFor(80)
	status, body := p.sendPlain("GET / HTTP/1.1\r\nHost: good.test")
	if asked := p.takeAsked(); asked != "CONNECT 203.0.113.7:80" || !strings.Contains(body, "proxy refused it (403)") {
		t.Errorf("the proxy was asked for %s, and the guest got %d, %s", asked, status, body)
	}
}

func TestTheServersOwnDialsUseTheProxyAndTheGuard(t *testing.T) {
	p := newProxiedRig(t)
	conn, err := p.Dial(t.Context(), "tcp", "Unknown.test:443")
	must(t, err)
	conn.Close()
	for address, want := range map[string]core.Code{
		"private.test:443": core.Forbidden, "localhost:443": core.Forbidden, "[::1]:443": core.Forbidden,
		"0x7f000001:443": core.BadRequest,
	} {
		if _, err := p.Dial(t.Context(), "tcp", address); core.CodeOf(err) != want {
			t.Errorf("%s: got %v, want %s", address, err, want)
		}
	}
	if asked := p.takeAsked(); asked != "CONNECT unknown.test:443" {
		t.Errorf("the proxy was asked for %s", asked)
	}
}

func TestTheBrokerWorksThroughAProxy(t *testing.T) {
	p := newProxiedRig(t)
	p.startFor(443)
	for _, h2 := range []bool{false, true} {
		if status, body := p.do(p.guest(h2), p.request(http.MethodGet, "/", nil)); status != http.StatusOK || body != "true" {
			t.Errorf("got %d, %s", status, body)
		}
	}
	if asked := p.takeAsked(); asked != "CONNECT good.test:443, CONNECT good.test:443" {
		t.Errorf("the proxy was asked for %s", asked)
	}
}

// sendPlain sends requests on one connection, and returns the last answer.
func (r *rig) sendPlain(requests ...string) (status int, body string) {
	conn, err := net.Dial("tcp", r.listener.Addr().String())
	must(r.t, err)
	defer conn.Close()
	answers := bufio.NewReader(conn)
	for _, request := range requests {
		fmt.Fprint(conn, request+"\r\n\r\n")
		response, err := http.ReadResponse(answers, nil)
		must(r.t, err)
		text, err := io.ReadAll(response.Body)
		must(r.t, err, response.Body.Close())
		status, body = response.StatusCode, string(text)
	}
	return status, body
}

func TestPlainHTTPCannotLeadAProxyAstrayOrLearnItsPassword(t *testing.T) {
	p := newProxiedRig(t)
	p.Set(rules.Open, nil)
	p.startFor(80)
	const first = "GET / HTTP/1.1\r\nHost: good.test"
	for _, row := range []struct {
		request, asked string
		status         int
		says           string
	}{
		{"GET /missing HTTP/1.1\r\nHost: good.test", "GET http://good.test/missing", 404, "the site's own page"},
		{"GET /denied HTTP/1.1\r\nHost: good.test", "GET http://good.test/denied", 502, "proxy refused it (403)"},
		{"GET / HTTP/1.1\r\nHost: private.test", "CONNECT good.test:80", 502, "proxy refused it"},
		{"GET http://private.test/ HTTP/1.1\r\nHost: good.test", "CONNECT good.test:80", 502, "proxy refused it"},
		{"GET / HTTP/1.1\r\nHost: good.test:81", "CONNECT good.test:80", 502, "proxy refused it"},
		{"TRACE / HTTP/1.1\r\nHost: good.test", "CONNECT good.test:80", 502, "proxy refused it"},
	} {
		status, body := p.sendPlain(first, row.request)
		if asked := p.takeAsked(); asked != "GET http://good.test/, "+row.asked {
			t.Errorf("%q had the proxy asked for %s", row.request, asked)
		}
		if status != row.status || !strings.Contains(body, row.says) || strings.Contains(body, proxyCredentials[:16]) {
			t.Errorf("%q got %d, %s", row.request, status, body)
		}
	}
}

func endpointKey(t *testing.T, address string) secrets.Key {
	credential := core.Credential{SecretValue: core.SecretValue{Value: realKey}, Endpoint: &core.Endpoint{URL: address}}
	secret, value, err := secrets.Define(core.SecretSpec{Name: "own", Credential: credential})
	must(t, err)
	return secrets.Key{Binding: core.Binding{StandIn: standIn, Secret: secret}, SecretValue: value}
}

const plainWithKey = "GET /v1/models HTTP/1.1\r\nAuthorization: Bearer " + standIn + "\r\nHost: "

func TestAKeyGoesInClearOnlyToItsEndpointOnAnOpenedNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+realKey, " ", realKey)
	}))
	defer server.Close()
	const opened = "198.51.100.7"
	for name, row := range map[string]struct{ address, endpoint, host, want string }{
		"its endpoint":      {opened, "http://good.test", "good.test", "true " + standIn},
		"an address":        {opened, "http://" + opened, opened, "true " + standIn},
		"another port":      {opened, "http://good.test:8000", "good.test", "false"},
		"a TLS endpoint":    {opened, "https://good.test:80", "good.test", "false"},
		"another site":      {opened, "http://" + opened, "other.test", "host_mismatch"},
		"a public endpoint": {"203.0.113.7", "http://good.test", "good.test", "credential_needs_tls"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newIdleRig(t, nil, func(o *Options) { o.AllowPrivate = []string{opened} })
			r.names.Point(row.address, "good.test")
			r.upstream = netip.MustParseAddrPort(row.address + ":80")
			r.Egress.dial = func(ctx context.Context, _ netip.AddrPort) (*net.TCPConn, error) {
				return dialTCP(ctx, server.Listener.Addr().(*net.TCPAddr).AddrPort())
			}
			r.Set(rules.Open, []secrets.Key{endpointKey(t, row.endpoint)})
			r.Start()
			if _, body := r.sendPlain(plainWithKey + row.host); !strings.Contains(body, row.want) {
				t.Errorf("got %s", body)
			}
		})
	}
}

func TestNoKeyGoesInClearThroughAProxy(t *testing.T) {
	p := newProxiedRig(t)
	p.Set(rules.Open, []secrets.Key{endpointKey(t, "http://good.test")})
	p.startFor(80)
	_, body := p.sendPlain(plainWithKey + "good.test")
	if !strings.Contains(body, "credential_needs_tls") || p.takeAsked() != "" {
		t.Errorf("got %s", body)
	}
}

func TestABundleOfManyAuthoritiesIsAccepted(t *testing.T) {
	ca, err := authority.New("One of many")
	must(t, err)
	file := filepath.Join(t.TempDir(), "bundle.crt")
	for kib, fits := range map[int]bool{300: true, 1100: false} {
		must(t, os.WriteFile(file, []byte(strings.Repeat(string(ca.PEM()), kib<<10/len(ca.PEM()))), 0o600))
		if _, err := (Options{CAFile: file}).Check(); (err == nil) != fits {
			t.Errorf("%d KiB: %v", kib, err)
		}
	}
}
