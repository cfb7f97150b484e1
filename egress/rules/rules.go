// Package rules parses a sandbox's egress rules, and judges traffic by them.
//
// It is pure: it resolves nothing, and knows nothing of which addresses are private. Allow
// beats deny, and once anything is allowed, all else is refused. Host names given to it
// must be clean (hostname.Clean), or IPv4 addresses.
package rules

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"emberbox/core"
)

// Protocol is what a connection turns out to speak.
type Protocol int

// The protocols that rules tell apart.
const (
	Opaque Protocol = iota
	HTTP
	TLS
)

// DefaultPort is the port of a URL that names none.
func (p Protocol) DefaultPort() uint16 {
	if p == TLS {
		return 443
	}
	return 80
}

// The kinds of rule. The first four are Superserve's.
const (
	ByDomain     = "domain"
	ByCIDR       = "cidr"
	ImplicitDeny = "implicit-deny"
	ByDefault    = "default"
	ByURL        = "url"
)

// Reason puts into words why the traffic in a row of the log was refused, or failed.
func Reason(e core.NetworkEvent) string {
	code := cmp.Or(e.ErrorCode, e.MatchRule)
	if code == "egress_blocked" {
		code = e.MatchRule
	}
	if code == ByCIDR && e.Rule == Everywhere {
		code = ImplicitDeny
	}
	return core.TrafficReason(code)
}

// Decision is a verdict, and the rule behind it.
type Decision struct {
	Allowed bool
	Kind    string
	Rule    string // as it was written, if one decided
}

var unlisted = Decision{Kind: ImplicitDeny}

// Set is one sandbox's rules. It never changes.
type Set struct {
	restricted      bool
	allowed, denied []addressRule
	names           []nameRule
	repositories    []*repositoryRule
}

// Closed allows nothing, and Open is what a sandbox without rules has.
var (
	Closed = &Set{restricted: true}
	Open   = &Set{}
)

type addressRule struct {
	text  string
	block netip.Prefix
}

// nameRule is a bare host name, a URL or a tcp:// rule.
type nameRule struct {
	text                string
	host                string
	wildcard, isAddress bool

	// raw is set for tcp://, under which nothing has to be read.
	raw bool

	protocol Protocol // Opaque for any, unless it is a URL
	port     uint16   // 0 for any
	methods  []string
	path     []string
	anyCase  bool

	// screenedFor is set for a place that all of GitHub's repositories share. Such a rule allows no request by itself.
	screenedFor *repositoryRule
}

func (r nameRule) decision() Decision {
	switch {
	case r.protocol != Opaque:
		return Decision{true, ByURL, r.text}
	case r.isAddress:
		return Decision{true, ByCIDR, r.text}
	}
	return Decision{true, ByDomain, r.text}
}

// covers reports whether the rule is about a host, and the path that it requires there.
func (r nameRule) covers(host string) (path []string, ok bool) {
	if r.wildcard {
		return r.path, strings.HasSuffix(host, "."+r.host)
	}
	if host == r.host {
		return r.path, true
	}
	// A bucket in the host name is the same as one at the start of the path.
	bucket, ok := bucketAt(r.host, host)
	if !ok || bucket == "" || len(r.path) == 0 {
		return r.path, ok
	}
	return r.path[1:], r.path[0] == bucket
}

// Claim is what a client's first bytes say that it will speak: by ALPN, or by a request line.
type Claim int

// The claims that rules tell apart.
const (
	NoClaim Claim = iota
	ClaimsHTTP
	ClaimsOther
)

// Endpoint is where a connection goes, and how it begins.
type Endpoint struct {
	Host     string
	Port     uint16
	Protocol Protocol
	Claim    Claim
}

// Readable reports whether the connection's requests could be read.
func (e Endpoint) Readable() bool { return e.Protocol != Opaque && e.Claim != ClaimsOther }

// IsWebPort reports whether a port is HTTP's or HTTPS's.
func IsWebPort(port uint16) bool { return port == HTTP.DefaultPort() || port == TLS.DefaultPort() }

// Check is how closely an allowed connection must be watched.
type Check int

// The checks, from the loosest.
const (
	Unread     Check = iota // it may pass as it is
	SameHost                // each request must be for the host that was dialled
	PerRequest              // and must have a method and a path that a rule allows
)

// check returns what the rule asks of a connection that it is about.
func (r nameRule) check(e Endpoint) Check {
	switch {
	case r.raw:
		return Unread
	case len(r.path) > 0 || r.methods != nil:
		return PerRequest
	// A web server may take what a client calls something else for HTTP, so on its ports no claim is believed.
	case r.protocol != Opaque || IsWebPort(e.Port) || e.Claim == ClaimsHTTP:
		return SameHost
	}
	return Unread
}

// admits reports whether the rule allows a connection, and the path that it requires there.
func (r nameRule) admits(e Endpoint) (path []string, ok bool) {
	if r.port != 0 && r.port != e.Port || r.protocol != Opaque && r.protocol != e.Protocol {
		return nil, false
	}
	path, ok = r.covers(e.Host)
	return path, ok && (e.Readable() || r.check(e) == Unread)
}

// HasNames reports whether any rule names a host. The guest then gets synthetic addresses.
func (s *Set) HasNames() bool {
	return slices.ContainsFunc(s.names, func(r nameRule) bool { return !r.isAddress })
}

// HasPort reports whether any URL has a port.
func (s *Set) HasPort(port uint16) bool {
	return slices.ContainsFunc(s.names, func(r nameRule) bool { return r.port == port && !r.raw })
}

// Address judges traffic to an address, whatever its name.
// The zero address is one that is not known, and is allowed only if every address is.
func (s *Set) Address(addr netip.Addr) Decision {
	for _, rule := range s.allowed {
		if rule.block.Contains(addr) || !addr.IsValid() && rule.block.Bits() == 0 {
			return Decision{true, ByCIDR, rule.text}
		}
	}
	for _, rule := range s.denied {
		if rule.block.Contains(addr) || !addr.IsValid() {
			return Decision{false, ByCIDR, rule.text}
		}
	}
	if s.restricted {
		return unlisted
	}
	return Decision{Allowed: true, Kind: ByDefault}
}

// Lookup judges a question about a name, put to any of the resolvers. Where names are
// allowed only those resolve, unless every address is open: a question carries data out.
func (s *Set) Lookup(host string, resolvers ...netip.Addr) Decision {
	decision := unlisted
	if !s.limitsLookups() {
		for _, resolver := range resolvers {
			decision = s.Address(resolver)
			if decision.Allowed {
				break
			}
		}
		return decision
	}
	for _, rule := range s.names {
		if _, ok := rule.covers(host); ok {
			return rule.decision()
		}
	}
	return decision
}

// limitsLookups reports whether only the names that rules allow can be looked up.
func (s *Set) limitsLookups() bool {
	return s.HasNames() && !slices.ContainsFunc(s.allowed, func(r addressRule) bool { return r.block.Bits() == 0 })
}

// Connection judges an endpoint by its name alone. Rules add up, so the rule with the loosest check decides.
func (s *Set) Connection(e Endpoint) (decision Decision, check Check) {
	decision = unlisted
	for _, rule := range s.names {
		if _, ok := rule.admits(e); ok && (!decision.Allowed || rule.check(e) < check) {
			decision, check = rule.decision(), rule.check(e)
		}
	}
	return decision, check
}

// Request judges a method and a normalised path, by the endpoint's name alone.
func (s *Set) Request(e Endpoint, method, normalised string) Decision {
	return s.match(e, method, normalised, false)
}

// match finds a rule for a request, among either the screened rules or the others.
func (s *Set) match(e Endpoint, method, normalised string, screened bool) Decision {
	segments, plain := decodedSegments(normalised)
	for _, rule := range s.names {
		if screened != (rule.screenedFor != nil) {
			continue
		}
		path, ok := rule.admits(e)
		if ok && rule.takes(method) && (len(path) == 0 || plain && rule.begins(segments, path)) {
			return rule.decision()
		}
	}
	return unlisted
}

func (r nameRule) takes(method string) bool {
	return r.methods == nil || slices.Contains(r.methods, method) || method == http.MethodHead && r.takes(http.MethodGet)
}

func (r nameRule) begins(segments, prefix []string) bool {
	return len(segments) >= len(prefix) && slices.EqualFunc(segments[:len(prefix)], prefix, func(got, want string) bool {
		// Equal lengths keep out the other scripts' letters that fold to ASCII.
		return got == want || r.anyCase && len(got) == len(want) && strings.EqualFold(got, want)
	})
}

// About returns the rules that name a host, for a refusal to quote.
func (s *Set) About(host string) (texts []string) {
	for _, rule := range s.names {
		if _, ok := rule.covers(host); ok && !slices.Contains(texts, rule.text) {
			texts = append(texts, rule.text)
		}
	}
	return texts
}
