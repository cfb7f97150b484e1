package egress

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/forward"
	"emberbox/internal/hostname"
	"emberbox/secrets"
)

// inquiry is what the rules look at in a request.
type inquiry struct {
	host, port string
	// methods has the request's own, and any that it asks to be taken for.
	methods []string
	path    string // normalised
	// verbatim is set if the path is sent as it came, though that is not normal.
	verbatim bool
	rule     rules.Decision
}

func newInquiry(r *http.Request) *inquiry {
	authority := url.URL{Host: r.Host}
	q := &inquiry{host: cmp.Or(hostname.Clean(authority.Hostname()), authority.Hostname()), port: authority.Port(), methods: []string{r.Method}, path: rules.Normalise(r.URL.EscapedPath())}
	for _, method := range slices.Concat(r.Header["X-Http-Method-Override"], r.Header["X-Http-Method"], r.Header["X-Method-Override"], r.URL.Query()["_method"]) {
		q.methods = append(q.methods, strings.ToUpper(method))
	}
	return q
}

// judgeRequest sets the rule that allows a request, or returns why none does.
func (c *connection) judgeRequest(set *rules.Set, q *inquiry) *failure {
	// Only plain HTTP to an open address may ask it for any host, as it could without the gateway.
	anyHost := c.greeting.protocol == rules.HTTP && set.Address(c.link.dialled.Addr()).Allowed
	if !anyHost && (q.host != c.link.name || q.port != "" && q.port != strconv.Itoa(int(c.to.Port()))) {
		return mismatch(strings.TrimSuffix(q.host+":"+q.port, ":"), fmt.Sprint(c.link.name, ":", c.to.Port()))
	}
	rule, perRequest := c.judge(set)
	for _, method := range q.methods {
		if perRequest {
			rule = set.Request(c.endpoint(), method, q.path)
			rule.Allowed = rule.Allowed && !q.verbatim
		}
		if !rule.Allowed {
			return blocked(set, rule, fmt.Sprintf("%.20s %s://%s%.500s", method, c.scheme(), q.host, q.path), q.host)
		}
	}
	q.rule = rule
	return nil
}

func (c *connection) scheme() string {
	if c.greeting.protocol == rules.TLS {
		return "https"
	}
	return "http"
}

var tooManyRequests = &failure{secrets.Refusal{
	Status: http.StatusTooManyRequests, Code: "too_many_requests", Message: fmt.Sprintf("a sandbox may have %d requests in progress at most; send fewer at once", maxRequests),
}, rules.Decision{Kind: overLimit}}

// admitRequest holds a request to the rules, now and at each change of them, until done.
func (c *connection) admitRequest(r *http.Request, q *inquiry) (done func(), _ *failure) {
	if c.link.failure != nil {
		return nil, c.link.failure
	}
	if r.Method == http.MethodConnect {
		return nil, mismatch("a tunnel", c.link.name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.policy.Load().rules
	if refusal := c.judgeRequest(set, q); refusal != nil {
		return nil, refusal
	}
	if c.requests.Add(1) > maxRequests {
		c.requests.Add(-1)
		return nil, tooManyRequests
	}
	_, perRequest := c.judge(set)
	if perRequest {
		r.URL.RawPath = q.path
		r.URL.Path, _ = url.PathUnescape(q.path) // it was made from an escaped one
		r.Header.Del("X-Original-Url")
		r.Header.Del("X-Rewrite-Url")
	}
	// After any other upgrade there would be requests that nobody reads.
	if upgrade := r.Header.Get("Upgrade"); !strings.EqualFold(upgrade, "websocket") && (perRequest || c.greeting.protocol == rules.TLS || upgrade == "h2c") {
		r.Header.Del("Upgrade")
	}
	q.verbatim = q.path != r.URL.EscapedPath()
	c.asking = append(c.asking, q)
	return func() {
		c.requests.Add(-1)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.asking = slices.DeleteFunc(c.asking, func(other *inquiry) bool { return other == q })
	}, nil
}

func (c *connection) serveRequest(w http.ResponseWriter, r *http.Request, transport http.RoundTripper) {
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
		if refusal.describe(&event); !logged {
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
	if c.greeting.protocol != rules.TLS {
		return &secrets.Exchange{}, nil
	}
	exchange, err := c.policy.Load().broker.Prepare(r, c.link.name, c.budget)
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

func (c *connection) failureOf(r *http.Request, err error) *failure {
	if refusal, ok := errors.AsType[*secrets.Refusal](err); ok {
		return &failure{Refusal: *refusal}
	}
	if err != nil && r.Context().Err() != nil {
		return abandoned
	}
	if err != nil {
		return unreachable(c.link.name, explain(err))
	}
	return nil
}

// refuse answers with Superserve's headers, and a body in the shape that most clients show.
func (c *connection) refuse(w http.ResponseWriter, r *http.Request, f *failure) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Superserve-Proxy-Error", "true")
	header.Set("X-Superserve-Proxy-Reason", f.Code)
	if f.rule.Kind != "" {
		header.Set("X-Emberbox-Match-Rule", f.rule.Kind)
	}
	// The rules may be others by the next attempt.
	if c.link.failure != nil {
		header.Set("Connection", "close")
	}
	message := "Emberbox: " + c.policy.Load().broker.Redact(f.Message)
	// Git shows only plain text.
	if strings.HasPrefix(r.UserAgent(), "git/") {
		http.Error(w, message, f.Status)
		return
	}
	w.WriteHeader(f.Status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]core.Error{"error": {Code: core.Code(f.Code), Message: message}})
}
