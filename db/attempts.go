package db

import (
	"context"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// Attempts has the queries for the forks that tries have made. They check no team.
type Attempts struct{ conn *engine.Conn }

type attempt struct {
	SandboxID       string `gorm:"primaryKey"`
	TryID, SourceID string
	Created         int64
	Body            core.Attempt `gorm:"serializer:json"`
}

func attemptRow(a core.Attempt) *attempt {
	return &attempt{SandboxID: a.SandboxID, TryID: a.TryID, SourceID: a.SourceID, Created: orm.Micros(a.CreatedAt), Body: a}
}

func (r attempt) core() core.Attempt { return r.Body }

// addAttempt stores the attempt of a sandbox that is being added, with its queued run.
func addAttempt(tx engine.Tx, sb *core.Draft) error {
	if sb.Attempt == nil {
		return nil
	}
	if err := tx.Create(attemptRow(*sb.Attempt)).Error; err != nil {
		return err
	}
	if err := orm.Add(tx.DB, &OpenTry{ID: sb.Attempt.TryID, TeamID: sb.TeamID}); err != nil {
		return err
	}
	return saveRun(tx, sb.ID, sb.AttemptRun)
}

// Get returns a sandbox's attempt. It is core.NotFound for a sandbox that no try made.
func (q Attempts) Get(ctx context.Context, sandboxID string) (core.Attempt, error) {
	return orm.One(q.conn.With(ctx).Where("sandbox_id = ?", sandboxID), "attempt", sandboxID, attempt.core)
}

// OfTry returns a try's attempts, in no order.
func (q Attempts) OfTry(ctx context.Context, tryID string) ([]core.Attempt, error) {
	return orm.All(q.conn.With(ctx).Where("try_id = ?", tryID), attempt.core)
}

// TryIDs returns the tries that a sandbox is the source of or an attempt in, newest first.
func (q Attempts) TryIDs(ctx context.Context, sandboxID string) (ids []string, err error) {
	query := q.conn.With(ctx).Model(&attempt{}).Where("source_id = ? OR sandbox_id = ?", sandboxID, sandboxID)
	err = query.Group("try_id").Order("MAX(created) DESC").Pluck("try_id", &ids).Error
	return ids, err
}

// Save stores how far an attempt has come, unless its sandbox has been deleted.
func (q Attempts) Save(ctx context.Context, a core.Attempt) error {
	return asOwner(ctx, q.conn, a.SandboxID, func(tx engine.Tx) error {
		return orm.Changed(tx.Select("body").Updates(attemptRow(a)), orm.NotFound("attempt", a.SandboxID))
	})
}
