package history

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/testenv/dbtest"
)

func TestRefusalsBecomeEventsAtABoundedRate(t *testing.T) {
	database := dbtest.Open(t)
	feed, team := newFeed(database, func(string) {}), newTeam(t, database)
	for _, id := range []string{"noisy", "quiet"} {
		row := core.Sandbox{ID: id, TeamID: team.TeamID, Status: core.Active}
		testenv.Must(t, database.Sandboxes.Add(t.Context(), &core.Draft{Edit: core.Edit{Sandbox: row}}))
	}
	refusals, now := NewRefusals(feed), time.Now()
	refuse := func(sandboxID string, row core.NetworkEvent) {
		row.ID = now.UnixMicro()
		row.SandboxID = sandboxID
		row.Verdict = core.Blocked
		refusals.Note(t.Context(), []core.NetworkEvent{row})
	}
	told := func(sandboxID string) (hosts []string) {
		events, _, err := feed.Events(t.Context(), team, core.EventFilter{SandboxID: sandboxID, Ascending: true})
		testenv.Must(t, err)
		for _, event := range events {
			hosts = append(hosts, event.Details["host"])
		}
		return hosts
	}

	for i := range 1000 {
		refuse("noisy", core.NetworkEvent{Kind: core.Lookup, Host: fmt.Sprintf("host%d.test", i)})
		now = now.Add(time.Second)
	}
	for _, row := range []core.NetworkEvent{
		{Kind: core.Lookup, Host: "pypi.test", RecordType: "A"},
		{Kind: core.Lookup, Host: "PyPI.test.", RecordType: "AAAA"},
		{Kind: core.Connection, DstIP: netip.MustParseAddr("203.0.113.9"), DstPort: 22},
		{Kind: core.Lookup, Host: "its-own-name"},
		{Kind: core.Lookup, Host: "9.113.0.203.in-addr.arpa", RecordType: "PTR"},
		{Kind: core.Request, Host: "<!channel>"},
		{Kind: core.Request, Host: "busy.test", MatchRule: "limit"},
	} {
		refuse("quiet", row)
	}
	allowed := core.NetworkEvent{ID: now.UnixMicro(), SandboxID: "quiet", Host: "ok.test", Verdict: core.Allowed}
	refusals.Note(t.Context(), []core.NetworkEvent{allowed})
	if got := told("noisy"); len(got) != refusalsPerWindow {
		t.Errorf("a flood became %q", got)
	}
	if got := told("quiet"); !slices.Equal(got, []string{"pypi.test", "203.0.113.9"}) {
		t.Errorf("the events are of %q", got)
	}

	now = now.Add(refusalWindow)
	refuse("noisy", core.NetworkEvent{Kind: core.Lookup, Host: "host0.test"})
	if got := told("noisy"); len(got) != refusalsPerWindow+1 || len(refusals.recent) != 1 {
		t.Errorf("an hour later the events are of %q, and it remembers %v", got, refusals.recent)
	}
}
