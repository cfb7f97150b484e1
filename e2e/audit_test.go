package e2e

import (
	"slices"
	"testing"

	"emberbox/server/api"
)

func TestTheAuditLogSaysWhoUsedATerminal(t *testing.T) {
	c := alongside(t).client(t)
	b := c.create(nil)
	b.terminal("name=work").awaitText("#")
	b.terminal("name=work").awaitText("#")
	var got []string
	for _, e := range as[[]api.Event](c.Call("GET", b.Path("/events?q=terminal_"), nil).Is(200)) {
		if e.ActorName != nil {
			got = append(got, string(e.Action)+" "+e.Metadata["name"])
		}
	}
	if !slices.Equal(got, []string{"terminal_attached work", "terminal_opened work"}) {
		t.Errorf("the events with an actor are %q", got)
	}
}
