package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/relay"
)

// How long a guest is given to speak first.
const (
	// After these the upstream is dialled, in case it is the one that begins.
	briefPatience = 5 * time.Millisecond
	webPatience   = time.Second
	// One that only its greeting can save waits webPatience more. On a web port it waits these, by whether its address has a name.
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

	// These are settled before it is open.
	greeting       greeting
	link           link
	inspected      bool
	sent, received atomic.Int64
	// certificateWanted is set once the upstream has asked for a client certificate.
	certificateWanted atomic.Bool

	mu   sync.Mutex
	open bool
	// asking are the requests in progress, and used the keys that any has had.
	asking []*inquiry
	used   []core.Binding
}

func (c *connection) serve() {
	defer c.cancel()
	defer c.guest.Close()
	defer context.AfterFunc(c.ctx, func() { relay.Reset(c.guest) })()
	if c.to.Port() == dnsPort {
		c.serveQuestions(c.guest)
		return
	}
	known := c.book.nameOf(c.to.Addr())
	c.connect(known)
	if upstream := c.link.socket; upstream != nil {
		context.AfterFunc(c.ctx, func() { upstream.Close() })
	}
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
	row := c.record(event)
	defer row.amend(func(e *core.NetworkEvent) { e.BytesSent, e.BytesRecv = new(c.sent.Load()), new(c.received.Load()) })

	switch {
	case c.link.failure == nil && !c.begin():
	case c.link.failure != nil && c.greeting.speaksHTTP(), c.inspected:
		c.inspect(cmp.Or(event.Host, c.to.Addr().String()))
	case c.link.failure != nil:
		relay.Reset(c.guest)
	default:
		c.pass()
	}
}

// connect hears the guest's greeting, if it is the one that speaks first, and dials for it.
func (c *connection) connect(known string) {
	try := func() {
		p, early := c.policy.Load(), c.link
		r, refusal := c.choose(p, c.to, known, c.greeting)
		if refusal == nil && r == early.route && early.dialled.IsValid() {
			return
		}
		if early.socket != nil {
			early.socket.Close()
		}
		if c.link = (link{failure: refusal}); refusal == nil {
			c.link = c.follow(c.ctx, p.rules, r, c.to.Port())
		}
	}
	first, last := briefPatience, webPatience
	if port := c.to.Port(); rules.IsWebPort(port) || c.policy.Load().rules.HasPort(port) {
		if first, last = webPatience, lastPatience; known == "" {
			last = namelessPatience
		}
	}
	if !speaksWithin(c.guest, first) {
		try()
		if upstream := c.link.socket; upstream != nil && firstToSpeak(c.guest, upstream) == upstream || upstream == nil && !speaksWithin(c.guest, last) {
			return
		}
	}
	c.greeting = readGreeting(c.guest)
	try()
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
	p := c.policy.Load()
	_, check := c.judge(p.rules)
	c.inspected = c.greeting.speaksHTTP() && (c.greeting.protocol == rules.HTTP || check != rules.Unread || p.brokers(c.link.name, c.to.Port(), c.greeting))
	c.open = true
	allowed := c.allowedBy(p)
	c.mu.Unlock()
	if !allowed {
		relay.Reset(c.guest)
	}
	return allowed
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

func (c *connection) allowedBy(p *policy) bool {
	decision, check := c.judge(p.rules)
	return decision.Allowed && (c.inspected || check == rules.Unread) &&
		!slices.ContainsFunc(c.used, func(b core.Binding) bool { return !p.broker.Holds(b) }) &&
		!slices.ContainsFunc(c.asking, func(q *inquiry) bool { return c.judgeRequest(p.rules, q) != nil })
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
