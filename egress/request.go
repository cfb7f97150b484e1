package egress

import (
	"context"
	"net/http"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/forward"
	"emberbox/secrets"
)

func (c *connection) serveRequest(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
	// HTTP/1.0 need not name a host.
	if r.Host == "" {
		r.Host = c.link.name
	}
	q, began := newInquiry(r), time.Now()
	event := core.NetworkEvent{Kind: core.Request, Host: q.host, DstPort: c.to.Port(), Method: r.Method, Path: r.URL.EscapedPath(), Verdict: core.Allowed}
	exchange, logged := &secrets.Exchange{}, false
	// A request is logged when its answer begins, since that may go on for hours.
	log := func(status int) {
		event.Status, event.LatencyMS, logged = status, new(time.Since(began).Milliseconds()), true
		if len(exchange.Used) == 0 {
			c.record(event)
		}
		for _, binding := range exchange.Used {
			event.SecretID = binding.Secret.ID
			c.record(event)
		}
	}
	done, refusal := c.admitRequest(r, q)
	if refusal == nil {
		defer done()
		c.mu.Lock()
		event.MatchRule, event.Rule = q.rule.Kind, q.rule.Rule
		c.mu.Unlock()
		if q.lostUpgrade {
			event.Hint = c.hint("the request asked to switch to a protocol other than WebSocket, and was sent without that")
		}
		if c.greeting.protocol == rules.HTTP {
			ctx, cancel := c.outlastHalfClose(r.Context())
			defer cancel()
			r = r.WithContext(ctx)
		}
		refusal = c.failureOf(r, forward.Serve(w, r, func(out *http.Request) (response *http.Response, err error) {
			for _, name := range forwardingHeaders {
				if values := r.Header[name]; values != nil {
					out.Header[name] = values
				}
			}
			if exchange, err = c.addKeys(out); err == nil {
				response, err = c.send(out, exchange, transport)
			}
			if err == nil {
				event.UpstreamStatus = response.StatusCode
				// Many servers finish the handshake without the certificate, and then refuse the request.
				if c.certificateWanted.Load() && response.StatusCode >= http.StatusBadRequest && response.StatusCode <= http.StatusForbidden {
					event.Hint = c.hint(wantsCertificate)
				}
				log(response.StatusCode)
			}
			if event.UpstreamStatus == http.StatusSwitchingProtocols {
				c.upgraded.Add(1)
			}
			return response, err
		}))
		if event.UpstreamStatus == http.StatusSwitchingProtocols {
			c.upgraded.Add(-1)
		}
	}
	if refusal != nil {
		refusal.describe(&event)
		if !logged {
			log(refusal.Status)
		}
		c.refuse(w, r, refusal)
	}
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
	p := c.policy.Load()
	_, check := c.judge(p.rules)
	// A request that is read only for its host goes on as it is, even with a stand-in, which is worthless there.
	if c.greeting.protocol != rules.TLS || check == rules.SameHost && !p.broker.Covers(c.link.name, true) {
		return &secrets.Exchange{}, nil
	}
	exchange, err := p.broker.Prepare(r, c.link.name, c.budget)
	if err != nil {
		return exchange, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, binding := range exchange.Used {
		if !slices.ContainsFunc(c.used, func(b core.Binding) bool { return b.StandIn == binding.StandIn }) {
			c.used = append(c.used, binding)
		}
	}
	// A revocation that came meanwhile did not know of them.
	if !c.allowedBy(c.policy.Load()) {
		c.cancel()
	}
	return exchange, c.ctx.Err()
}

func (c *connection) send(r *http.Request, exchange *secrets.Exchange, transport http.RoundTripper) (*http.Response, error) {
	r.URL.Scheme, r.URL.Host = c.scheme(), c.link.dialled.String()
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
