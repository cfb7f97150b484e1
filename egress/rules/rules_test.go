package rules

import (
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
)

type fataler interface{ Fatalf(string, ...any) }

func parse(t fataler, allow []string, deny ...string) *Set {
	network, err := Clean(core.Network{AllowOut: allow, DenyOut: deny})
	if err != nil {
		t.Fatalf("%v", err)
	}
	set, _ := Parse(network)
	return set
}

// request judges "METHOD URL", with the path exactly as written.
func request(set *Set, line string) bool {
	method, target, _ := strings.Cut(line, " ")
	scheme, rest, _ := strings.Cut(target, "://")
	authority, escaped, _ := strings.Cut(rest, "/")
	host, portText, _ := strings.Cut(authority, ":")
	e := Endpoint{host, schemes[scheme].DefaultPort(), schemes[scheme], ClaimsHTTP}
	if port, err := strconv.Atoi(portText); err == nil {
		e.Port = uint16(port)
	}
	return set.Request(e, method, Normalise("/"+escaped)).Allowed
}

func TestRequests(t *testing.T) {
	for _, c := range []struct {
		rule           string
		allows, refuse []string
	}{
		{" Example.COM. ", []string{"PUT http://example.com:81/x"},
			[]string{"GET https://a.example.com/", "GET https://badexample.com/"}},
		{"*.example.com", []string{"GET https://a.b.example.com/"},
			[]string{"GET https://example.com/", "GET https://aexample.com/"}},
		{"*", nil, []string{"GET https://example.com/"}},
		{"bücher.example", []string{"GET https://xn--bcher-kva.example/"}, nil},
		{"HTTPS://api.stripe.com", []string{"POST https://api.stripe.com/v1/x"},
			[]string{"GET http://api.stripe.com/", "GET http://api.stripe.com:443/", "GET https://api.stripe.com:8443/"}},
		{"http://203.0.113.7:8080/v1/*", []string{"GET http://203.0.113.7:8080/v1/a"}, []string{"GET http://203.0.113.7/v1/a"}},
		{
			"https://github.com/acme/",
			[]string{"GET https://github.com/acme", "POST https://github.com/acme/a%2Fb",
				"GET https://github.com//other/../%61cme/x", "GET https://github.com/acme/a...b"},
			[]string{
				"GET https://github.com/", "GET https://github.com/acme-evil/x",
				"GET https://github.com/acme/../other", "GET https://github.com/acme/%2e%2E/other",
				"GET https://github.com/acme/..%2fother", "GET https://github.com/acme/..;/other",
				`GET https://github.com/acme/..\other`,
				"GET https://github.com/acme/%252e%252e/other", "GET https://github.com/acme%2Fx",
				"GET https://github.com/ACME/x",
			},
		},
		{"get, post https://a.example/v1", []string{"HEAD https://a.example/v1/", "POST https://a.example/v1"},
			[]string{"DELETE https://a.example/v1", "get https://a.example/v1"}},
		{
			"github:Acme/site.git",
			[]string{"POST https://github.com/acme/Site.git/git-receive-pack", "GET https://github.com/acme/site/info/refs",
				"POST https://api.github.com/repos/acme/site/pulls"},
			[]string{"GET https://github.com/acme/site2", "GET https://api.github.com/user",
				"POST https://api.github.com/graphql", "GET https://github.com/acme/%C5%BFite"},
		},
		{"GET github:acme/site", []string{"POST https://github.com/acme/site.git/git-upload-pack"},
			[]string{"POST https://github.com/acme/site.git/git-receive-pack"}},
		{
			"https://s3.amazonaws.com",
			[]string{"PUT https://b.s3.amazonaws.com/k", "GET https://a.b.s3.eu-west-1.amazonaws.com/k",
				"GET https://s3.us-gov-west-1.amazonaws.com/b"},
			[]string{"GET https://sts.amazonaws.com/", "GET https://s3-us-east-1.us-east-1.elb.amazonaws.com/",
				"GET https://b.s3-website-us-east-1.amazonaws.com/"},
		},
		{
			"https://s3.eu-west-1.amazonaws.com/mine/logs/",
			[]string{"GET https://mine.s3.eu-west-1.amazonaws.com/logs/1", "GET https://s3.eu-west-1.amazonaws.com/mine/logs/1"},
			[]string{"GET https://theirs.s3.eu-west-1.amazonaws.com/mine/logs/1",
				"GET https://mine.s3.eu-west-1.amazonaws.com/1", "GET https://mine.s3.amazonaws.com/logs/1"},
		},
		{"TCP://*.Example.com/", []string{"PUT http://a.example.com:81/x", "GET https://a.example.com/"},
			[]string{"GET https://example.com/"}},
		{"tcp://example.com:8443", []string{"GET http://example.com:8443/", "GET https://example.com:8443/"},
			[]string{"GET https://example.com/"}},
		{
			"https://npm.test/@acme/",
			[]string{"GET https://npm.test/@acme%2fpkg", "GET https://npm.test/%40acme%2Fpkg.js/1.0.0",
				"GET https://npm.test/@acme/pkg/-/pkg-1.0.0.tgz"},
			[]string{
				"GET https://npm.test/@acme-evil%2fpkg", "GET https://npm.test/@other%2f@acme",
				"GET https://npm.test/@acme%2f..", "GET https://npm.test/@acme%2f..%2f@other%2fpkg",
				"GET https://npm.test/@acme%2fpkg/../@other%2fpkg", "GET https://npm.test/@acme%252fpkg",
				"GET https://npm.test/@acme%2f%252e%252e", "GET https://npm.test/@acme%2f",
			},
		},
		{"https://npm.test/@acme/pkg", []string{"GET https://npm.test/@acme%2fpkg"},
			[]string{"GET https://npm.test/@acme%2fpkg2"}},
		{"https://npm.test/@acme%2fpkg",
			[]string{"GET https://npm.test/@acme%2fpkg", "GET https://npm.test/@acme/pkg/-/pkg-1.0.0.tgz"},
			[]string{"GET https://npm.test/@acme/other"}},
		{"s3.example.com", []string{"GET https://bucket.s3.example.com/"}, nil},
	} {
		set := parse(t, []string{c.rule})
		for _, line := range slices.Concat(c.allows, c.refuse) {
			if got := request(set, line); got != slices.Contains(c.allows, line) {
				t.Errorf("%s: %s: allowed is %v", c.rule, line, got)
			}
		}
	}
}

func TestWhatMustBeRead(t *testing.T) {
	const refused Check = -1
	columns := []string{
		"a.test", "https://a.test; https://a.test:8443", "GET https://a.test; a.test", "a.test; tcp://a.test:443", "tcp://a.test",
	}
	for _, c := range []struct {
		port     uint16
		protocol Protocol
		claim    Claim
		want     [5]Check
	}{
		{443, TLS, ClaimsHTTP, [5]Check{SameHost, SameHost, SameHost, Unread, Unread}},
		{443, TLS, NoClaim, [5]Check{SameHost, SameHost, SameHost, Unread, Unread}},
		{443, TLS, ClaimsOther, [5]Check{refused, refused, refused, Unread, Unread}},
		{443, Opaque, NoClaim, [5]Check{refused, refused, refused, Unread, Unread}},
		{80, HTTP, ClaimsHTTP, [5]Check{SameHost, refused, SameHost, SameHost, Unread}},
		{80, Opaque, NoClaim, [5]Check{refused, refused, refused, refused, Unread}},
		{8443, TLS, ClaimsHTTP, [5]Check{SameHost, SameHost, SameHost, SameHost, Unread}},
		{8443, TLS, NoClaim, [5]Check{Unread, SameHost, Unread, Unread, Unread}},
		{8443, TLS, ClaimsOther, [5]Check{Unread, refused, Unread, Unread, Unread}},
		{3128, Opaque, ClaimsHTTP, [5]Check{refused, refused, refused, refused, Unread}},
		{22, Opaque, NoClaim, [5]Check{Unread, refused, Unread, Unread, Unread}},
	} {
		e := Endpoint{"a.test", c.port, c.protocol, c.claim}
		for i, texts := range columns {
			decision, check := parse(t, network(texts).AllowOut).Connection(e)
			if !decision.Allowed {
				check = refused
			}
			if check != c.want[i] {
				t.Errorf("%+v under %s: got %d, want %d", e, texts, check, c.want[i])
			}
		}
	}
}

func TestDenyTakesOutANameInEitherForm(t *testing.T) {
	for _, c := range []struct{ before, deny, after string }{
		{"tcp://a.test; b.test", "A.test", "b.test"},
		{"tcp://*.a.test; *.a.test; b.test", "*.a.test", "b.test"},
		{"tcp://a.test; a.test", "tcp://a.test", "a.test"},
		{"tcp://a.test:443; a.test", "tcp://a.test:443", "a.test"},
		{"tcp://a.test; https://a.test/v1", "a.test", "https://a.test/v1"},
	} {
		got, _, err := DenyBeside(network(c.before), nil, []string{c.deny})
		if err != nil || !slices.Equal(got.AllowOut, network(c.after).AllowOut) {
			t.Errorf("%s without %s: got %v, %v", c.before, c.deny, got, err)
		}
	}
}

func TestBadRulesNameTheCure(t *testing.T) {
	for rule, want := range map[string]string{
		"": "not a host name", "::1": "IPv6", "2001:db8::/32": "IPv6",
		"https://[::1]/": "IPv6", "10.0.0.0/33": "range is written",
		"example.com:443": "needs a scheme", "github.com/acme": "needs a scheme",
		"a.com b.com": "one rule in each", "a.com,b.com": "one rule in each",
		"a.*.com": "not a host name", "1.2.3": "not a host name",
		"ssh://example.com": "allow the host's name", "https://a.com/?x=1": "query",
		"https://u:p@a.com": "user", "https://a.com:0": "port",
		"https://a.com/v*/x": "already covers", "GTE https://a.com": "not an HTTP method",
		"tcp://a.com/v1": "does not read requests", "GET tcp://a.com": "does not read requests",
		"tcp://a.com:70000": "port", "tcp://": "not a host name",
		"GET a.com": "no scheme", "github:acme": "owner/repo", "github:acme/..": "owner/repo",
		"https://a.com/" + strings.Repeat("x", 3000): "longer than",
	} {
		_, err := Clean(core.Network{AllowOut: []string{rule}})
		if core.CodeOf(err) != core.BadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", rule, err, want)
		}
	}
	_, err := Clean(core.Network{DenyOut: []string{"example.com"}})
	if err == nil || !strings.Contains(err.Error(), "allow_out") {
		t.Errorf("a denied name: %v", err)
	}
}

func TestAddressesAndLookups(t *testing.T) {
	inside, outside := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("198.51.100.7")
	resolver := netip.MustParseAddr("192.0.2.53")
	for _, c := range []struct {
		allow, deny     []string
		inside, outside Decision
		resolves        bool
	}{
		{nil, nil, Decision{true, ByDefault, ""}, Decision{true, ByDefault, ""}, true},
		{nil, []string{"203.0.113.7"}, Decision{false, ByCIDR, "203.0.113.7/32"}, Decision{true, ByDefault, ""}, true},
		{[]string{"203.0.113.9/24"}, []string{Everywhere},
			Decision{true, ByCIDR, "203.0.113.9/24"}, Decision{false, ByCIDR, Everywhere}, false},
		{[]string{"192.0.2.53"}, nil, unlisted, unlisted, true},
		{[]string{"192.0.2.53", "good.test"}, nil, unlisted, unlisted, false},
		{[]string{Everywhere, "good.test"}, nil, Decision{true, ByCIDR, Everywhere}, Decision{true, ByCIDR, Everywhere}, true},
	} {
		set := parse(t, c.allow, c.deny...)
		if set.Address(inside) != c.inside || set.Address(outside) != c.outside ||
			set.Lookup("other.test", resolver).Allowed != c.resolves {
			t.Errorf("%v %v: got %v, %v and %v",
				c.allow, c.deny, set.Address(inside), set.Address(outside), set.Lookup("other.test", resolver))
		}
	}
}

var (
	hosts    = rapid.SampledFrom([]string{"a.test", "b.a.test", "ba.test", "s3.a.test", "x.s3.a.test", "github.com"})
	segments = rapid.SampledFrom([]string{"x", "y", "xy", "", ".", "..", "%2e%2e", "%78", "..%2fy", "x%2F..", "..;", `..\y`})
	paths    = rapid.Map(rapid.SliceOfN(segments, 0, 6), func(s []string) string { return "/" + strings.Join(s, "/") })
	anyRule  = rapid.Custom(func(t *rapid.T) string {
		host := rapid.SampledFrom([]string{"", "*."}).Draw(t, "wildcard") + hosts.Draw(t, "host")
		return rapid.SampledFrom([]string{
			host, "tcp://" + host, "https://" + host, "http://" + host + "/x", "GET https://" + host + "/x/y/",
			"github:x/y", "203.0.113.7", "203.0.0.0/16",
		}).Draw(t, "rule")
	})
	anyRequest = rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"GET https://", "POST https://", "GET http://"}).Draw(t, "start")
		return start + hosts.Draw(t, "host") + paths.Draw(t, "path")
	})
)

func TestAnyTextIsRefusedOrReadsBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"GET ", "https://", "tcp://", "github:", "*.", "a", "B.c",
		"1.2.3.4", "/", ":", "8", "%", "..", " ", "\n", "é", "[", "\x00",
	})
	property.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "")
		once, err := Clean(core.Network{AllowOut: []string{text}})
		if err != nil {
			if core.CodeOf(err) != core.BadRequest {
				t.Fatalf("%v", err)
			}
			return
		}
		twice, err := Clean(once)
		if err != nil || twice.AllowOut[0] != once.AllowOut[0] ||
			strings.TrimSuffix(once.AllowOut[0], "/32") != strings.TrimSpace(text) {
			t.Fatalf("%q became %q, then %q, %v", text, once, twice, err)
		}
	})
}

// However a server reads the path that is sent, it stays under the rule's.
func TestNoAllowedPathLeavesItsPrefix(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom([]string{"/x", "/@x"}).Draw(t, "prefix")
		set := parse(t, []string{"https://a.test" + prefix})
		start := rapid.SampledFrom([]string{"", prefix, prefix + "%2f" + segments.Draw(t, "name")}).Draw(t, "start")
		sent := Normalise(start + paths.Draw(t, "path"))
		if Normalise(sent) != sent {
			t.Fatalf("%q is not normal", sent)
		}
		decoded, _ := url.PathUnescape(sent)
		for _, reading := range []string{decoded, strings.ReplaceAll(decoded, `\`, "/"), strings.ReplaceAll(decoded, ";", "")} {
			if set.Request(Endpoint{"a.test", 443, TLS, NoClaim}, "GET", sent).Allowed &&
				!strings.HasPrefix(path.Clean(reading)+"/", prefix+"/") {
				t.Fatalf("%q is allowed, and reads as %q", sent, path.Clean(reading))
			}
		}
	})
}

func TestRulesAddUpAndLayersAgree(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		texts, line := rapid.SliceOfN(anyRule, 1, 5).Draw(t, "rules"), anyRequest.Draw(t, "request")
		set := parse(t, texts)
		allowed := request(set, line)
		if allowed != slices.ContainsFunc(texts, func(text string) bool { return request(parse(t, []string{text}), line) }) {
			t.Fatalf("the rules together differ from each alone")
		}
		u, _ := url.Parse(strings.Join(strings.SplitN(strings.Fields(line)[1], "/", 4)[:3], "/"))
		connection, check := set.Connection(Endpoint{u.Host, schemes[u.Scheme].DefaultPort(), schemes[u.Scheme], NoClaim})
		if allowed && (!connection.Allowed || !set.Lookup(u.Host).Allowed) ||
			!allowed && connection.Allowed && check != PerRequest {
			t.Fatalf("the request is %v, its connection %v (%v) and its lookup %v",
				allowed, connection, check, set.Lookup(u.Host))
		}
	})
}

func TestDenyNeverOpens(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(anyRule, 1, 3).Draw(t, "rules")
		before, _ := Allow(core.Network{}, texts)
		after, err := Deny(before, []string{rapid.SampledFrom(append(texts, "ALL")).Draw(t, "denied")})
		if err != nil {
			if !strings.Contains(err.Error(), "would still be allowed") {
				t.Fatalf("%v", err)
			}
			return
		}
		set := parse(t, after.AllowOut, after.DenyOut...)
		if len(after.AllowOut) >= len(before.AllowOut) || set.Address(netip.MustParseAddr("198.51.100.1")).Allowed {
			t.Fatalf("%v became %v", before, after)
		}
	})
}

func TestAGuestCannotSuggestMoreThanAHost(t *testing.T) {
	refusals := []core.NetworkEvent{
		{Host: "private.test", MatchRule: "internal-ip"},
		{DstIP: netip.MustParseAddr("192.0.2.7"), MatchRule: ByCIDR},
	}
	for _, host := range []string{
		"b.test", "all", "*.com", "0.0.0.0/0", "https://x.test", "a.test\nall", "B.test.", "allowed.test", "",
	} {
		refusals = append(refusals, core.NetworkEvent{Host: host, MatchRule: ImplicitDeny})
	}
	got := Suggest(core.Network{AllowOut: []string{"allowed.test"}}, refusals)
	if !slices.Equal(got, []Suggestion{{Rule: "192.0.2.7/32", Refusals: 1}, {Rule: "b.test", Refusals: 2}}) {
		t.Errorf("got %v", got)
	}
	if got := Suggest(core.Network{DenyOut: []string{"192.0.2.7/32"}}, refusals); got != nil {
		t.Errorf("allowing %v would close an open sandbox", got)
	}
}

func TestDenyRefusesWhatWouldChangeNothing(t *testing.T) {
	for narrow, wide := range map[string]string{
		"203.0.113.7": "203.0.113.0/24", "a.b.test": "*.b.test", "a.c.test": "tcp://*.c.test", "tcp://a.test:443": "tcp://a.test",
		"GET https://a.test/v1/admin/": "https://a.test/v1/", "github:acme/site": "https://github.com/acme/",
	} {
		network, _ := Allow(core.Network{}, []string{narrow, wide})
		if _, err := Deny(network, []string{narrow}); err == nil || !strings.Contains(err.Error(), wide) {
			t.Errorf("%s under %s: %v", narrow, wide, err)
		}
		if _, err := Deny(network, []string{wide}); err != nil {
			t.Errorf("%s over %s: %v", wide, narrow, err)
		}
	}
}

func TestDenyAlsoClosesWhatIsAllowedBeside(t *testing.T) {
	beside := []string{"https://model.test"}
	for _, c := range []struct{ allow, deny, allowed, left string }{
		{"a.test", "https://model.test", "a.test", ""},
		{"a.test", " Model.Test ", "a.test", ""},
		{"a.test", "a.test", "", "https://model.test"},
		{"a.test", "ALL", "", ""},
		{"", "0.0.0.0/0", "", ""},
		{"a.test model.test", "model.test", "a.test", ""},
	} {
		network, left, err := DenyBeside(core.Network{AllowOut: strings.Fields(c.allow)}, beside, []string{c.deny})
		if err != nil || strings.Join(network.AllowOut, " ") != c.allowed ||
			strings.Join(left, " ") != c.left || !Restricts(network) {
			t.Errorf("%+v: got %v beside %v, %v", c, network, left, err)
		}
	}
	for _, network := range []core.Network{{}, {AllowOut: []string{"*.test"}}} {
		if _, _, err := DenyBeside(network, beside, []string{"model.test"}); err == nil {
			t.Errorf("%v would still reach the host, and that was not said", network)
		}
	}
}

func TestRulesBesideNeverWidenANamedHost(t *testing.T) {
	for own, left := range map[string]int{"a.test": 1, "POST https://model.test/v1": 0, "*.test": 0} {
		if got := Beside(core.Network{AllowOut: []string{own}}, []string{"https://model.test"}); len(got) != left {
			t.Errorf("beside %s: %v", own, got)
		}
	}
}
