package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"emberbox/egress/rules"
)

const (
	dialLimit       = 10 * time.Second
	maxDialAttempts = 3
)

// route is where a connection may go.
type route struct {
	// name is a name that the far end is known to have, by the server's own lookup, or else its address as text.
	name string
	// addr is the address to dial. Without one, the name is resolved.
	addr netip.Addr
	// byName is the rule that lets the name through, if one does. Otherwise its address must be allowed.
	byName rules.Decision
	// plainHTTP is set if the server has a proxy and the guest speaks plain HTTP, which a proxy takes without a tunnel.
	plainHTTP bool
}

// choose finds the route for a connection to an address. known is the name that the guest was given the address for, if any.
func (e *Egress) choose(p *policy, to netip.AddrPort, known string, g greeting) (route, *failure) {
	addr := to.Addr()
	name := cmp.Or(g.host, known)
	endpoint := g.endpoint(name, to.Port())
	byName, _ := p.rules.Connection(endpoint)
	wanted := net.JoinHostPort(cmp.Or(name, addr.String()), fmt.Sprint(to.Port()))
	if synthetic.Contains(addr) {
		if known != "" && name != known {
			return route{}, mismatch(name, known)
		}
		if decision := e.judgeLookup(p.rules, name); name == "" || !decision.Allowed {
			return route{}, blocked(p.rules, rules.Decision{Kind: rules.ImplicitDeny}, wanted, name)
		}
		return route{name: name, byName: byName}, nil
	}
	byAddress := p.rules.Address(addr)
	brokered := p.brokers(name, to.Port(), g)
	// A key goes only to where its host's name leads, whichever address the guest had in mind.
	if byAddress.Allowed && (brokered || p.brokersInClear(name, to.Port(), g)) && e.judgeLookup(p.rules, name).Allowed {
		return route{name: name, byName: byName}, nil
	}
	// If only the name is allowed, the connection likewise goes to where the name leads.
	if !byAddress.Allowed && byName.Allowed {
		return route{name: name, byName: byName}, nil
	}
	endpoint.Host = addr.String()
	byURL, check := p.rules.Connection(endpoint)
	switch {
	// Where the name may not be looked up, the upstream's certificate must prove it.
	case byAddress.Allowed && (brokered || name == known && name != ""):
		return route{name: name, addr: addr}, nil
	case byAddress.Allowed:
		return route{name: endpoint.Host, addr: addr}, nil
	case byURL.Allowed && (g.host == "" || check == rules.Unread):
		return route{name: endpoint.Host, addr: addr, byName: byURL}, nil
	case e.guard.closes(addr):
		byAddress = rules.Decision{Kind: internalIP}
	}
	return route{}, blocked(p.rules, byAddress, wanted, cmp.Or(name, endpoint.Host))
}

// link is the outcome of following a route.
type link struct {
	route
	socket *net.TCPConn
	// dialled has only a port if the proxy was left to resolve the name.
	dialled netip.AddrPort
	// target is the host and port that the proxy was asked for. It is empty for a direct connection.
	target  string
	rule    rules.Decision
	made    time.Time
	failure *failure
}

// destination is the host and port that a link was to reach. It is empty if nothing was dialled.
func (l link) destination() string {
	if l.target == "" && l.dialled.IsValid() {
		return l.dialled.String()
	}
	return l.target
}

// follow resolves a route's name, if it has no address, and dials.
func (e *Egress) follow(ctx context.Context, set *rules.Set, r route, port uint16) link {
	if r.addr.IsValid() {
		return e.followAddresses(ctx, set, r, []netip.Addr{r.addr}, port)
	}
	if e.proxy.Serves(r.name, port) {
		return e.followName(ctx, set, r, port)
	}
	addrs, err := e.resolver.addresses(ctx, r.name)
	switch {
	case errors.Is(err, errNoAddress):
		return link{route: r, rule: r.byName, failure: unreachable(r.name, "it has no IPv4 address")}
	case err != nil:
		return link{route: r, rule: r.byName, failure: unreachable(r.name, "the server's DNS did not answer for it")}
	}
	return e.followAddresses(ctx, set, r, addrs, port)
}

// followAddresses dials the first of a route's addresses that is allowed and answers.
// It dials the very address that it has vetted: a second lookup could return a private one.
func (e *Egress) followAddresses(ctx context.Context, set *rules.Set, r route, addrs []netip.Addr, port uint16) link {
	l := link{route: r, rule: r.byName}
	attempts := 0
	for _, addr := range addrs {
		rule := r.byName
		if e.guard.closes(addr) {
			rule = rules.Decision{Kind: internalIP}
		} else if !rule.Allowed {
			rule = set.Address(addr)
		}
		if !rule.Allowed {
			if l.failure == nil {
				l.failure = blocked(set, rule, net.JoinHostPort(r.name, fmt.Sprint(port)), r.name)
			}
			continue
		}
		l = link{route: r, rule: rule, dialled: netip.AddrPortFrom(addr, port)}
		if e.proxy.Serves(r.name, port) && e.proxy.Serves(addr.String(), port) {
			l.target = l.dialled.String()
		}
		e.open(ctx, &l)
		attempts++
		if l.failure == nil || attempts == maxDialAttempts {
			break
		}
	}
	return l
}

// open gives a link that has been vetted its socket, or its failure.
func (e *Egress) open(ctx context.Context, l *link) {
	socket, err := e.reach(ctx, *l)
	if err != nil {
		l.failure = unreachable(l.name, explain(err))
		return
	}
	l.socket = socket
	l.made = time.Now()
}

// reach makes a connection for a link that has been vetted.
func (e *Egress) reach(ctx context.Context, l link) (*net.TCPConn, error) {
	switch {
	case l.forwardedByProxy():
		return e.proxy.Dial(ctx)
	case l.target != "":
		return e.proxy.Tunnel(ctx, l.target)
	}
	return e.dial(ctx, l.dialled)
}

func dialTCP(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	return (&net.Dialer{Timeout: dialLimit}).DialTCP(ctx, "tcp4", netip.AddrPort{}, to)
}
