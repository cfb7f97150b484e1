package db

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"emberbox/core"
)

type team struct {
	ID, Name string
	Created  int64
}

type apiKey struct {
	ID, TeamID, Name, Hash string
	Created                int64
}

// CreateTeam adds a team and returns its id.
func (d *DB) CreateTeam(ctx context.Context, name string) (string, error) {
	row := team{ID: uuid.NewString(), Name: name, Created: time.Now().UnixMicro()}
	return row.ID, d.gorm.WithContext(ctx).Create(&row).Error
}

// FirstTeam returns the id of the oldest team, making one if there is none.
func (d *DB) FirstTeam(ctx context.Context) (string, error) {
	var row team
	err := d.gorm.WithContext(ctx).Order("created").Take(&row).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return d.CreateTeam(ctx, "default")
	}
	return row.ID, err
}

// AddKey gives a team an API key, known only by its hash.
func (d *DB) AddKey(ctx context.Context, teamID, name, hash string) error {
	row := apiKey{ID: uuid.NewString(), TeamID: teamID, Name: name, Hash: hash, Created: time.Now().UnixMicro()}
	return d.gorm.WithContext(ctx).Create(&row).Error
}

// RemoveKeys deletes a team's keys that have the given name.
func (d *DB) RemoveKeys(ctx context.Context, teamID, name string) error {
	return d.gorm.WithContext(ctx).Where("team_id = ? AND name = ?", teamID, name).Delete(&apiKey{}).Error
}

// KeyByHash returns whose key has this hash, or core.NotFound.
func (d *DB) KeyByHash(ctx context.Context, hash string) (core.Actor, error) {
	return d.key(ctx, "hash = ?", hash)
}

// KeyByID returns whose key has this id, or core.NotFound.
func (d *DB) KeyByID(ctx context.Context, id string) (core.Actor, error) {
	return d.key(ctx, "id = ?", id)
}

func (d *DB) key(ctx context.Context, condition, value string) (core.Actor, error) {
	var row apiKey
	err := d.gorm.WithContext(ctx).Where(condition, value).Take(&row).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		err = core.Errorf(core.NotFound, "there is no such API key")
	}
	return core.Actor{TeamID: row.TeamID, KeyID: row.ID}, err
}
