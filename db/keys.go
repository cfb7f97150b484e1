package db

import (
	"context"
	"time"

	"emberbox/core"
)

type apiKey struct {
	ID, TeamID, Name, Hash, Hint string
	Role                         core.Role
	Restricted                   bool
	UserID                       string
	Created, Expires, LastUsed   int64
}

func (r apiKey) core() core.Key {
	return core.Key{
		ID: r.ID, TeamID: r.TeamID, Name: r.Name, Hint: r.Hint, Role: r.Role, Restricted: r.Restricted, UserID: r.UserID,
		CreatedAt: moment(r.Created), ExpiresAt: moment(r.Expires), LastUsedAt: moment(r.LastUsed),
	}
}

// AddKey gives a team an API key, known only by its hash.
func (d *DB) AddKey(ctx context.Context, k core.Key, hash string) error {
	return d.gorm.WithContext(ctx).Create(&apiKey{
		ID: k.ID, TeamID: k.TeamID, Name: k.Name, Hash: hash, Hint: k.Hint, Role: k.Role, Restricted: k.Restricted, UserID: k.UserID,
		Created: micros(k.CreatedAt), Expires: micros(k.ExpiresAt),
	}).Error
}

// Keys returns a team's keys, newest first.
func (d *DB) Keys(ctx context.Context, teamID string) ([]core.Key, error) {
	return findAll(d.gorm.WithContext(ctx).Where("team_id = ?", teamID).Order("created DESC"), apiKey.core)
}

// KeyByHash returns the key that has this hash, or core.NotFound.
func (d *DB) KeyByHash(ctx context.Context, hash string) (core.Key, error) {
	return findOne(d.gorm.WithContext(ctx).Where("hash = ?", hash), "API key", "", apiKey.core)
}

// Key returns a key of any team.
func (d *DB) Key(ctx context.Context, id string) (core.Key, error) {
	return findOne(d.gorm.WithContext(ctx).Where("id = ?", id), "API key", id, apiKey.core)
}

// RemoveKey deletes a key.
func (d *DB) RemoveKey(ctx context.Context, id string) error {
	return d.gorm.WithContext(ctx).Where("id = ?", id).Delete(&apiKey{}).Error
}

// NoteKeyUse stores when a key was last used.
func (d *DB) NoteKeyUse(ctx context.Context, id string, at time.Time) error {
	return d.gorm.WithContext(ctx).Model(&apiKey{}).Where("id = ?", id).Update("last_used", micros(at)).Error
}
