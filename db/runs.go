package db

import (
	"context"
	"errors"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/logs"
)

// Runs has the queries for the prompts that sandboxes' agents were given.
type Runs struct{ conn *engine.Conn }

type run struct {
	SandboxID string `gorm:"primaryKey"`
	ID        string `gorm:"primaryKey"`
	Created   int64
	Ended     bool
	Undone    bool
	Cost      *float64
	Body      core.Run `gorm:"serializer:json"`
}

func (r run) core() core.Run { return r.Body }

func saveRun(tx engine.Tx, sandboxID string, r core.Run) error {
	r.SandboxID = sandboxID
	return orm.Put(tx.DB, &run{
		SandboxID: sandboxID, ID: r.ID, Created: orm.Micros(r.CreatedAt), Ended: r.Ended(), Undone: r.Undone != nil,
		Cost: r.Tally.Spending.CostUSD, Body: r,
	})
}

// ErrRunEnded means that a run has been cancelled since its caller saw it waiting.
var ErrRunEnded = errors.New("the run has ended")

// Save stores a run of a sandbox, in one commit with processes of that sandbox and its unsaved events.
// The run that it continues is marked as continued. It is ErrRunEnded, and stores nothing, if the stored run has ended.
func (q Runs) Save(ctx context.Context, sb *core.Edit, r core.Run, processes ...core.Process) error {
	return move(ctx, q.conn, sb.Status, []*core.Edit{sb}, func(tx engine.Tx) error {
		var ended int64
		if err := tx.Model(&run{}).Where("sandbox_id = ? AND id = ? AND ended", sb.ID, r.ID).Count(&ended).Error; err != nil {
			return err
		}
		if ended > 0 {
			return ErrRunEnded
		}
		if err := markContinued(ctx, tx, sb.ID, r); err != nil {
			return err
		}
		return saveWork(tx, sb.ID, processes, []core.Run{r})
	})
}

func markContinued(ctx context.Context, tx engine.Tx, sandboxID string, by core.Run) error {
	if by.Continues == "" {
		return nil
	}
	earlier, err := Runs{tx.Conn()}.Get(ctx, sandboxID, by.Continues)
	if core.IsNotFound(err) {
		return nil // it has been forgotten, or is in the sandbox that this one was forked from
	}
	if err != nil {
		return err
	}
	earlier.ContinuedBy = by.ID
	return saveRun(tx, sandboxID, earlier)
}

// EndIfQueued ends a run that is still waiting for its turn, and stores the sandbox's unsaved events if it does.
// The caller need not hold the sandbox. It returns the run as it then is.
func (q Runs) EndIfQueued(ctx context.Context, sb *core.Edit, id string, why *core.Error) (r core.Run, err error) {
	events := sb.Unsaved
	sb.Unsaved = nil
	err = asOwner(ctx, q.conn, sb.ID, func(tx engine.Tx) error {
		r, err = Runs{tx.Conn()}.Get(ctx, sb.ID, id)
		if err != nil || r.Status != core.RunQueued {
			return err
		}
		r.End(why)
		logs.AddAtCommit(tx, events)
		return saveRun(tx, sb.ID, r)
	})
	return r, err
}

// settleRuns deletes the runs of a sandbox that is being deleted, and fails those that wait for one that is failing.
func settleRuns(tx engine.Tx, next core.Status, sb *core.Edit) error {
	switch next {
	case core.Deleted:
		return deleteFrom(tx, "sandbox_id", []string{sb.ID}, &run{})
	case core.Failed:
		return failRuns(tx, *sb)
	}
	return nil
}

// FailedToStart begins the error of a run whose sandbox never ran.
const FailedToStart = "the sandbox failed to start"

func failRuns(tx engine.Tx, sb core.Edit) error {
	open, err := orm.All(tx.Where("sandbox_id = ? AND NOT ended", sb.ID).Order("created"), run.core)
	if err != nil {
		return err
	}
	for _, r := range open {
		// The prompt stays. Its MCP servers may hold secrets, and can never be used.
		r.Spec.MCPServers = nil
		r.End(&core.Error{Code: core.Unavailable, Message: FailedToStart + ": " + sb.LastError})
		sb.RecordRunEnd(r)
		if err := saveRun(tx, sb.ID, r); err != nil {
			return err
		}
	}
	logs.AddAtCommit(tx, sb.Unsaved)
	return nil
}

// Change changes a run as it is stored now. A new conversation in its tally becomes the
// sandbox's, unless the sandbox has been rolled back since the run began.
func (q Runs) Change(ctx context.Context, sandboxID, id string, change func(*core.Run)) (r core.Run, err error) {
	err = asOwner(ctx, q.conn, sandboxID, func(tx engine.Tx) error {
		r, err = Runs{tx.Conn()}.Get(ctx, sandboxID, id)
		if err != nil {
			return err
		}
		before := r.Tally.Conversation
		change(&r)
		if r.Tally.Conversation != before {
			notRolledBack := tx.Model(&sandbox{ID: sandboxID}).Where("generation = ?", r.Generation)
			if err := notRolledBack.Update("conversation", r.Tally.Conversation).Error; err != nil {
				return err
			}
		}
		return saveRun(tx, sandboxID, r)
	})
	return r, err
}

func (q Runs) of(ctx context.Context, sandboxID string) *gorm.DB {
	return q.conn.With(ctx).Model(&run{}).Where("sandbox_id = ?", sandboxID)
}

// Get returns one of a sandbox's runs.
func (q Runs) Get(ctx context.Context, sandboxID, id string) (core.Run, error) {
	return orm.One(q.of(ctx, sandboxID).Where("id = ?", id), "run", id, run.core)
}

// List returns a page of a sandbox's runs, newest first, and how many it has in all.
func (q Runs) List(ctx context.Context, sandboxID string, page core.Page) ([]core.Run, int, error) {
	return orm.Page(q.of(ctx, sandboxID), page, "created DESC", run.core)
}

// Open returns a sandbox's runs that have not ended, in the order that they will run.
func (q Runs) Open(ctx context.Context, sandboxID string) ([]core.Run, error) {
	return orm.All(q.of(ctx, sandboxID).Where("NOT ended").Order("created"), run.core)
}

// Cost adds up what a sandbox's runs have cost. It is nil if no run names a cost.
func (q Runs) Cost(ctx context.Context, sandboxID string) (usd *float64, err error) {
	err = q.of(ctx, sandboxID).Select("SUM(cost)").Row().Scan(&usd)
	return usd, err
}

// ForgetOld deletes a sandbox's ended runs, except for the newest keep, and returns their ids.
func (q Runs) ForgetOld(ctx context.Context, sandboxID string, keep int) (ids []string, err error) {
	err = q.of(ctx, sandboxID).Where("ended").Order("created DESC").Offset(keep).Pluck("id", &ids).Error
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return ids, q.of(ctx, sandboxID).Where("id IN ?", ids).Delete(&run{}).Error
}
