package db

import (
	"context"
	"fmt"
	"time"

	"emberbox/core"
	"emberbox/db/identity"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

const (
	// maxPurged bounds the rows that one call of Purge deletes. A commit has at most orm.IDBatch of them.
	maxPurged = 10_000

	// isDeleted is spelled as in the partial indexes.
	isDeleted = "status = 'deleted'"
)

// purgeableSnapshot is a condition on deleted snapshots, as s. A key must answer a replay while its sandbox exists.
const purgeableSnapshot = `(idempotency_key = ''
	OR EXISTS (SELECT 1 FROM sandboxes WHERE id = s.sandbox_id AND status = 'deleted'))
	AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE parent_id = s.sandbox_id AND parent_id <> '' AND source_snapshot_id = s.id)`

// purgeableSandbox is a condition on deleted sandboxes, as s.
// A sandbox goes only after all its forks and snapshots have, so a line of ancestors never has a gap.
const purgeableSandbox = `NOT EXISTS (SELECT 1 FROM sandboxes WHERE parent_id = s.id AND parent_id <> '')
	AND NOT EXISTS (SELECT 1 FROM snapshots WHERE sandbox_id = s.id)
	AND NOT EXISTS (SELECT 1 FROM network_events WHERE sandbox_id = s.id)
	AND NOT EXISTS (SELECT 1 FROM copies WHERE subject = s.id AND copies.node <> s.node)`

// onNoAbsentNode returns a condition on sandboxes or snapshots, as s: no node that is down or lost can have their files.
//
// Nothing records that a node once ran a sandbox, or fetched a snapshot that is now deleted. So an absent node may
// have anything that was made before it fell silent. A node that never returns keeps only those rows from going.
func (d *DB) onNoAbsentNode() string {
	const none = `NOT EXISTS (SELECT 1 FROM nodes WHERE (state = '%s' OR NOT (%s))
		AND (nodes.id = s.node OR s.created <= seen + %d))`
	return fmt.Sprintf(none, core.NodeLost, d.Nodes.isUp(), core.NodeSilence.Microseconds())
}

// Purge forgets sandboxes and snapshots that were deleted before a time, with all their rows except their events.
// It returns how many it forgot, which is bounded, so call it again until that is zero. Any node may call it.
//
// It keeps a row that is still needed:
//   - a sandbox that has a snapshot, a fork or a network log left, which are read through the sandbox and its shares
//   - a snapshot with an idempotency key, while its sandbox exists
//   - a snapshot that has a fork left, because only its row says which moment the fork began with
//   - whatever a node may still have a VM or files of, because the row is what tells that node to remove them
//
// A row counts as deleted from when a Purge first finds it so. That is never too early, whichever release deleted it.
func (d *DB) Purge(ctx context.Context, before time.Time) (rows int, err error) {
	for _, kind := range []struct{ table, purgeable string }{
		{"snapshots", purgeableSnapshot},
		{"sandboxes", purgeableSandbox},
	} {
		if err := d.noteDeletions(ctx, kind.table); err != nil {
			return rows, fmt.Errorf("note when %s were deleted: %w", kind.table, err)
		}
		for rows < maxPurged {
			// The search holds no lock. A row that nothing needs is never needed again.
			var ids []string
			err := d.conn.With(ctx).Table(kind.table+" AS s").
				Where(isDeleted+" AND deleted > 0 AND deleted < ?", orm.Micros(before)).
				Where(kind.purgeable).Where(d.onNoAbsentNode()).
				Limit(min(orm.IDBatch, maxPurged-rows)).Pluck("id", &ids).Error
			if err != nil {
				return rows, fmt.Errorf("find %s to purge: %w", kind.table, err)
			}
			if len(ids) == 0 {
				break
			}
			forgotten, err := d.forget(ctx, kind.table, ids)
			if err != nil {
				return rows, fmt.Errorf("purge %s: %w", kind.table, err)
			}
			rows += forgotten
		}
	}
	return rows, nil
}

// noteDeletions gives the present time to a table's deleted rows that have no time of deletion.
func (d *DB) noteDeletions(ctx context.Context, table string) error {
	for {
		var ids []string
		unnoted := d.conn.With(ctx).Table(table).Where(isDeleted + " AND deleted = 0")
		if err := unnoted.Limit(orm.IDBatch).Pluck("id", &ids).Error; err != nil || len(ids) == 0 {
			return err
		}
		err := d.conn.Write(ctx, func(tx engine.Tx) error {
			if _, err := orm.Lock(tx.Table(table).Where("id IN ?", ids), orm.ToChange); err != nil {
				return err
			}
			return tx.Table(table).Where("id IN ?", ids).Update("deleted", orm.Now()).Error
		})
		if err != nil {
			return err
		}
	}
}

// forget deletes sandboxes or snapshots with what belongs to them, and counts those that no other node deleted first.
func (d *DB) forget(ctx context.Context, table string, ids []string) (count int, err error) {
	err = d.conn.Write(ctx, func(tx engine.Tx) error {
		ids, err := orm.Lock(tx.Table(table).Where("id IN ?", ids), orm.ToDelete)
		count = len(ids)
		if err != nil || count == 0 {
			return err
		}
		if table == "sandboxes" {
			// Most of these went when the sandbox was deleted, but a late write may have brought some back.
			owned := []any{&label{}, &storedState{}, &run{}, &attempt{}, &process{}, &port{}}
			if err := deleteFrom(tx, "sandbox_id", ids, owned...); err != nil {
				return err
			}
			if err := identity.ForgetSubjects(tx, ids...); err != nil {
				return err
			}
		}
		if err := deleteFrom(tx, "subject", ids, &copyRow{}); err != nil {
			return err
		}
		if err := removePasts(tx, ids...); err != nil {
			return err
		}
		if err := removeNetworkStates(tx, ids...); err != nil {
			return err
		}
		return tx.Exec("DELETE FROM "+table+" WHERE id IN ?", ids).Error
	})
	return count, err
}
