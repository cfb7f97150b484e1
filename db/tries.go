package db

import (
	"context"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/logs"
)

// OpenTry is a try whose end is not in its team's history yet.
type OpenTry struct{ ID, TeamID string }

// OpenTries returns those of every team.
func (q Attempts) OpenTries(ctx context.Context) (tries []OpenTry, err error) {
	err = q.conn.With(ctx).Find(&tries).Error
	return tries, err
}

// CloseTry stores the events of a try's end, unless the try has been closed before.
func (q Attempts) CloseTry(ctx context.Context, tryID string, events ...core.Event) error {
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		closed := tx.Where("id = ?", tryID).Delete(&OpenTry{})
		if closed.RowsAffected > 0 {
			logs.AddAtCommit(tx, events)
		}
		return closed.Error
	})
}
