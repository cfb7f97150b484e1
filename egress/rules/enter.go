package rules

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"emberbox/core"
)

// Enter is Clean for rules that somebody has just written. It also refuses a rule in allow_out that can
// match nothing, and says what was probably meant. Rules that present has already are let through, so
// that an old mistake never stands in the way of another change.
func Enter(next, present core.Network) (core.Network, error) {
	clean, err := Clean(next)
	if err != nil {
		return clean, err
	}
	for _, text := range clean.AllowOut {
		mistake := mistakeIn(text)
		if mistake != nil && !slices.ContainsFunc(present.AllowOut, sameOrRaw(text)) {
			return clean, core.Errorf(core.BadRequest, "%s%.200q %v", inAllowList, text, mistake)
		}
	}
	return clean, nil
}

var (
	toOpenAll = core.Advice(
		"to open all that is public, give no rules, or run: emberbox network allow SANDBOX all",
		"to open all that is public, choose Open, or Open everything in the menu of a sandbox's rules")
	toCloseAll = core.Phrase{
		API:  "to close everything, put " + Everywhere + " in deny_out, or run: emberbox network deny SANDBOX all",
		CLI:  "to close everything, give --deny all, or run: emberbox network deny SANDBOX all",
		Page: "to close everything, choose None, or Close everything in the menu of a sandbox's rules",
	}
)

var (
	errOwnAddress = errors.New("is the sandbox itself, which needs no rule; " +
		"to reach a server outside, allow its own name or address")

	loopback  = netip.MustParsePrefix("127.0.0.0/8")
	localhost = netip.MustParseAddr("127.0.0.1")
	// notUnicast is multicast, reserved space and the broadcast address, none of which TCP can reach.
	notUnicast = netip.MustParsePrefix("224.0.0.0/3")
)

// mistakeIn says why a rule that parses can match nothing. It returns nil for one that can.
func mistakeIn(text string) error {
	if text == "*" {
		return core.Errorf(core.BadRequest, "matches no host, so it would cut the sandbox off; "+
			"for the names under one domain write *.example.com; %s", toOpenAll)
	}
	var s Set
	if err := s.allow(text); err != nil {
		return err
	}
	if len(s.allowed) > 0 {
		return mistakeInBlock(s.allowed[0].block)
	}
	rule := s.names[0]
	switch {
	case rule.isAddress:
		return mistakeInBlock(netip.PrefixFrom(netip.MustParseAddr(rule.host), 32))
	case rule.host == "localhost" || strings.HasSuffix(rule.host, ".localhost"):
		return errOwnAddress
	// A company's resolver may know a name of one word. A final dot or a scheme shows that a host is meant.
	case !strings.ContainsAny(text, ".:") && !strings.Contains(rule.host, "."):
		return mistakeInWord(rule.host)
	}
	return nil
}

// mistakeInBlock accepts private ranges, because an operator can open them.
func mistakeInBlock(block netip.Prefix) error {
	inside := func(outer netip.Prefix) bool { return outer.Bits() <= block.Bits() && outer.Overlaps(block) }
	switch {
	// Another loopback address may be the server's resolver, and allow lookups.
	case inside(loopback) && block.Contains(localhost):
		return errOwnAddress
	case block.Addr().IsUnspecified() && block.Bits() >= 8:
		return errors.New("is no host's address; every address is written " + Everywhere)
	case inside(notUnicast):
		return errors.New("is multicast or reserved, and only TCP and DNS leave a sandbox; allow a host's own name or address")
	}
	return nil
}

func mistakeInWord(word string) error {
	switch word {
	case all, "any", "anywhere", "everything", "internet", "public":
		return core.Errorf(core.BadRequest, "is not a host name; %s", toOpenAll)
	case "none", "nothing", "nowhere":
		return core.Errorf(core.BadRequest, "is not a host name; %s", toCloseAll)
	case "github":
		return errors.New("is not a whole host name; write github:owner/repo for one repository, or github.com")
	}
	return core.Errorf(core.BadRequest, "is not a whole host name, and a rule cannot name a tool or a service; "+
		"allow the hosts that it uses, such as %s.example.com, which %s lists once it has tried them; "+
		"if your own DNS has a host of this name, write %q, with the dot",
		word, core.Advice("`emberbox network log SANDBOX --blocked`", "the sandbox's Network tab"), word+".")
}
