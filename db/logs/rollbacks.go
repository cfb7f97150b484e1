package logs

import (
	"context"
	"time"

	"emberbox/core"
	"emberbox/db/internal/orm"
)

// LastRollback returns the event of a sandbox's last rollback before a time, or core.NotFound.
func (q Events) LastRollback(ctx context.Context, sb core.Sandbox, before time.Time) (core.Event, error) {
	query := q.conn.With(ctx).Where("sandbox_id = ? AND team_id = ?", sb.ID, sb.TeamID).
		Where("action = ? AND error = '' AND created < ?", core.DidRollBack, orm.Micros(before))
	return orm.One(query.Order("id DESC"), "rollback of", sb.ID, event.core)
}
