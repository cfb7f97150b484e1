package db

import (
	"maps"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/testenv"
)

// full returns a value that has something in every field, however deep, so that its JSON has every name.
func full[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem())
	return value
}

func fill(v reflect.Value) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
		return
	case netip.Addr:
		v.Set(reflect.ValueOf(netip.MustParseAddr("203.0.113.7")))
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x"), element)
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// storeOneOfEach fills every column that holds JSON. Every id is "x".
func storeOneOfEach(t *testing.T, d *DB) {
	ctx := t.Context()
	execSQL(t, d, "INSERT INTO teams (id, name, created) VALUES ('x', '', 1)")
	key := full[core.Key]()
	key.ParentID = ""
	sb := &core.Draft{Edit: core.Edit{Sandbox: full[core.Sandbox]()}}
	sb.Status = core.Paused
	sb.Attempt = new(full[core.Attempt]())
	sb.AttemptRun = core.Run{ID: "x", Status: core.RunQueued}
	_, beatErr := d.Nodes.Beat(ctx, full[core.Node](), false)
	testenv.Must(t,
		beatErr,
		d.Teams.Save(ctx, full[core.Team]()),
		d.Keys.Add(ctx, key, "hash"),
		d.Secrets.Add(ctx, full[core.Secret](), "sealed"),
		d.Templates.Save(ctx, full[core.Template]()),
		d.Sandboxes.Add(ctx, sb),
		d.Runs.Save(ctx, &sb.Edit, full[core.Run](), full[core.Process]()),
		d.AddressBooks.Save(ctx, sb.ID, full[core.AddressBook]()),
		d.Snapshots.Begin(ctx, full[core.Snapshot]()),
		d.Bundles.StorePause(ctx, full[core.Bundle](), sb.Sandbox, full[core.StoredState]()),
		d.conn.With(ctx).Create(&past{"x", full[core.Past]()}).Error,
		d.Webhooks.Add(ctx, core.Webhook{ID: "x", TeamID: "x", Events: []string{core.AllEvents}}),
		d.Events.Add(ctx, full[core.Event]()),
		d.Traffic.Save(ctx, []core.NetworkEvent{full[core.NetworkEvent]()}),
	)
}

// Several of the stored types are also in requests or answers, so a change to the API could change them unawares.
// A new field only needs adding to the file. A name that changes or goes needs a migration, and older nodes still write it.
func TestStoredJSONKeepsItsNames(t *testing.T) {
	const pinned = "testdata/stored_json.txt"
	text, err := os.ReadFile(pinned)
	testenv.Must(t, err)
	want := map[string]string{}
	for line := range strings.Lines(string(text)) {
		column, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		want[column] = value
	}
	onBoth(t, func(t *testing.T, p place) {
		d := p.connect(t)
		storeOneOfEach(t, d)
		got := jsonColumns(t, d)
		for _, column := range slices.Sorted(maps.Keys(got)) {
			if got[column] != want[column] {
				t.Errorf("%s does not have this line:\n%s %s", pinned, column, got[column])
			}
		}
		for column := range want {
			if got[column] == "" {
				t.Errorf("%s no longer holds JSON", column)
			}
		}
	})
}

// jsonColumns returns, by table.column, the JSON objects and lists in the first row of each table.
func jsonColumns(t *testing.T, d *DB) map[string]string {
	found := map[string]string{}
	for _, table := range engine.Tables {
		row := map[string]any{}
		testenv.Must(t, d.conn.With(t.Context()).Table(table).Limit(1).Find(&row).Error)
		for column, value := range row {
			if text, ok := value.(string); ok && strings.IndexAny(text, "{[") == 0 {
				found[table+"."+column] = text
			}
		}
	}
	return found
}
