package db

import (
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/db/internal/orm"
	"emberbox/testenv"
)

// graveyard deletes things in a database, and checks which of them a purge keeps.
type graveyard struct {
	t *testing.T
	d *DB
}

func (g graveyard) sandbox(id, parentID, node string) *core.Draft {
	sb := draft(g.t, g.d, core.Paused)
	sb.ID, sb.ParentID, sb.Node = id, parentID, node
	testenv.Must(g.t, g.d.Sandboxes.Add(g.t.Context(), sb))
	return sb
}

func (g graveyard) delete(sandboxes ...*core.Draft) {
	for _, sb := range sandboxes {
		testenv.Must(g.t, g.d.Sandboxes.Move(g.t.Context(), core.Deleted, &sb.Edit))
	}
}

func (g graveyard) deleteSnapshots(snapshots ...core.Snapshot) {
	for _, s := range snapshots {
		testenv.Must(g.t, g.d.Snapshots.Delete(g.t.Context(), s.TeamID, s.ID))
	}
}

// keeps purges all that has been deleted so far, and expects the ids of the sandboxes and snapshots that are left.
func (g graveyard) keeps(want ...string) {
	g.t.Helper()
	g.keepsAt(time.Now().Add(time.Hour), want...)
}

func (g graveyard) keepsAt(before time.Time, want ...string) {
	g.t.Helper()
	const all = "SELECT id FROM sandboxes UNION ALL SELECT id FROM snapshots"
	had := count(g.t, g.d, "("+all+") every")
	purged, err := g.d.Purge(g.t.Context(), before)
	testenv.Must(g.t, err)
	var left []string
	testenv.Must(g.t, g.d.conn.With(g.t.Context()).Raw(all).Scan(&left).Error)
	slices.Sort(left)
	slices.Sort(want)
	if !slices.Equal(left, want) || purged != had-len(want) {
		g.t.Fatalf("it counted %d of %d and left %q, want %q", purged, had, left, want)
	}
}

// The cases share a database, so each ends with no sandbox or snapshot left.
var purgeCases = map[string]func(*testing.T, graveyard){
	"a row goes with all but its events, once it is old enough": func(t *testing.T, g graveyard) {
		d, ctx := g.d, t.Context()
		sb := draft(t, d, core.Paused)
		key := core.Key{ID: "key", TeamID: sb.TeamID, Restricted: true}
		testenv.Must(t, d.Keys.Add(ctx, key, "hash"))
		sb.By, sb.Metadata = key.Actor(), map[string]string{"job": "1"}
		sb.CreatedAt = time.Now().AddDate(-1, 0, 0)
		testenv.Must(t, d.Sandboxes.Add(ctx, sb))
		sb.Record(core.DidDelete)
		g.delete(sb)
		testenv.Must(t, d.AddressBooks.Save(ctx, sb.ID, core.AddressBook{Next: 1}))
		testenv.Must(t, d.Copies.Add(ctx, sb.Node, core.Copy{Subject: sb.ID}))
		rowsAre := func(want int) {
			t.Helper()
			for _, table := range []string{"labels", "shares", "address_books", "copies"} {
				if n := count(t, d, table); n != want {
					t.Errorf("%s has %d rows, want %d", table, n, want)
				}
			}
		}

		g.keepsAt(time.Now().Add(-time.Hour), sb.ID)
		rowsAre(1)
		// A later purge must not move the time that the first has noted.
		g.keepsAt(time.Now())
		rowsAre(0)
		if n := count(t, d, "events WHERE sandbox_id = ?", sb.ID); n != 1 {
			t.Errorf("%d of its events are left", n)
		}
	},
	"ancestors stay while a fork does": func(t *testing.T, g graveyard) {
		root := g.sandbox("root", "", "here")
		middle, aunt := g.sandbox("middle", "root", "here"), g.sandbox("aunt", "root", "here")
		leaf := g.sandbox("leaf", "middle", "here")
		g.delete(root, middle, aunt)
		g.keeps("root", "middle", "leaf")
		if family, _, err := g.d.Sandboxes.Family(t.Context(), leaf.TeamID, leaf.ID, 10); len(family) != 3 || err != nil {
			t.Errorf("the family is %v, %v", family, err)
		}
		g.delete(leaf)
		g.keeps()
	},
	"a source stays while its snapshot does": func(t *testing.T, g graveyard) {
		source := g.sandbox("source", "", "here")
		kept := addSnapshot(t, g.d, source, core.Snapshot{ID: "kept"})
		g.deleteSnapshots(addSnapshot(t, g.d, source, core.Snapshot{ID: "deleted"}))
		g.delete(source)
		g.keeps("source", "kept")
		// A fork of the snapshot may be on its way, so the source stays for as long as the snapshot's row.
		deletedAt := time.Now()
		g.deleteSnapshots(kept)
		g.keepsAt(deletedAt, "source", "kept")
		g.keeps()
	},
	"a snapshot stays while its fork does": func(t *testing.T, g graveyard) {
		source := g.sandbox("source", "", "here")
		taken := addSnapshot(t, g.d, source, core.Snapshot{ID: "taken", CreatedAt: time.Unix(1000, 0)})
		fork := draft(t, g.d, core.Paused)
		fork.ID, fork.ParentID, fork.SourceSnapshotID = "fork", source.ID, taken.ID
		testenv.Must(t, g.d.Sandboxes.Add(t.Context(), fork))
		g.deleteSnapshots(taken)
		g.delete(source)
		g.keeps("source", "taken", "fork")
		line, err := g.d.Ancestry(t.Context(), fork.Sandbox, time.Now())
		if err != nil || len(line) < 2 || !line[1].At.Equal(taken.CreatedAt) {
			t.Errorf("the fork descends from %+v: %v", line, err)
		}
		g.delete(fork)
		g.keeps("source", "taken")
		g.keeps()
	},
	"an idempotency key stays while its sandbox does": func(t *testing.T, g graveyard) {
		sb := g.sandbox("box", "", "here")
		g.deleteSnapshots(addSnapshot(t, g.d, sb, core.Snapshot{ID: "keyed", IdempotencyKey: "key"}))
		g.keeps("box", "keyed")
		g.delete(sb)
		g.keeps()
	},
	"a sandbox stays while its network log does": func(t *testing.T, g graveyard) {
		g.delete(g.sandbox("logged", "", "here"))
		testenv.Must(t, g.d.Traffic.Save(t.Context(), []core.NetworkEvent{{SandboxID: "logged", ID: 1}}))
		g.keeps("logged")
		testenv.Must(t, g.d.Traffic.Expire(t.Context(), time.Now()))
		g.keeps()
	},
	"a row stays while a node may have its files": func(t *testing.T, g graveyard) {
		d, now := g.d, time.Now()
		for _, n := range []core.Node{
			{ID: "up", State: core.NodeReady, SeenAt: now.Add(time.Hour)},
			{ID: "down", State: core.NodeReady, SeenAt: now.Add(-time.Hour)},
			{ID: "lost", State: core.NodeLost, SeenAt: now.Add(-time.Hour)},
		} {
			execSQL(t, d, "INSERT INTO nodes VALUES (?, '', '', ?, '{}', ?)", n.ID, n.State, n.SeenAt.UnixMicro())
			g.delete(g.sandbox("on "+n.ID, "", n.ID))
		}
		g.delete(g.sandbox("copied", "", ""))
		testenv.Must(t, d.Copies.Add(t.Context(), "up", core.Copy{Subject: "copied"}))
		// The lost node may still be running this sandbox, which was recovered on another node and deleted there.
		g.delete(g.sandbox("recovered", "", "up"))
		execSQL(t, d, "UPDATE sandboxes SET created = ? WHERE id = 'recovered'", now.Add(-2*time.Hour).UnixMicro())
		source := g.sandbox("source", "", "up")
		g.deleteSnapshots(
			addSnapshot(t, d, source, core.Snapshot{ID: "taken on lost", Node: "lost", CreatedAt: now}),
			addSnapshot(t, d, source, core.Snapshot{ID: "before the silence", CreatedAt: now.Add(-2 * time.Hour)}),
			addSnapshot(t, d, source, core.Snapshot{ID: "after the silence", CreatedAt: now}),
		)
		g.delete(source)
		g.keeps("on down", "on lost", "copied", "recovered", "source", "taken on lost", "before the silence")

		// A lost node that is heard from again stays lost until it has caught up.
		execSQL(t, d, "UPDATE nodes SET seen = ?", now.Add(time.Hour).UnixMicro())
		testenv.Must(t, d.Copies.Remove(t.Context(), "up", "copied"))
		g.keeps("on down", "on lost", "copied", "recovered", "source", "taken on lost", "before the silence")
		execSQL(t, d, "UPDATE nodes SET state = 'ready'")
		g.keeps()
	},
	"nodes that purge at once share the rows": func(t *testing.T, g graveyard) {
		sandboxes := make([]*core.Draft, 2*orm.IDBatch+1)
		for i := range sandboxes {
			sandboxes[i] = draft(t, g.d, core.Deleted)
		}
		testenv.Must(t, g.d.Sandboxes.Add(t.Context(), sandboxes...))
		var purging errgroup.Group
		var total atomic.Int64
		for range 3 {
			purging.Go(func() error {
				rows, err := g.d.Purge(t.Context(), time.Now().Add(time.Hour))
				total.Add(int64(rows))
				return err
			})
		}
		testenv.Must(t, purging.Wait())
		if left := count(t, g.d, "sandboxes"); left != 0 || int(total.Load()) != len(sandboxes) {
			t.Errorf("they counted %d, and left %d", total.Load(), left)
		}
	},
}

func TestPurge(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d := p.connect(t)
		for _, name := range slices.Sorted(maps.Keys(purgeCases)) {
			t.Run(name, func(t *testing.T) { purgeCases[name](t, graveyard{t, d}) })
		}
	})
}
