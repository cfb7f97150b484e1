package propose

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/hostname"
)

// tally counts the rows of a log, by the rules that they call for.
type tally struct {
	present core.Network
	// beside are the agent's rules, which stay open whatever is proposed.
	beside []string
	// reached counts by rule, and asked by host.
	reached, asked map[string]int
	reachedHosts   map[string]bool
	// verdicts remembers what mayPropose has said.
	verdicts  map[string]bool
	truncated bool
}

func newTally(present core.Network, beside []string) *tally {
	return &tally{
		present: present, beside: beside,
		reached: map[string]int{}, asked: map[string]int{}, reachedHosts: map[string]bool{}, verdicts: map[string]bool{},
	}
}

func (t *tally) add(row core.NetworkEvent) {
	host := hostOf(row)
	switch {
	case host == "" || row.IsAside() || row.Verdict == core.Unreachable:
	case row.Kind == core.Lookup || row.Verdict == core.Blocked:
		t.count(t.asked, host)
	case slices.Contains(t.beside, row.Rule):
		t.reachedHosts[host] = true
	// The present rule may be narrower than a host and a port, as a path's is. It is then kept as it is.
	case row.Kind == core.Connection && t.mayPropose(ruleFor(host, row)):
		t.reach(host, ruleFor(host, row))
	case (row.Kind == core.Connection || row.MatchRule == rules.ByURL) && t.mayPropose(row.Rule):
		t.reach(host, row.Rule)
	}
}

func (t *tally) reach(host, rule string) {
	if t.count(t.reached, rule) {
		t.reachedHosts[host] = true
	}
}

// count reports whether there was room for the key.
func (t *tally) count(counts map[string]int, key string) bool {
	if counts[key] == 0 && len(counts) >= rules.MaxRules {
		t.truncated = true
		return false
	}
	counts[key]++
	return true
}

// mayPropose reports whether a rule is sound, and opens nothing that the sandbox is refused now.
func (t *tally) mayPropose(rule string) bool {
	verdict, known := t.verdicts[rule]
	if !known {
		// A list of denied addresses says nothing against a name.
		_, notAnAddress := netip.ParseAddrPort(strings.TrimPrefix(rule, core.RawRulePrefix))
		anyName := notAnAddress != nil && !rules.Restricts(t.present)
		verdict = isValid(rule) && (anyName || rules.Within(core.Network{AllowOut: []string{rule}}, t.present))
		t.verdicts[rule] = verdict
	}
	return verdict
}

func isValid(rule string) bool {
	_, err := rules.Enter(core.Network{AllowOut: []string{rule}}, core.Network{})
	return rule != "" && err == nil
}

// hostOf returns a row's clean name, or else its IPv4 address, or else "".
func hostOf(row core.NetworkEvent) string {
	if address := row.Address(); address.Is4() {
		return address.String()
	}
	if name := hostname.Clean(row.Host); strings.Contains(name, ".") {
		return name
	}
	return ""
}

// ruleFor returns the strictest rule that allows a connection. One that was let through unread still is.
func ruleFor(host string, row core.NetworkEvent) string {
	checked := net.ParseIP(host) == nil && !strings.HasPrefix(strings.ToLower(row.Rule), core.RawRulePrefix)
	switch {
	case checked && row.DstPort == rules.TLS.DefaultPort():
		return "https://" + host
	case checked && row.DstPort == rules.HTTP.DefaultPort():
		return "http://" + host
	}
	return core.RawRulePrefix + net.JoinHostPort(host, strconv.Itoa(int(row.DstPort)))
}

func (t *tally) proposal() core.Proposal {
	proposal := core.Proposal{Rules: []core.ProposedRule{}, LeftOut: []core.ProposedRule{}, Truncated: t.truncated}
	for rule, seen := range t.reached {
		proposal.Rules = append(proposal.Rules, core.ProposedRule{Rule: rule, Seen: seen})
	}
	for host, seen := range t.asked {
		if !t.reachedHosts[host] && isValid(host) {
			proposal.LeftOut = append(proposal.LeftOut, core.ProposedRule{Rule: host, Seen: seen})
		}
	}
	slices.SortFunc(proposal.Rules, byHost)
	slices.SortFunc(proposal.LeftOut, byHost)
	return proposal
}

func byHost(a, b core.ProposedRule) int {
	fromHost := func(rule string) string { return strings.TrimLeft(rule[strings.Index(rule, "/")+1:], "/") }
	return cmp.Or(strings.Compare(fromHost(a.Rule), fromHost(b.Rule)), strings.Compare(a.Rule, b.Rule))
}
