package db

import (
	"testing"
	"time"

	"emberbox/core"
	"emberbox/testenv"
)

func saveSurvey(t *testing.T, d *DB, node string, bytes map[string]int64) {
	t.Helper()
	lastEvent, err := d.Events.LastID(t.Context())
	testenv.Must(t, err, d.Space.Save(t.Context(), Survey{Node: node, LastEvent: lastEvent, BeganAt: time.Now(), Bytes: bytes}))
}

const unknown = -1

func expectReclaimable(t *testing.T, d *DB, when string, sb *core.Draft, want int64) {
	t.Helper()
	one := []core.Sandbox{sb.Sandbox}
	testenv.Must(t, d.Space.FillSandboxes(t.Context(), one))
	got := int64(unknown)
	if one[0].Reclaimable != nil {
		got = *one[0].Reclaimable
	}
	if got != want {
		t.Errorf("%s the figure is %d, want %d", when, got, want)
	}
}

func TestAFigureIsUnknownFromAChangeInItsFamilyUntilTheNextSurvey(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		parent, stranger, fork := add(t, d, core.Paused), add(t, d, core.Paused), draft(t, d, core.Paused)
		fork.ParentID = parent.ID
		testenv.Must(t, d.Sandboxes.Add(ctx, fork))
		taken := addSnapshot(t, d, parent, core.Snapshot{ID: "taken"})
		expectReclaimable(t, d, "before any survey", parent, unknown)
		saveSurvey(t, d, "a", map[string]int64{parent.ID: 0, stranger.ID: 2, fork.ID: 3, taken.ID: 4})
		expectReclaimable(t, d, "after a survey", parent, 0)

		fork.Record(core.DidDelete)
		testenv.Must(t, d.Sandboxes.Move(ctx, core.Deleted, &fork.Edit))
		expectReclaimable(t, d, "after its fork's delete", parent, unknown)
		expectReclaimable(t, d, "in another family", stranger, 2)
		snapshots := []core.Snapshot{{ID: taken.ID, TeamID: parent.TeamID, SandboxID: parent.ID}}
		fillErr := d.Space.FillSnapshots(ctx, snapshots)
		behind, err := d.Space.HasUnmeasuredDeletes(ctx, parent.TeamID)
		testenv.Must(t, fillErr, err)
		if snapshots[0].Reclaimable != nil || !behind {
			t.Errorf("the snapshot's figure is %v, and the delete is unmeasured: %t", snapshots[0].Reclaimable, behind)
		}

		saveSurvey(t, d, "a", map[string]int64{parent.ID: 7})
		expectReclaimable(t, d, "after the next survey", parent, 7)
		expectReclaimable(t, d, "once no node has it", stranger, unknown)
		if behind, err := d.Space.HasUnmeasuredDeletes(ctx, parent.TeamID); behind || err != nil {
			t.Errorf("the delete is still unmeasured: %v", err)
		}
	})
}

func TestAFleetsFiguresAddUpOverItsNodes(t *testing.T) {
	d, ctx := postgresPlace(t).connect(t), t.Context()
	sb := add(t, d, core.Paused)
	expectTeam := func(when string, bytes int64, whole bool) {
		t.Helper()
		got, err := d.Space.OfTeam(ctx, sb.TeamID)
		if err != nil || got.Bytes != bytes || got.MeasuredAt.IsZero() == whole {
			t.Errorf("%s the team has %+v: %v", when, got, err)
		}
	}
	for _, id := range []string{"a", "b"} {
		_, err := d.Nodes.Beat(ctx, core.Node{ID: id, Name: id}, false)
		testenv.Must(t, err)
	}
	saveSurvey(t, d, "of a backup", map[string]int64{sb.TeamID: 500, sb.ID: 50})
	testenv.Must(t, d.Space.ForgetOtherStores(ctx, "a"))
	saveSurvey(t, d, "a", map[string]int64{sb.TeamID: 10, sb.ID: 1})
	expectTeam("before every node has measured", 10, false)
	saveSurvey(t, d, "b", map[string]int64{sb.TeamID: 20, sb.ID: 2})
	expectTeam("on two nodes", 30, true)
	expectReclaimable(t, d, "on two nodes", sb, 3)
	testenv.Must(t, d.Nodes.SetState(ctx, "b", core.NodeLost, core.NodeReady))
	expectTeam("after a loss", 10, true)
	expectReclaimable(t, d, "after a loss", sb, 1)
}

func TestADeletedTeamGetsNoSandbox(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		late := draft(t, d, core.Starting)
		team, err := d.Teams.Create(ctx, "brief")
		testenv.Must(t, err)
		if kinds, err := d.Teams.Belongings(ctx, team.ID); len(kinds) > 0 || err != nil {
			t.Fatalf("a new team has %v: %v", kinds, err)
		}
		testenv.Must(t, d.Teams.Delete(ctx, team.ID))
		late.TeamID = team.ID
		if err := d.Sandboxes.Add(ctx, late); !core.IsNotFound(err) {
			t.Errorf("adding one gave %v", err)
		}
	})
}
