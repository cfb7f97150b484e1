package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"emberbox/db"
	"emberbox/secrets/vault"
	"emberbox/vm/setup"
)

const databaseFile = "emberbox.db"

// Data says where a server's state is.
type Data struct {
	Dir       string
	MasterKey string // the key's file, if it is not in Dir
}

func (d Data) keyPath() string { return cmp.Or(d.MasterKey, filepath.Join(d.Dir, keyFile)) }

func (d Data) openDatabase() (*db.DB, error) {
	path := filepath.Join(d.Dir, databaseFile)
	// It holds sandboxes' environments, and SQLite gives its other files this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	return db.OpenSQLite(path)
}

func (d Data) checkHasDatabase() error {
	if _, err := os.Stat(filepath.Join(d.Dir, databaseFile)); err != nil {
		return fmt.Errorf("%w; run this with sudo, and with the --data of a server that has been started", err)
	}
	return nil
}

// WithDatabase runs f on the database that a server has made.
func (d Data) WithDatabase(f func(*db.DB) error) error {
	if err := d.checkHasDatabase(); err != nil {
		return err
	}
	database, err := d.openDatabase()
	if err != nil {
		return err
	}
	return errors.Join(f(database), database.Close())
}

// checkKey returns nil if a file is the master key of a database. It never makes one.
func checkKey(ctx context.Context, database *db.DB, path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("read the master key: %w", err)
	}
	if _, err := vault.Open(ctx, database, path); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s is not the master key of this database", path))
	}
	return nil
}

// RotateKey seals everything under a new master key, and returns its path. With lost,
// it gives up what the old one sealed instead. It refuses while a server runs.
func (d Data) RotateKey(ctx context.Context, lost bool) (path string, err error) {
	return d.keyPath(), d.WithDatabase(func(database *db.DB) error {
		_, lock, err := setup.LockData(d.Dir)
		if err != nil {
			return err
		}
		defer lock.Close()
		if lost {
			return vault.Reset(ctx, database, d.keyPath())
		}
		return vault.Rotate(ctx, database, d.keyPath())
	})
}
