package db

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// installSetting is the id of the one store that an SQLite database belongs to, or of a fleet.
const installSetting = "install_id"

// DashboardSetting is where the last server's dashboard was, for links that are made outside a request.
const DashboardSetting = "dashboard_url"

// ErrNotEmpty means that a database has been used.
var ErrNotEmpty = errors.New("the PostgreSQL database is not empty")

// Settings has the queries for named values.
type Settings struct{ conn *engine.Conn }

type setting struct {
	Name  string `gorm:"primaryKey"`
	Value string
}

// Get returns a named value, or "".
func (q Settings) Get(ctx context.Context, name string) (string, error) {
	var row setting
	err := q.conn.With(ctx).Where("name = ?", name).Find(&row).Error
	return row.Value, err
}

// Set stores a named value.
func (q Settings) Set(ctx context.Context, name, value string) error {
	return orm.Put(q.conn.With(ctx), &setting{Name: name, Value: value})
}

// setOnce stores a value unless the name has a value already, and returns the value that the name then has.
func (q Settings) setOnce(ctx context.Context, name, value string) (string, error) {
	if err := orm.Add(q.conn.With(ctx), &setting{Name: name, Value: value}); err != nil {
		return "", err
	}
	return q.Get(ctx, name)
}

// Bind ties a new database to a store, and refuses any other store from then on.
func (d *DB) Bind(ctx context.Context, installID string) error {
	bound, err := d.Settings.setOnce(ctx, installSetting, installID)
	if err != nil || bound == installID {
		return err
	}
	return fmt.Errorf("the database belongs to install %s and the store to %s; "+
		"put back the pair that were made together, or start with an empty --data", bound, installID)
}

// FleetID returns the id of the fleet that has this database. It makes an id if there is none.
func (d *DB) FleetID(ctx context.Context) (id string, err error) {
	// The transaction makes this wait for a Convert that is bringing an id.
	err = d.Transact(ctx, func(tx *DB) error {
		id, err = tx.Settings.setOnce(ctx, installSetting, uuid.NewString())
		return err
	})
	return id, err
}

// Convert copies all of an SQLite database into an empty PostgreSQL one, in one commit, and counts the rows.
// No server may be using either database.
func Convert(ctx context.Context, from, to *DB) (rows int64, err error) {
	err = to.conn.WriteAlone(ctx, func(tx engine.Tx) error {
		id, err := Settings{tx.Conn()}.Get(ctx, installSetting)
		if err != nil {
			return err
		}
		if id != "" {
			return ErrNotEmpty
		}
		rows, err = engine.CopyTables(ctx, from.conn, tx)
		return err
	})
	return rows, err
}
