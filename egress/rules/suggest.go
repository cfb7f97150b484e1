package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/internal/hostname"
)

// Suggestion is something that was refused, with the narrowest rule that would allow it.
type Suggestion struct {
	// Rule is empty for a request that no rule can name exactly.
	Rule string
	// Host is set for a request. It is the rule that opens the whole host.
	Host     string
	Refusals int
}

// Name is what a list shows of it.
func (s Suggestion) Name() string { return cmp.Or(s.Rule, s.Host) }

const maxSuggestions = 20

// Suggest returns, in the order of their rules, the first hosts and requests among refusals that are still not allowed.
// The guest chose them, so none is a wildcard, a range or a word such as "all".
func Suggest(network core.Network, refusals []core.NetworkEvent) (suggestions []Suggestion) {
	set, err := Parse(network)
	if err != nil || !Restricts(network) {
		return nil
	}
	// One attempt looks a name up once for each type of record, so the types are counted apart.
	type tally struct{ rule, recordType string }
	counts := map[tally]int{}
	for _, e := range refusals {
		byRules := e.MatchRule == ImplicitDeny || e.MatchRule == ByCIDR
		next := set.suggestionFor(e)
		if !byRules || e.IsAside() || !strings.Contains(next.Name(), ".") || set.allowsNow(e, next) {
			continue
		}
		at := slices.IndexFunc(suggestions, func(s Suggestion) bool { return s.Name() == next.Name() })
		if at < 0 && len(suggestions) == maxSuggestions {
			continue
		}
		if at < 0 {
			at = len(suggestions)
			suggestions = append(suggestions, next)
		}
		// A connection is an attempt, as a lookup of an address is.
		key := tally{next.Name(), cmp.Or(e.RecordType, "A")}
		counts[key]++
		suggestions[at].Refusals = max(suggestions[at].Refusals, counts[key])
	}
	slices.SortFunc(suggestions, func(a, b Suggestion) int { return strings.Compare(a.Name(), b.Name()) })
	return suggestions
}

// allowsNow reports whether the rules have come to allow what a suggestion is for.
func (s *Set) allowsNow(e core.NetworkEvent, suggestion Suggestion) bool {
	// Any rule for a part of the host lets its name be looked up.
	if e.Kind == core.Lookup && len(s.About(suggestion.Rule)) > 0 {
		return true
	}
	return s.stillAllowing(suggestion.Name()) != ""
}

// suggestionFor returns the rule for the one request, name or address that an event is about.
func (s *Set) suggestionFor(e core.NetworkEvent) Suggestion {
	host := hostname.Clean(e.Host)
	whole := host
	if addr := e.Address(); addr.Is4() {
		host = addr.String()
		whole = host + "/32"
	}
	if e.Kind == core.Request {
		return Suggestion{Rule: s.ruleForRequest(host, e), Host: whole}
	}
	return Suggestion{Rule: whole}
}

// ruleForRequest returns the rule for a request's method and path, or "" if no rule can say just that.
// The log has no scheme, so that is taken from the rule which let the connection in.
func (s *Set) ruleForRequest(host string, e core.NetworkEvent) string {
	// A rule would read a final * as all that is under the path.
	if !strings.HasPrefix(e.Path, "/") || strings.Contains(e.Path, "*") {
		return ""
	}
	for _, scheme := range []string{"https", "http"} {
		protocol := schemes[scheme]
		if admitted, _ := s.Connection(Endpoint{Host: host, Port: e.DstPort, Protocol: protocol}); !admitted.Allowed {
			continue
		}
		authority := host
		if e.DstPort != protocol.DefaultPort() {
			authority = fmt.Sprint(host, ":", e.DstPort)
		}
		rule := e.Method + " " + scheme + "://" + authority + Normalise(e.Path)
		if slices.Contains(knownMethods, e.Method) && mistakeIn(rule) == nil {
			return rule
		}
	}
	return ""
}
