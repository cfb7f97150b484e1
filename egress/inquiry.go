package egress

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"emberbox/egress/github"
	"emberbox/egress/rules"
	"emberbox/internal/hostname"
)

// inquiry is what the rules look at in a request.
type inquiry struct {
	host, port string
	// methods has the request's own, and any that it asks to be taken for.
	methods []string
	path    string // normalised
	// verbatim is set if the path is sent as it came, though that is not normal.
	verbatim bool
	// lostUpgrade is set if the request asked to switch to a protocol that the gateway could not read.
	lostUpgrade bool

	// admitted is set once the request has been let in. screened is set if only a github: rule's shared places let it in,
	// and needs are then what it turned out to ask of each repository.
	admitted, screened bool
	needs              []github.Need

	// rule allowed the request when it was last judged, and check is what the rules then asked of its connection.
	rule  rules.Decision
	check rules.Check
}

func newInquiry(r *http.Request) *inquiry {
	authority := url.URL{Host: r.Host}
	q := &inquiry{
		host:    cmp.Or(hostname.Clean(authority.Hostname()), authority.Hostname()),
		port:    authority.Port(),
		methods: []string{r.Method},
		path:    rules.Normalise(r.URL.EscapedPath()),
	}
	overrides := slices.Concat(
		r.Header["X-Http-Method-Override"], r.Header["X-Http-Method"], r.Header["X-Method-Override"],
		r.URL.Query()["_method"],
	)
	for _, method := range overrides {
		q.methods = append(q.methods, strings.ToUpper(method))
	}
	return q
}

// judgeRequest sets the rule that allows a request, or returns why none does.
func (c *connection) judgeRequest(set *rules.Set, q *inquiry) *failure {
	rule, check := c.judge(set)
	// Only plain HTTP to an open address may ask it for any host, as it could without the gateway.
	anyHost := c.greeting.protocol == rules.HTTP && (rule.Kind == rules.ByCIDR || set.Address(c.link.dialled.Addr()).Allowed)
	if !anyHost && (q.host != c.link.name || q.port != "" && q.port != strconv.Itoa(int(c.to.Port()))) {
		return mismatch(strings.TrimSuffix(q.host+":"+q.port, ":"), fmt.Sprint(c.link.name, ":", c.to.Port()))
	}
	screened := false
	for _, method := range q.methods {
		if check == rules.PerRequest {
			rule = set.Request(c.endpoint(), method, q.path)
			// A request that went on unscreened cannot be screened afterwards.
			if !rule.Allowed && (q.screened || !q.admitted) {
				rule = set.Screened(c.endpoint(), method, q.path)
				screened = true
			}
			rule.Allowed = rule.Allowed && !q.verbatim
		}
		if !rule.Allowed {
			return blocked(set, rule, c.wanted(q, method), q.host)
		}
	}
	if !q.admitted {
		q.screened = screened
	}
	if screened {
		var refusal *failure
		if rule, refusal = c.judgeNeeds(set, q, rule); refusal != nil {
			return refusal
		}
	}
	q.rule = rule
	q.check = check
	return nil
}

// wanted words a request for a refusal.
func (c *connection) wanted(q *inquiry, method string) string {
	return fmt.Sprintf("%.20s %s://%s%.500s", method, c.scheme(), q.host, q.path)
}

func (c *connection) scheme() string {
	if c.greeting.protocol == rules.TLS {
		return "https"
	}
	return "http"
}

// admitRequest judges a request, and has it judged again at each change of the rules until the caller calls done.
func (c *connection) admitRequest(r *http.Request, q *inquiry) (done func(), _ *failure) {
	if c.link.failure != nil {
		return nil, c.link.failure
	}
	if r.Method == http.MethodConnect {
		return nil, mismatch("a tunnel", c.link.name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if refusal := c.judgeRequest(c.policy.Load().rules, q); refusal != nil {
		return nil, refusal
	}
	if c.requests.Add(1) > maxRequests {
		c.requests.Add(-1)
		return nil, tooManyRequests
	}
	if q.check == rules.PerRequest {
		r.URL.RawPath = q.path
		r.URL.Path, _ = url.PathUnescape(q.path) // it was made from an escaped one
		dropPathOverrides(r.Header)
	}
	// After an upgrade to anything but WebSocket, there would be requests that nobody reads.
	upgrade := strings.ToLower(r.Header.Get("Upgrade"))
	if upgrade != "websocket" && (q.check != rules.Unread || c.greeting.protocol == rules.TLS || upgrade == "h2c") {
		r.Header.Del("Upgrade")
		// A client that offers HTTP/2 carries on without it.
		q.lostUpgrade = upgrade != "" && upgrade != "h2c"
	}
	q.verbatim = q.path != r.URL.EscapedPath()
	q.admitted = true
	c.asking = append(c.asking, q)
	return func() {
		c.requests.Add(-1)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.asking = slices.DeleteFunc(c.asking, func(other *inquiry) bool { return other == q })
	}, nil
}

// dropPathOverrides removes the headers that some servers take in place of the path that was judged.
func dropPathOverrides(header http.Header) {
	header.Del("X-Original-Url")
	header.Del("X-Rewrite-Url")
}
