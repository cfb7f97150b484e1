package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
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

// failure is why something did not get through: a rule, or else a fault.
type failure struct {
	secrets.Refusal
	rule rules.Decision
}

func (f *failure) describe(event *core.NetworkEvent) {
	event.Verdict, event.ErrorCode = core.Blocked, f.Code
	if f.Status == http.StatusBadGateway {
		event.Verdict = core.Unreachable
	} else if f == abandoned {
		event.Verdict = core.Allowed
	}
	if f.rule.Kind != "" {
		event.MatchRule, event.Rule = f.rule.Kind, f.rule.Rule
	}
}

// abandoned is a request whose connection ended first. Its status is the one that proxies log for that.
var abandoned = &failure{Refusal: secrets.Refusal{Status: 499, Code: "cancelled", Message: "the request was given up, or cut, before its answer came"}}

// blocked words a rule's refusal of what the guest wanted from host.
func blocked(set *rules.Set, rule rules.Decision, wanted, host string) *failure {
	why := "no rule in allow_out allows it"
	switch about := set.About(host); {
	case rule.Kind == internalIP:
		why = "its address is private or the server's own, which only the operator can open, with --egress-allow-private"
	case rule.Rule != "":
		why = fmt.Sprintf("deny_out has %s, and %s", rule.Rule, why)
	case about != nil:
		why += fmt.Sprintf("; for this host it has %.1000s", strings.Join(about, ", "))
	}
	return &failure{secrets.Refusal{Status: http.StatusForbidden, Code: "egress_blocked", Message: fmt.Sprintf("the sandbox's egress rules refuse %s (%s): %s", wanted, rule.Kind, why)}, rule}
}

func mismatch(said, dialled string) *failure {
	message := fmt.Sprintf("this connection is to %s, so it cannot be used for %.300q; open another", dialled, said)
	return &failure{secrets.Refusal{Status: http.StatusForbidden, Code: "host_mismatch", Message: message}, rules.Decision{Kind: nameMismatch}}
}

// unreachable shows none of an error's own text, which may hold the host's addresses or what the upstream sent.
func unreachable(host, why string) *failure {
	return &failure{Refusal: secrets.Refusal{Status: http.StatusBadGateway, Code: "upstream_unreachable", Message: fmt.Sprintf("%s is allowed, but %s", host, why)}}
}

// choose finds the route for a connection to an address, which the guest was given for the name known, if any.
func (e *Egress) choose(p *policy, to netip.AddrPort, known string, g greeting) (route, *failure) {
	addr, name := to.Addr(), cmp.Or(g.host, known)
	endpoint := rules.Endpoint{Host: name, Port: to.Port(), Protocol: g.protocol}
	byName, perRequest := p.rules.Connection(endpoint)
	if perRequest && g.foreign {
		byName = rules.Decision{}
	}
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
	byURL, perRequest := p.rules.Connection(endpoint)
	switch {
	// Where the name may not be looked up, its certificate must do.
	case byAddress.Allowed && (brokered || name == known && name != ""):
		return route{name: name, addr: addr}, nil
	case byAddress.Allowed:
		return route{name: endpoint.Host, addr: addr}, nil
	case byURL.Allowed && g.host == "" && (!perRequest || !g.foreign):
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

func explain(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "the connection failed: " + errno.Error()
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("its certificate was not accepted (%.300v), so nothing was sent; an operator can trust a private authority with --egress-ca", invalid.Err)
	}
	return "it did not answer, or not properly"
}
