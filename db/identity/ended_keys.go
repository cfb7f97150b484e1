package identity

import (
	"context"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// EndedKeys has the queries for the values that API keys had until they were revoked or rotated.
type EndedKeys struct{ conn *engine.Conn }

// EndedKey is a value that no longer works. Its Key has only an id, a team and a name.
type EndedKey struct {
	Key    core.Key
	Reason string
}

type endedKey struct {
	Hash, ID, TeamID, Name, Reason string
}

func (r endedKey) core() EndedKey {
	return EndedKey{Key: core.Key{ID: r.ID, TeamID: r.TeamID, Name: r.Name}, Reason: r.Reason}
}

// Add remembers the present hash of a key that is about to lose it.
func (q EndedKeys) Add(ctx context.Context, keyID, reason string) error {
	// An operator can give the bootstrap key a value that it has had before.
	const insert = `INSERT INTO ended_keys SELECT hash, id, team_id, name, ? FROM api_keys WHERE id = ?
		ON CONFLICT (hash) DO UPDATE SET id = excluded.id, reason = excluded.reason`
	return q.conn.With(ctx).Exec(insert, reason, keyID).Error
}

// ByHash returns the key that once had this hash, or core.NotFound.
func (q EndedKeys) ByHash(ctx context.Context, hash string) (EndedKey, error) {
	return orm.One(q.conn.With(ctx).Where("hash = ?", hash), "API key", "", endedKey.core)
}

// ByID returns a key that has ended for a reason, or core.NotFound.
func (q EndedKeys) ByID(ctx context.Context, id, reason string) (EndedKey, error) {
	return orm.One(q.conn.With(ctx).Where("id = ? AND reason = ?", id, reason), "API key", id, endedKey.core)
}
