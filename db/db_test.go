package db

import (
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/internal/testenv"
)

func open(t *testing.T) (d *DB, path string) {
	path = filepath.Join(t.TempDir(), "odd ?#% name.db")
	d, err := OpenSQLite(path)
	testenv.Must(t, err)
	t.Cleanup(func() { d.Close() })
	return d, path
}

func add(t *testing.T, d *DB, status core.Status) *core.Sandbox {
	team, err := d.FirstTeam(t.Context())
	sb := &core.Sandbox{ID: uuid.NewString(), TeamID: team, Status: status, Node: "here", Epoch: 1, Env: map[string]string{"TOKEN": "secret"}}
	testenv.Must(t, err, d.AddSandboxes(t.Context(), sb))
	return sb
}

func TestOneOfRacingMovesWins(t *testing.T) {
	d, _ := open(t)
	sb := add(t, d, core.Active)
	var racing sync.WaitGroup
	var won atomic.Int32
	for range 8 {
		racing.Go(func() {
			if err := d.Move(t.Context(), core.Pausing, new(*sb)); err == nil {
				won.Add(1)
			} else if core.CodeOf(err) != core.Conflict {
				t.Error(err)
			}
		})
	}
	if racing.Wait(); won.Load() != 1 {
		t.Errorf("%d won", won.Load())
	}
}

func TestMovesAreLegalOwnedAndAllOrNone(t *testing.T) {
	d, _ := open(t)
	good := add(t, d, core.Starting)
	stale, foreign := add(t, d, core.Starting), add(t, d, core.Starting)
	stale.Epoch, foreign.Node = 0, "elsewhere"
	for _, bad := range []*core.Sandbox{add(t, d, core.Paused), stale, foreign} {
		if err := d.Move(t.Context(), core.Active, good, bad); core.CodeOf(err) != core.Conflict {
			t.Errorf("moving %+v gave %v", bad, err)
		}
	}
	if now, _ := d.Sandbox(t.Context(), good.TeamID, good.ID); now.Status != core.Starting || good.Status != core.Starting {
		t.Errorf("a failed move left it %s", now.Status)
	}
	testenv.Must(t, d.Move(t.Context(), core.Deleted, good))
	if now, _ := d.Sandbox(t.Context(), good.TeamID, good.ID); now.Status != core.Deleted || len(now.Env) > 0 {
		t.Errorf("a deleted sandbox is %+v", now)
	}
}

func TestRefusesAnotherStoreAndANewerSchema(t *testing.T) {
	d, path := open(t)
	testenv.Must(t, d.Bind(t.Context(), "first"), d.Bind(t.Context(), "first"))
	if err := d.Bind(t.Context(), "second"); err == nil {
		t.Error("another store was accepted")
	}
	testenv.Must(t, d.gorm.Exec("INSERT INTO migrations (id) VALUES ('9999_future.sql')").Error)
	if _, err := OpenSQLite(path); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a newer database gave %v", err)
	}
}
