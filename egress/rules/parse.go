package rules

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/internal/hostname"
)

// Limits on one sandbox's rules.
const (
	MaxRules      = 1000 // in each list
	maxRuleLength = 2048
)

// The two lists, as errors name them.
var (
	allowList = core.Field("allow_out")
	denyList  = core.Field("deny_out")
	// inAllowList goes before a faulty rule. A person has just typed that rule, and needs no pointer to it.
	inAllowList = core.Phrase{API: "allow_out: "}
)

// Clean returns a network as it is stored and read back: as it was written, but
// trimmed, and with /32 after a bare address. A bad rule is a core.BadRequest.
func Clean(network core.Network) (core.Network, error) {
	clean := trimmed(network)
	_, err := Parse(clean)
	return clean, err
}

// trimmed is Clean without the check. Its lists are copies.
func trimmed(network core.Network) core.Network {
	return core.Network{AllowOut: cleanList(network.AllowOut), DenyOut: cleanList(network.DenyOut)}
}

func cleanList(texts []string) []string {
	clean := make([]string, len(texts))
	for i, text := range texts {
		clean[i] = strings.TrimSpace(text)
		if addr, err := netip.ParseAddr(clean[i]); err == nil && addr.Is4() {
			clean[i] += "/32"
		}
	}
	return clean
}

// Parse reads a clean network, and more rules to allow beside its own.
func Parse(network core.Network, beside ...string) (*Set, error) {
	if n := max(len(network.AllowOut), len(network.DenyOut)); n > MaxRules {
		return nil, core.Errorf(core.BadRequest,
			"%s and %s may each have %d rules at most, not %d; use wildcards or wider ranges", allowList, denyList, MaxRules, n)
	}
	s := &Set{restricted: len(network.AllowOut) > 0}
	for _, text := range slices.Concat(network.AllowOut, beside) {
		if err := s.allow(text); err != nil {
			return nil, core.Errorf(core.BadRequest, "%s%.200q %v", inAllowList, text, err)
		}
	}
	for _, text := range network.DenyOut {
		block, err := parseBlock(text)
		if err != nil {
			return nil, core.Errorf(core.BadRequest, "%.200q is not an IPv4 address or range, "+
				"which is all that %s takes; to keep a name out, list the others in %s", text, denyList, allowList)
		}
		s.denied = append(s.denied, block)
	}
	return s, nil
}

var errIPv6 = errors.New("is IPv6, which sandboxes do not have; give an IPv4 address or a name")

func parseBlock(text string) (addressRule, error) {
	block, err := netip.ParsePrefix(text)
	if _, addrErr := netip.ParseAddr(text); addrErr == nil || err == nil && !block.Addr().Is4() {
		err = errIPv6
	}
	return addressRule{text, block.Masked()}, err
}

func isBlock(text string) bool {
	_, err := parseBlock(text)
	return err == nil
}

var methodsAndRest = regexp.MustCompile(`^([A-Za-z]+(?:\s*[,|]\s*[A-Za-z]+)*)\s+(\S+)$`)

func (s *Set) allow(text string) error {
	block, err := parseBlock(text)
	if err == nil {
		s.allowed = append(s.allowed, block)
		return nil
	}
	if errors.Is(err, errIPv6) {
		return err
	}
	// This matches nothing, so Enter refuses it, but stored rules may have it.
	if text == "*" {
		return nil
	}
	if len(text) > maxRuleLength {
		return fmt.Errorf("is longer than %d bytes", maxRuleLength)
	}
	rule := nameRule{text: text}
	rest := text
	if parts := methodsAndRest.FindStringSubmatch(text); parts != nil {
		rest = parts[2]
		if err := rule.parseMethods(parts[1]); err != nil {
			return err
		}
	}
	switch lower := strings.ToLower(rest); {
	case strings.Contains(rest, "://"):
		err = rule.parseURL(rest)
	case strings.HasPrefix(lower, githubScheme):
		return s.allowRepository(rule, lower[len(githubScheme):])
	case rule.methods != nil:
		err = errors.New("has a method but no scheme; write it like GET https://example.com/v1/")
	default:
		err = rule.parseName(rest)
	}
	s.names = append(s.names, rule)
	return err
}

var knownMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
	"QUERY", "PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT",
}

func (r *nameRule) parseMethods(text string) error {
	isSeparator := func(c rune) bool { return c < 'A' || c > 'Z' }
	for method := range strings.FieldsFuncSeq(strings.ToUpper(text), isSeparator) {
		if !slices.Contains(knownMethods, method) {
			return fmt.Errorf("begins with %q, which is not an HTTP method; "+
				"write one rule in each entry, such as GET https://example.com/v1/", method)
		}
		r.methods = append(r.methods, method)
	}
	return nil
}

func (r *nameRule) parseName(text string) error {
	if strings.ContainsAny(text, ":/") {
		return errors.New("is not a host name or an IPv4 range; a port or a path needs a scheme, " +
			"as in https://example.com:8443/v1/, and a range is written like 203.0.113.0/24")
	}
	name, wildcard := strings.CutPrefix(text, "*.")
	host := hostname.Clean(name)
	if host == "" {
		return errors.New("is not a host name or an IPv4 address; " +
			"write one rule in each entry, such as example.com, *.example.com or 203.0.113.7")
	}
	r.host, r.wildcard = host, wildcard
	return nil
}

var schemes = map[string]Protocol{"http": HTTP, "ws": HTTP, "https": TLS, "wss": TLS}

func (r *nameRule) parseURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || strings.ContainsAny(text, " \t\r\n"):
		return errors.New("is not a URL; write one rule in each entry, such as https://example.com/v1/")
	case schemes[u.Scheme] == Opaque && u.Scheme != "tcp":
		return errors.New("has a scheme other than https, http or tcp; " +
			"for other protocols, allow the host's name, or one port as in tcp://example.com:22")
	case u.User != nil || strings.ContainsAny(text, "?#"):
		return errors.New("has a user, a query or a fragment, which rules cannot hold; end it at the path")
	}
	r.protocol = schemes[u.Scheme]
	r.raw = u.Scheme == "tcp"
	if r.raw && (r.methods != nil || strings.Trim(u.Path, "/") != "") {
		return errors.New("has a method or a path, but tcp:// does not read requests; " +
			"write tcp://example.com:443, or a rule with https://")
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return errors.New("has a port that is not between 1 and 65535")
		}
		r.port = uint16(port)
	} else if !r.raw {
		r.port = r.protocol.DefaultPort()
	}
	if err := r.parseHost(u.Hostname()); err != nil {
		return err
	}
	path := strings.TrimSuffix(u.EscapedPath(), "/*")
	segments, plain := decodedSegments(strings.TrimRight(Normalise(path), "/"))
	if !plain || strings.Contains(path, "*") {
		return errors.New("has a * or a hidden .. in its path; " +
			"a path already covers all that is under it, so end it before that")
	}
	r.path = segments
	return nil
}

// parseHost reads a URL's host, which may be an address.
func (r *nameRule) parseHost(text string) error {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return r.parseName(text)
	}
	if !addr.Is4() {
		return errIPv6
	}
	r.host = addr.String()
	r.isAddress = true
	return nil
}
