package rules

import (
	"slices"
	"testing"

	"emberbox/core"
)

func TestSuggestOffersTheNarrowestRule(t *testing.T) {
	lookup := func(host, recordType string) core.NetworkEvent {
		return core.NetworkEvent{Kind: core.Lookup, Host: host, RecordType: recordType, MatchRule: ImplicitDeny}
	}
	request := func(method string, port uint16, path string) core.NetworkEvent {
		return core.NetworkEvent{
			Kind: core.Request, Host: "api.test", DstPort: port, Method: method, Path: path, MatchRule: ImplicitDeny,
		}
	}
	ofRequest := func(rule string) []Suggestion { return []Suggestion{{Rule: rule, Host: "api.test", Refusals: 1}} }
	network := core.Network{AllowOut: []string{"deb.test", "GET https://api.test/v1/", "http://api.test:8080/v1/"}}
	curl := []core.NetworkEvent{lookup("a.test", "A"), lookup("a.test", "AAAA")}
	for name, c := range map[string]struct {
		refusals []core.NetworkEvent
		want     []Suggestion
	}{
		"one curl":         {curl, []Suggestion{{Rule: "a.test", Refusals: 1}}},
		"two curls":        {slices.Concat(curl, curl), []Suggestion{{Rule: "a.test", Refusals: 2}}},
		"a service record": {[]core.NetworkEvent{lookup("_http._tcp.deb.test", "SRV")}, nil},
		"resolves by now":  {[]core.NetworkEvent{lookup("api.test", "A")}, nil},
		"another path":     {[]core.NetworkEvent{request("GET", 443, "/v2/x")}, ofRequest("GET https://api.test/v2/x")},
		"another method":   {[]core.NetworkEvent{request("PUT", 443, "/v1/x")}, ofRequest("PUT https://api.test/v1/x")},
		"another scheme":   {[]core.NetworkEvent{request("GET", 8080, "/x")}, ofRequest("GET http://api.test:8080/x")},
		"allowed by now":   {[]core.NetworkEvent{request("GET", 443, "/v1/x")}, nil},
		"a wildcard":       {[]core.NetworkEvent{request("GET", 443, "/*")}, ofRequest("")},
		"a second rule":    {[]core.NetworkEvent{request("GET", 443, "/x\nall")}, ofRequest("")},
	} {
		if got := Suggest(network, c.refusals); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOpensKnowsWildcardsAndTheAgentsRules(t *testing.T) {
	network := core.Network{AllowOut: []string{"*.a.test", "GET https://eu.b.test/v1/", "203.0.113.0/24"}}
	for host, want := range map[string]bool{
		"x.a.test": true, "*.a.test": true, "eu.b.test": true, "*.b.test": true, "model.test": true,
		"a.test": false, "us.b.test": false, "*.c.test": false,
	} {
		if got := Opens(network, []string{"https://model.test"}, host); got != want {
			t.Errorf("%s: got %v", host, got)
		}
	}
}
