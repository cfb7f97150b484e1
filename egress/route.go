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
	// name is one that the far end is known to have, by the server's own lookup. An address is its own.
	name string
	// addr is the address to dial. Without one, the name is resolved.
	addr netip.Addr
	// byName is the rule that lets the name through, if one does. Otherwise its address must be allowed.
	byName rules.Decision
}

// choose finds the route for a connection to an address, which the guest was given for the name known, if any.
func (e *Egress) choose(p *policy, to netip.AddrPort, known string, g greeting) (route, *failure) {
	addr, name := to.Addr(), cmp.Or(g.host, known)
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
	// A key goes only to where its host's name leads, whichever address the guest had in mind.
	byAddress, brokered := p.rules.Address(addr), p.brokers(name, to.Port(), g)
	if byAddress.Allowed && brokered && e.judgeLookup(p.rules, name).Allowed || !byAddress.Allowed && byName.Allowed {
		return route{name: name, byName: byName}, nil
	}
	endpoint.Host = addr.String()
	byURL, check := p.rules.Connection(endpoint)
	switch {
	// Where the name may not be looked up, its certificate must do.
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
	socket  *net.TCPConn
	dialled netip.AddrPort
	rule    rules.Decision
	made    time.Time
	failure *failure
}

// follow dials the very address that it has vetted: a second lookup could return a private one.
func (e *Egress) follow(ctx context.Context, set *rules.Set, r route, port uint16) link {
	l, addrs := link{route: r, rule: r.byName}, []netip.Addr{r.addr}
	if !r.addr.IsValid() {
		var err error
		if addrs, err = e.resolver.addresses(ctx, r.name); errors.Is(err, errNoAddress) {
			l.failure = unreachable(r.name, "it has no IPv4 address")
		} else if err != nil {
			l.failure = unreachable(r.name, "the server's DNS did not answer for it")
		}
	}
	attempts := 0
	for _, addr := range addrs {
		rule := r.byName
		if e.guard.closes(addr) {
			rule = rules.Decision{Kind: internalIP}
		} else if !rule.Allowed {
			rule = set.Address(addr)
		}
		if !rule.Allowed {
			l.failure = cmp.Or(l.failure, blocked(set, rule, net.JoinHostPort(r.name, fmt.Sprint(port)), r.name))
			continue
		}
		l.dialled, l.rule = netip.AddrPortFrom(addr, port), rule
		socket, err := dial(ctx, l.dialled)
		if l.socket, l.made, l.failure = socket, time.Now(), nil; err == nil {
			break
		}
		if l.failure = unreachable(r.name, explain(err)); attempts == maxDialAttempts-1 {
			break
		}
		attempts++
	}
	return l
}

func dial(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	return (&net.Dialer{Timeout: dialLimit}).DialTCP(ctx, "tcp4", netip.AddrPort{}, to)
}
