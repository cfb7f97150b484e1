package db

import (
	"context"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/logs"
	"emberbox/internal/timing"
)

// movedColumns are the columns that belong to the lifecycle, rather than to the sandbox's owner.
var movedColumns = []string{
	"status", "vcpu", "memory_mib", "disk_mib", "pause_image", "should_run", "disk_boots", "generation", "last_error",
	"since", "last_checkpoint", "due", "template_id", "origin",
}

// Move takes all or none of the sandboxes from their Status to next, and stores
// their lifecycle fields and unsaved events with it. Moving to the same status
// stores only those. It is a core.Conflict if the move is illegal, or if a row no
// longer has the status, node and epoch that the caller saw.
func (q Sandboxes) Move(ctx context.Context, next core.Status, sandboxes ...*core.Edit) error {
	return move(ctx, q.conn, next, sandboxes, func(engine.Tx) error { return nil })
}

// MoveWith is Move for one sandbox, and saves processes of it in the same commit.
func (q Sandboxes) MoveWith(ctx context.Context, next core.Status, sb *core.Edit, processes ...core.Process) error {
	return move(ctx, q.conn, next, []*core.Edit{sb}, func(tx engine.Tx) error {
		return saveWork(tx, sb.ID, processes, nil)
	})
}

// Activate is Move for starting sandboxes, and gives each a copy of the processes and runs that it woke with.
func (q Sandboxes) Activate(ctx context.Context, processes []core.Process, runs []core.Run, sandboxes ...*core.Edit) error {
	return move(ctx, q.conn, core.Active, sandboxes, func(tx engine.Tx) error {
		for _, sb := range sandboxes {
			if err := saveWork(tx, sb.ID, processes, runs); err != nil {
				return err
			}
		}
		return nil
	})
}

// Rewind is MoveWith, to paused, and also stores the sandbox's conversation.
// If the sandbox goes back to a snapshot, its runs say which of them that has undone.
func (q Sandboxes) Rewind(ctx context.Context, sb *core.Edit, to *core.Snapshot, processes ...core.Process) error {
	return move(ctx, q.conn, core.Paused, []*core.Edit{sb}, func(tx engine.Tx) error {
		if err := saveWork(tx, sb.ID, processes, nil); err != nil {
			return err
		}
		if to != nil {
			if err := rollBackRuns(ctx, tx, sb.ID, *to); err != nil {
				return err
			}
		}
		return tx.Model(&sandbox{ID: sb.ID}).Update("conversation", sb.Conversation).Error
	})
}

// move is Move, and calls also in the same commit, while the sandboxes' rows are locked.
func move(ctx context.Context, conn *engine.Conn, next core.Status, edits []*core.Edit, also func(engine.Tx) error) error {
	defer timing.In(ctx, timing.Database)()
	var ids []string
	var events []core.Event
	for _, sb := range edits {
		ids = append(ids, sb.ID)
		events = append(events, sb.Unsaved...)
		// The events go even if the move fails, because they would then tell of what did not happen.
		sb.Unsaved = nil
	}
	err := conn.Insist(ctx, func(tx engine.Tx) error {
		rows, err := lockSandboxes(tx, ids...)
		if err != nil {
			return err
		}
		for _, sb := range edits {
			if err := moveOne(tx, next, sb, rows[sb.ID]); err != nil {
				return err
			}
		}
		if next == core.Deleted || next == core.Failed {
			if err := strip(tx, ids); err != nil {
				return err
			}
		}
		logs.AddAtCommit(tx, events)
		for _, sb := range edits {
			if err := settleRuns(tx, next, sb); err != nil {
				return err
			}
		}
		return also(tx)
	})
	if err != nil {
		return err
	}
	for _, sb := range edits {
		sb.Status = next
		sb.Stored = sb.Stored && next == core.Paused
		if !keepsGuest(next) {
			sb.UnresponsiveSince = time.Time{}
		}
	}
	return nil
}

// lockSandboxes locks sandboxes' rows, and with them all that belongs to those sandboxes. It returns, by id,
// the columns that a write must check or keep. An id that has no row is left out.
func lockSandboxes(tx engine.Tx, ids ...string) (map[string]sandbox, error) {
	locked := map[string]sandbox{}
	// The batches, and the rows in each, are in the order of their ids.
	for batch := range slices.Chunk(slices.Sorted(slices.Values(ids)), orm.IDBatch) {
		var rows []sandbox
		query := tx.Clauses(orm.ToChange).Select("id", "status", "node", "epoch", "timers", "stored", "generation")
		if err := query.Where("id IN ?", batch).Order("id").Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			locked[row.ID] = row
		}
	}
	return locked, nil
}

// moveOne stores the move of a sandbox whose locked row is before.
func moveOne(tx engine.Tx, next core.Status, sb *core.Edit, before sandbox) error {
	if sb.Status != next && !sb.Status.CanBecome(next) {
		return core.Errorf(core.Conflict, "sandbox %s is %s, and cannot become %s", sb.ID, sb.Status, next)
	}
	if before.ID == "" || before.Status != sb.Status || before.Node != sb.Node || before.Epoch != sb.Epoch {
		return core.Errorf(core.Conflict, "sandbox %s is no longer %s", sb.ID, sb.Status)
	}
	// The owner may have changed the timers meanwhile, and the next due time follows from them.
	sb.Timers = before.Timers
	moved := sb.Sandbox
	moved.Status = next
	columns := movedColumns
	if !keepsGuest(next) {
		columns = append(slices.Clip(columns), "unresponsive_since") // which sandboxRow leaves zero
	}
	if err := tx.Select(columns).Updates(new(sandboxRow(moved))).Error; err != nil {
		return err
	}
	if !before.Stored || next == core.Paused && sb.Generation == before.Generation {
		return nil
	}
	// The object store no longer has the sandbox's present, so the node's files are more than a copy.
	sb.Stored = false
	if err := tx.Model(&sandbox{ID: sb.ID}).Update("stored", false).Error; err != nil {
		return err
	}
	return removeCopy(tx.DB, sb.Node, sb.ID)
}

// strip takes from sandboxes that have ended their ports, and all that may hold a secret, but for their runs.
func strip(tx engine.Tx, ids []string) error {
	for batch := range slices.Chunk(ids, orm.IDBatch) {
		emptied := map[string]any{"env": nil, "parcel": "", "stored_at": 0}
		if err := tx.Model(&sandbox{}).Where("id IN ?", batch).Updates(emptied).Error; err != nil {
			return err
		}
		if err := deleteFrom(tx, "sandbox_id", batch, &storedState{}, &process{}, &port{}, &attempt{}); err != nil {
			return err
		}
		if err := removePasts(tx, batch...); err != nil {
			return err
		}
		if err := removeNetworkStates(tx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// deleteFrom deletes, from the table of each model, the rows whose column has one of the ids.
func deleteFrom(tx engine.Tx, column string, ids []string, models ...any) error {
	for _, model := range models {
		if err := tx.Where(column+" IN ?", ids).Delete(model).Error; err != nil {
			return err
		}
	}
	return nil
}
