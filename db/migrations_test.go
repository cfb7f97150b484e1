package db

import (
	"path/filepath"
	"testing"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/internal/testenv"
)

func TestRowsOfTheFirstSchemaSurviveEveryMigration(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	old, openErr := gorm.Open(sqlite.Open(path))
	first, err := migrationFiles.ReadFile("migrations/0001_sandboxes.sql")
	testenv.Must(t, openErr, err)
	testenv.Must(t, old.Exec(string(first)+`
		CREATE TABLE migrations (id TEXT PRIMARY KEY);
		INSERT INTO migrations VALUES ('0001_sandboxes.sql');
		INSERT INTO teams VALUES ('team', 'default', 1);
		INSERT INTO api_keys VALUES ('key', 'team', 'cli', 'hash', 1);
		INSERT INTO sandboxes VALUES ('box', 'team', 'Old', 'old', '', 'paused', 1, 256, 1024, NULL, NULL, 'node', 1, '', '', '{}', 'image', FALSE, 0, 0, '', 1, 1, 0, 0);
		INSERT INTO events VALUES (7, 'team', 'box', 'Old', 'old', 'paused', 'request', 'key', '{"a": "b"}', '', 1)`).Error, (&DB{gorm: old}).Close())

	d, err := OpenSQLite(path)
	testenv.Must(t, err)
	defer d.Close()
	sb, sandboxErr := d.Sandbox(t.Context(), "team", "box")
	events, _, err := d.Events(t.Context(), "team", core.EventFilter{Category: "sandbox"})
	key, keyErr := d.KeyByHash(t.Context(), "hash")
	testenv.Must(t, sandboxErr, keyErr, err)
	if key.Role != core.Owner || key.Expired() || events[0].ActorID != key.ID {
		t.Errorf("the key is %+v", key)
	}
	if sb.PauseImage != "image" || sb.PreviewAccess != core.PublicAccess || len(events) != 1 || events[0].ID != 7 || events[0].Details["a"] != "b" {
		t.Errorf("got %+v and %+v", sb, events)
	}
}
