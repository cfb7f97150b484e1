package egress

import (
	"context"
	"net/http"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/egress/github"
	"emberbox/egress/rules"
	"emberbox/internal/forward"
	"emberbox/secrets"
)

// passage is one request on its way through the gateway, and its row for the log.
type passage struct {
	conn      *connection
	inquiry   *inquiry
	transport http.RoundTripper
	began     time.Time
	exchange  *secrets.Exchange
	event     core.NetworkEvent
	logged    bool
}

func (c *connection) serveRequest(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
	// HTTP/1.0 need not name a host.
	if r.Host == "" {
		r.Host = c.link.name
	}
	q := newInquiry(r)
	p := &passage{conn: c, inquiry: q, transport: transport, began: time.Now(), exchange: &secrets.Exchange{}}
	p.event = core.NetworkEvent{
		Kind: core.Request, Host: q.host, DstPort: c.to.Port(),
		Method: r.Method, Path: r.URL.EscapedPath(), Verdict: core.Allowed,
	}
	done, refusal := c.admitRequest(r, q)
	if refusal != nil {
		p.refuse(w, r, refusal)
		return
	}
	defer done()
	c.mu.Lock()
	p.event.MatchRule, p.event.Rule = q.rule.Kind, q.rule.Rule
	c.mu.Unlock()
	if q.lostUpgrade {
		p.event.Hint = c.hint("the request asked to switch to a protocol other than WebSocket, and was sent without that")
	}
	if c.greeting.protocol == rules.HTTP {
		ctx, cancel := c.outlastHalfClose(r.Context())
		defer cancel()
		r = r.WithContext(ctx)
	}
	err := forward.Serve(w, r, func(out *http.Request) (*http.Response, error) { return p.roundTrip(r, out) })
	refusal = c.failureOf(r, err)
	if p.event.UpstreamStatus == http.StatusSwitchingProtocols {
		c.upgraded.Add(-1)
	}
	if refusal != nil {
		p.refuse(w, r, refusal)
	}
}

// roundTrip sends out, which is the proxy's copy of the guest's request in, with its keys.
func (p *passage) roundTrip(in, out *http.Request) (*http.Response, error) {
	c := p.conn
	for _, name := range forwardingHeaders {
		if values := in.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	if err := p.prepare(out); err != nil {
		return nil, err
	}
	response, err := c.send(out, p.exchange, p.transport)
	if err != nil {
		return nil, err
	}
	if err := c.github.Amend(p.forGitHub(out), response); err != nil {
		response.Body.Close()
		return nil, err
	}
	status := response.StatusCode
	p.event.UpstreamStatus = status
	// Many servers finish the handshake without the certificate, and then refuse the request.
	if c.certificateWanted.Load() && status >= http.StatusBadRequest && status <= http.StatusForbidden {
		p.event.Hint = c.hint(wantsCertificate)
	}
	// A request is logged when its answer begins, since that may go on for hours.
	p.log(status)
	if status == http.StatusSwitchingProtocols {
		c.upgraded.Add(1)
	}
	return response, nil
}

// prepare screens a request if it must be, and puts in its keys.
func (p *passage) prepare(out *http.Request) (err error) {
	if p.inquiry.screened {
		if err := p.screen(out); err != nil {
			return err
		}
	}
	github.Prepare(p.forGitHub(out))
	// A signed URL needs no key, though a secret may cover its host, as AWS's does GitHub's bucket.
	if p.inquiry.screened && rules.IsGitHubStorage(p.conn.link.name) {
		return nil
	}
	p.exchange, err = p.conn.addKeys(out)
	return err
}

// log records the request once for each key that it selected, or once if it selected none.
func (p *passage) log(status int) {
	p.logged = true
	p.event.Status = status
	p.event.LatencyMS = new(time.Since(p.began).Milliseconds())
	if len(p.exchange.Used) == 0 {
		p.conn.record(p.event)
	}
	for _, binding := range p.exchange.Used {
		p.event.SecretID = binding.Secret.ID
		p.conn.record(p.event)
	}
}

func (p *passage) refuse(w http.ResponseWriter, r *http.Request, refusal *failure) {
	refusal.describe(&p.event)
	if !p.logged {
		p.log(refusal.Status)
	}
	p.conn.refuse(w, r, refusal)
}

// halfCloseGrace is how long a client that has ended its own side, as netcat does, still gets its answer.
const halfCloseGrace = 10 * time.Second

// outlastHalfClose replaces a request's context, which net/http ends as soon as the client stops sending.
func (c *connection) outlastHalfClose(request context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	unwatch := context.AfterFunc(request, func() {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-c.ctx.Done():
		case <-time.After(halfCloseGrace):
		}
	})
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// forwardingHeaders are the guest's own to send, though a proxy takes them out.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// addKeys has the broker prepare a request, and makes the connection depend on the keys that it took.
func (c *connection) addKeys(r *http.Request) (*secrets.Exchange, error) {
	broker, err := c.brokerFor(c.policy.Load(), r)
	if err != nil {
		return &secrets.Exchange{}, err
	}
	exchange, err := broker.Prepare(r, c.link.name, c.budget)
	if err != nil || len(exchange.Used) == 0 {
		return exchange, err
	}
	if err := c.holdToEndpoints(r, exchange.Used); err != nil {
		return exchange, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, binding := range exchange.Used {
		if !slices.ContainsFunc(c.used, func(b core.Binding) bool { return b.StandIn == binding.StandIn }) {
			c.used = append(c.used, binding)
		}
	}
	// A revocation that came meanwhile did not know that the connection uses these keys.
	if !c.allowedBy(c.policy.Load()) {
		c.cancel()
	}
	return exchange, c.ctx.Err()
}

func (c *connection) send(r *http.Request, exchange *secrets.Exchange, transport http.RoundTripper) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host = c.scheme(), c.link.destination()
	if exchange.Scrubs() {
		r.Header.Del("Sec-Websocket-Extensions")
		r = forward.OnInterim(r, exchange.ScrubHeader)
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if err := exchange.Scrub(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}
