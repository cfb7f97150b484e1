package db

import (
	"slices"
	"testing"

	"emberbox/core"
	"emberbox/testenv"
)

func TestTheAuditLogRemembersWhoIsGoneAndBoundsRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		team, err := d.Teams.First(ctx)
		live, gone := core.Key{ID: "a", TeamID: team, Name: "live"}, core.Key{ID: "b", TeamID: team, Name: "gone"}
		refusals := slices.Repeat([]core.Event{core.NewEvent(gone.Actor(), core.DidRefuseCall)}, 1005)
		testenv.Must(t, err,
			d.Keys.Add(ctx, live, "1"), d.Keys.Add(ctx, gone, "2"),
			d.EndedKeys.Add(ctx, gone.ID, "rotated"), d.EndedKeys.Add(ctx, gone.ID, "revoked"), d.Keys.Remove(ctx, gone.ID),
			d.Events.Add(ctx, core.NewEvent(live.Actor(), core.DidCreateKey, "name", "wanted")),
			d.Events.Add(ctx, refusals...))

		if ended, err := d.EndedKeys.ByHash(ctx, "2"); err != nil || ended.Key.Name != "gone" || ended.Reason != "revoked" {
			t.Errorf("the ended key is %+v, %v", ended, err)
		}
		if events := count(t, d, "events"); events != 1001 {
			t.Errorf("%d events are kept", events)
		}
		all := []core.Doer{{ID: "b", Name: "gone (key)", Gone: true}, {ID: "a", Name: "live (key)"}}
		for hideAccess, want := range map[bool][]core.Doer{false: all, true: all[1:]} {
			if got, err := d.Events.Doers(ctx, team, hideAccess); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %+v, %v, want %+v", got, err, want)
			}
		}
		filter := core.EventFilter{Page: core.Page{Limit: 5}, Matches: func(e core.Event) bool { return e.Details["name"] != "" }}
		if found, next, err := d.Events.Browse(ctx, team, filter); err != nil || len(found) != 1 || next != 0 {
			t.Errorf("a search found %d, up to %d: %v", len(found), next, err)
		}
	})
}
