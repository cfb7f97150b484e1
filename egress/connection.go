package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/relay"
)

// How long a guest is given to speak first.
const (
	// After briefPatience, or webPatience on a web port, the upstream is dialled in case it speaks first.
	briefPatience = 5 * time.Millisecond
	webPatience   = time.Second
	// If that fails, only a greeting can save the connection, and the guest gets webPatience more. On a web
	// port it gets lastPatience, or namelessPatience if the address that it dialled stands for no name.
	namelessPatience = 10 * time.Second
	lastPatience     = time.Minute
)

// connection is one of a guest's TCP connections.
type connection struct {
	*Gateway
	guest  *net.TCPConn
	to     netip.AddrPort
	ctx    context.Context // done when it is cut
	cancel context.CancelFunc

	// These three are settled before the connection is open.
	greeting  greeting
	link      link
	inspected bool

	sent, received atomic.Int64
	// certificateWanted is set once the upstream has asked for a client certificate.
	certificateWanted atomic.Bool

	mu   sync.Mutex
	open bool
	// asking holds the requests in progress, and used holds the keys that any request has used.
	asking []*inquiry
	used   []core.Binding
}

func (c *connection) serve() {
	defer c.cancel()
	defer c.guest.Close()
	unwatch := context.AfterFunc(c.ctx, func() { relay.Reset(c.guest) })
	defer unwatch()
	if c.to.Port() == dnsPort {
		c.serveQuestions(c.guest)
		return
	}
	known := c.book.nameOf(c.to.Addr())
	c.connect(known)
	if upstream := c.link.socket; upstream != nil {
		context.AfterFunc(c.ctx, func() { upstream.Close() })
	}
	event := c.describe(known)
	row := c.record(event)
	defer row.amend(func(e *core.NetworkEvent) {
		e.BytesSent = new(c.sent.Load())
		e.BytesRecv = new(c.received.Load())
	})

	host := cmp.Or(event.Host, c.to.Addr().String())
	if c.link.failure != nil {
		if c.greeting.speaksHTTP() {
			c.inspect(host) // which answers with the reason
		} else {
			relay.Reset(c.guest)
		}
		return
	}
	if allowed := c.begin(); !allowed {
		relay.Reset(c.guest)
		return
	}
	if c.inspected {
		c.inspect(host)
	} else {
		c.pass()
	}
}

// describe returns the connection's row for the log. known is the name that the guest was given its address for.
func (c *connection) describe(known string) core.NetworkEvent {
	event := core.NetworkEvent{
		Kind: core.Connection, Host: cmp.Or(c.greeting.host, known), DstIP: c.link.dialled.Addr(), DstPort: c.to.Port(),
		Verdict: core.Allowed, MatchRule: c.link.rule.Kind, Rule: c.link.rule.Rule,
	}
	if !event.DstIP.IsValid() && !synthetic.Contains(c.to.Addr()) {
		event.DstIP = c.to.Addr()
	}
	if c.link.failure != nil {
		c.link.failure.describe(&event)
		c.explainRefusal(&event)
	}
	return event
}

// connect reads the guest's greeting, if the guest speaks first, and dials the upstream.
func (c *connection) connect(known string) {
	first, last := c.patience(known)
	if !speaksWithin(c.guest, first) {
		c.relink(known)
		if upstream := c.link.socket; upstream != nil {
			if firstToSpeak(c.guest, upstream) == upstream {
				return
			}
		} else if !speaksWithin(c.guest, last) {
			return
		}
	}
	c.greeting = readGreeting(c.guest)
	c.relink(known)
}

// patience returns how long the guest may keep silent before the upstream is dialled, and how long after that has failed.
func (c *connection) patience(known string) (first, last time.Duration) {
	switch port := c.to.Port(); {
	case !rules.IsWebPort(port) && !c.policy.Load().rules.HasPort(port):
		return briefPatience, webPatience
	case known == "":
		return webPatience, namelessPatience
	}
	return webPatience, lastPatience
}

// relink sets the link by what is known of the connection so far. An earlier dial stands if its route is still the same.
func (c *connection) relink(known string) {
	p := c.policy.Load()
	early := c.link
	r, refusal := c.choose(p, c.to, known, c.greeting)
	r.plainHTTP = c.proxy != nil && c.greeting.protocol == rules.HTTP
	if refusal == nil && r == early.route && early.destination() != "" {
		return
	}
	if early.socket != nil {
		early.socket.Close()
	}
	if refusal != nil {
		c.link = link{failure: refusal}
		return
	}
	c.link = c.follow(c.ctx, p.rules, r, c.to.Port())
}

func (c *connection) endpoint() rules.Endpoint { return c.greeting.endpoint(c.link.name, c.to.Port()) }

// judge decides on the connection as it stands: by the address that was dialled, or the name that led there.
func (c *connection) judge(set *rules.Set) (rules.Decision, rules.Check) {
	byAddress := set.Address(c.link.dialled.Addr())
	byName, check := set.Connection(c.endpoint())
	switch {
	case !byName.Allowed:
		return byAddress, rules.Unread
	case check == rules.PerRequest && byAddress.Allowed:
		return byAddress, rules.SameHost
	}
	return byName, check
}

// begin decides whether to read the requests, and reports whether the rules still allow what was dialled.
func (c *connection) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.policy.Load()
	_, check := c.judge(p.rules)
	wantsReading := c.greeting.protocol == rules.HTTP || check != rules.Unread ||
		p.brokers(c.link.name, c.to.Port(), c.greeting)
	c.inspected = c.greeting.speaksHTTP() && wantsReading
	c.open = true
	return c.allowedBy(p)
}

// holdTo cuts the connection unless a new policy allows all that it is doing.
func (c *connection) holdTo(p *policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open && !c.allowedBy(p) {
		relay.Reset(c.guest)
		relay.Reset(c.link.socket)
		c.cancel()
	}
}

// allowedBy reports whether a policy allows the connection, every key that it has used, and every request
// in progress. The caller holds c.mu.
func (c *connection) allowedBy(p *policy) bool {
	decision, check := c.judge(p.rules)
	if !decision.Allowed {
		return false
	}
	// A connection that began unread cannot be read from the middle.
	if !c.inspected && check != rules.Unread {
		return false
	}
	for _, binding := range c.used {
		if !p.broker.Holds(binding) {
			return false
		}
	}
	for _, q := range c.asking {
		if c.judgeRequest(p.rules, q) != nil {
			return false
		}
	}
	return true
}

// pass carries the connection untouched, from its greeting on.
func (c *connection) pass() {
	if first := c.greeting.read; len(first) > 0 {
		_, _ = c.link.socket.Write(first) // the relay meets the same failure
	}
	sent, received := relay.Join(c.guest, c.link.socket)
	c.sent.Store(int64(len(c.greeting.read)) + sent)
	c.received.Store(received)
}
