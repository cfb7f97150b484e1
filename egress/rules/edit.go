package rules

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"emberbox/core"
)

const (
	// all stands for every destination, in Allow and Deny.
	all = "all"
	// Everywhere is the range of every address. In deny_out, it closes all that allow_out does not open.
	Everywhere = "0.0.0.0/0"
)

// IsAll reports whether a rule is the word that stands for every destination.
func IsAll(text string) bool { return strings.EqualFold(strings.TrimSpace(text), all) }

// sameAs finds a rule however the letters outside its path were typed.
func sameAs(text string) func(string) bool {
	key := func(text string) string {
		text = strings.TrimRight(strings.Join(strings.Fields(text), " "), "/.")
		if parts := strings.SplitN(text, "/", 4); len(parts) == 4 {
			return strings.ToLower(strings.Join(parts[:3], "/")) + "/" + parts[3]
		}
		return strings.ToLower(text)
	}
	return func(other string) bool { return key(other) == key(text) }
}

// sameOrRaw is sameAs that also finds a bare name's tcp:// form, which is how names stored in format 1 are read.
func sameOrRaw(text string) func(string) bool {
	same, raw := sameAs(text), sameAs(core.RawRulePrefix+text)
	return func(other string) bool { return same(other) || raw(other) }
}

// Allow returns a network with more rules in its allow list. "all" removes every rule instead.
func Allow(network core.Network, texts []string) (core.Network, error) {
	network = trimmed(network)
	for _, text := range cleanList(texts) {
		if IsAll(text) {
			network = core.Network{}
		} else if !slices.ContainsFunc(network.AllowOut, sameAs(text)) {
			network.AllowOut = append(network.AllowOut, text)
		}
	}
	return Clean(network)
}

// Deny returns a network without some allowed rules. A bare name takes its tcp:// form with it. An address
// that is not among them goes in the deny list, and "all" closes everything. It never leaves a sandbox
// unrestricted, and refuses what would have no effect.
func Deny(network core.Network, texts []string) (core.Network, error) {
	network = trimmed(network)
	texts = cleanList(texts)
	wasRestricted := len(network.AllowOut) > 0
	for _, text := range texts {
		switch {
		case IsAll(text):
			network = core.Network{}
			wasRestricted = true
		case slices.ContainsFunc(network.AllowOut, sameOrRaw(text)):
			network.AllowOut = slices.DeleteFunc(network.AllowOut, sameOrRaw(text))
		case !isBlock(text):
			return network, core.Errorf(core.BadRequest, "%.200q is not in %s %.500q, so it cannot be taken out; "+
				"the deny list takes only IP addresses, so allow just what the sandbox needs",
				text, allowList, network.AllowOut)
		case !slices.Contains(network.DenyOut, text):
			network.DenyOut = append(network.DenyOut, text)
		}
	}
	if wasRestricted {
		network = keepClosed(network)
	}
	set, err := Parse(network)
	if err != nil {
		return network, err
	}
	for _, text := range texts {
		if rule := set.stillAllowing(text); rule != "" {
			return network, core.Errorf(core.BadRequest,
				"%.200q would still be allowed by %q; deny that too, or narrow it", text, rule)
		}
	}
	return trimmed(network), nil
}

// Remove returns a network without some rules of either list. Unlike Deny, it does not mind that another rule
// allows the same. Removing the last allowed rule leaves the network closed.
func Remove(network core.Network, texts []string) (core.Network, error) {
	network = trimmed(network)
	wasRestricted := len(network.AllowOut) > 0
	for _, text := range distinct(cleanList(texts)) {
		switch {
		case slices.ContainsFunc(network.AllowOut, sameAs(text)):
			network.AllowOut = slices.DeleteFunc(network.AllowOut, sameAs(text))
		case slices.Contains(network.DenyOut, text):
			network.DenyOut = slices.DeleteFunc(network.DenyOut, sameAs(text))
		default:
			return network, core.Errorf(core.BadRequest,
				"%.200q is not among the sandbox's rules; give one as it is listed", text)
		}
	}
	if wasRestricted {
		network = keepClosed(network)
	}
	return network, nil
}

// keepClosed denies every address if the allow list is empty, since that would restrict nothing.
func keepClosed(network core.Network) core.Network {
	if len(network.AllowOut) == 0 && !slices.Contains(network.DenyOut, Everywhere) {
		network.DenyOut = append(network.DenyOut, Everywhere)
	}
	return network
}

// Covering returns a rule of the network that allows all that the given rule would, or "".
func Covering(network core.Network, text string) string {
	set, err := Parse(network)
	if err != nil {
		return ""
	}
	return set.stillAllowing(text)
}

// Opens reports whether a network, with more rules beside its own, lets some traffic through to a host or a wildcard.
// It resolves nothing, so a range counts only if it has every address.
func Opens(network core.Network, beside []string, host string) bool {
	if !Restricts(network) {
		return true
	}
	set, err := Parse(network, beside...)
	if err != nil {
		return false
	}
	domain, wildcard := strings.CutPrefix(host, "*")
	isUnder := func(rule nameRule) bool { return wildcard && strings.HasSuffix(rule.host, domain) }
	return len(set.About(host)) > 0 || slices.ContainsFunc(set.names, isUnder) || set.Address(netip.Addr{}).Allowed
}

// stillAllowing returns a rule of the set that allows all that the given rule would, or "".
func (s *Set) stillAllowing(text string) string {
	if IsAll(text) {
		return ""
	}
	var other Set
	if err := other.allow(text); err != nil {
		return ""
	}
	for _, wanted := range other.allowed {
		for _, rule := range s.allowed {
			if rule.block.Bits() <= wanted.block.Bits() && rule.block.Overlaps(wanted.block) {
				return rule.text
			}
		}
	}
	for _, wanted := range other.names {
		// A rule for a place that all repositories share is no rule for this one.
		if wanted.screenedFor != nil {
			continue
		}
		if wanted.wildcard {
			wanted.host = "*." + wanted.host
		}
		endpoint := Endpoint{Host: wanted.host, Port: wanted.port, Protocol: wanted.protocol}
		// HTTP that cannot be read is what tcp://name allows and the bare name does not.
		if wanted.raw && wanted.port == 0 {
			endpoint.Claim = ClaimsHTTP
		}
		path := (&url.URL{Path: "/" + strings.Join(wanted.path, "/")}).EscapedPath()
		// The empty method is allowed only by a rule for every method.
		for _, method := range append(wanted.methods, "") {
			if decision := s.Request(endpoint, method, path); decision.Allowed {
				return decision.Rule
			}
		}
	}
	return ""
}

// DenyBeside is Deny for a sandbox that has more rules beside its own. It returns what is left of both.
func DenyBeside(network core.Network, beside, texts []string) (_ core.Network, left []string, err error) {
	own, err := Parse(network)
	if err != nil {
		return network, beside, err
	}
	left = slices.Clone(beside)
	var rest []string
	for _, text := range cleanList(texts) {
		before := len(left)
		names := sameAs(text)
		closesAll := IsAll(text) || text == Everywhere
		left = slices.DeleteFunc(left, func(rule string) bool {
			return closesAll || names(rule) || names(hostOf(rule))
		})
		// Deny also gets what the sandbox's own rules would still allow, to take it out or to refuse.
		if len(left) == before || closesAll || !Restricts(network) || own.stillAllowing(text) != "" {
			rest = append(rest, text)
		}
	}
	network, err = Deny(network, rest)
	return network, left, err
}

// hostOf returns the host of a rule for an agent's model, which is a URL.
func hostOf(rule string) string {
	address, err := url.Parse(rule)
	if err != nil {
		return rule
	}
	return address.Hostname()
}

// Beside returns the rules in more whose hosts the network's own rules do not name.
// A rule of its own for a part of a host must not be widened.
func Beside(network core.Network, more []string) []string {
	own, err := Parse(network)
	return slices.DeleteFunc(slices.Clone(more), func(rule string) bool {
		return err != nil || len(own.About(hostOf(rule))) > 0
	})
}

// Over returns the rules that hold when some are given in place of inherited ones. A denial alone
// asks for less, so it is added to those. Anything else replaces them, and so do no rules at all.
func Over(given, inherited core.Network) core.Network {
	if Restricts(given) || len(given.DenyOut) == 0 {
		return given
	}
	denied := distinct(slices.Concat(inherited.DenyOut, given.DenyOut))
	return core.Network{AllowOut: inherited.AllowOut, DenyOut: denied}
}

// Shuts reports whether a network lets nothing out.
func Shuts(network core.Network) bool { return len(network.AllowOut) == 0 && Restricts(network) }
