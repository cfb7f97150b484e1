package template

import (
	"testing"

	"emberbox/core"
	"emberbox/vm/store"
)

func TestADeletedTeamKeepsNoWarmImage(t *testing.T) {
	f := newFixture(t)
	team, err := f.db.Teams.Create(t.Context(), "brief")
	must(t, err)
	ours := f.putWarm(f.get("base"), core.DefaultSize)
	theirs := f.putWarm(f.catalog.base(team.ID), core.DefaultSize)
	must(t, f.db.Teams.Delete(t.Context(), team.ID))
	f.collect()
	if !f.store.Has(store.Images, ours) || f.store.Has(store.Images, theirs) {
		t.Error("the deleted team's image is not the only one to have gone")
	}
}
