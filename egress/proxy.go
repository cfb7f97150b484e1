package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"emberbox/egress/rules"
	"emberbox/internal/webproxy"
)

// Proxy returns the operator's proxy, or nil. What is dialled through it directly passes no guard.
func (e *Egress) Proxy() *webproxy.Proxy { return e.proxy }

// localSuffixes end the names that are never public.
var localSuffixes = []string{".localhost", ".localdomain", ".local", ".internal", ".home.arpa"}

// isLocalName reports whether a name could only lead into the network of whoever resolves it.
func isLocalName(name string) bool {
	endsName := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return !strings.Contains(name, ".") || slices.ContainsFunc(localSuffixes, endsName)
}

// followName is follow for a name that the proxy serves. A proxy filters by name, and may be the only one who can
// resolve it, so it is given the name wherever the rules would allow any address. The guard can then judge only what the
// server's own lookup says.
func (e *Egress) followName(ctx context.Context, set *rules.Set, r route, port uint16) link {
	addrs, ipv6 := e.resolver.bothFamilies(ctx, r.name)
	hasClosedIPv6 := slices.ContainsFunc(ipv6, e.guard.closesIPv6)
	isException := func(addr netip.Addr) bool { return !e.proxy.Serves(addr.String(), port) }
	l := link{route: r, rule: r.byName}
	if !l.rule.Allowed {
		l.rule = set.Address(netip.Addr{})
	}
	wanted := net.JoinHostPort(r.name, strconv.Itoa(int(port)))
	switch {
	// Given an IPv4 address, the proxy cannot choose a closed IPv6 one.
	case slices.ContainsFunc(addrs, isException), len(addrs) > 0 && (!l.rule.Allowed || hasClosedIPv6):
		return e.followAddresses(ctx, set, r, addrs, port)
	case hasClosedIPv6, slices.ContainsFunc(addrs, e.guard.closes), len(addrs) == 0 && isLocalName(r.name):
		l.failure = blocked(set, rules.Decision{Kind: internalIP}, wanted, r.name)
	case !l.rule.Allowed:
		l.failure = blocked(set, l.rule, wanted, r.name)
		l.failure.hint = "only the server's proxy can resolve this name, so no rule for an address can allow it"
	default:
		l.dialled = netip.AddrPortFrom(netip.Addr{}, port)
		l.target = wanted
		e.open(ctx, &l)
	}
	return l
}

// forwardedByProxy reports whether a link's socket leads to the proxy itself, and not through it.
// Plain HTTP goes that way, since proxies commonly allow tunnels only to port 443.
func (l link) forwardedByProxy() bool { return l.plainHTTP && l.target != "" }

// forwarder carries a connection's plain HTTP through the proxy.
type forwarder struct {
	proxy *webproxy.Proxy
	// target is the host and port that the rules have allowed.
	target            string
	forwards, tunnels *http.Transport
}

func (c *connection) newForwarder() *forwarder {
	f := &forwarder{proxy: c.proxy, target: c.link.target, forwards: c.newTransport(), tunnels: c.newTransport()}
	f.forwards.Proxy = func(*http.Request) (*url.URL, error) { return c.proxy.For(f.target), nil }
	tunnel := c.link
	tunnel.plainHTTP = false
	f.tunnels.DialContext = func(context.Context, string, string) (net.Conn, error) { return c.redial(tunnel) }
	return f
}

// RoundTrip has the proxy forward a request only if that cannot lead it astray. A proxy goes where Host says,
// answers TRACE by quoting the request with its password, and carries no upgrade.
func (f *forwarder) RoundTrip(r *http.Request) (*http.Response, error) {
	host := strings.ToLower(r.Host)
	namesTarget := (host == f.target || host+":80" == f.target) && strings.HasPrefix(r.URL.RequestURI(), "/")
	if !namesTarget || strings.EqualFold(r.Method, http.MethodTrace) || r.Header.Get("Upgrade") != "" {
		return f.tunnels.RoundTrip(r)
	}
	response, err := f.forwards.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if err := f.proxy.Screen(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (f *forwarder) CloseIdleConnections() {
	f.forwards.CloseIdleConnections()
	f.tunnels.CloseIdleConnections()
}
