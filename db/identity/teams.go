package identity

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// Teams has the queries for teams.
type Teams struct{ conn *engine.Conn }

type team struct {
	ID, Name string
	Quota    quota `gorm:"serializer:json"`
	Created  int64
	Deleted  int64
}

// quota is a core.Quota under the names that it is stored with, whatever the API calls them.
type quota struct {
	Sandboxes int `json:"sandboxes"`
	VCPU      int `json:"vcpu"`
	MemoryMiB int `json:"memory_mib"`
	Snapshots int `json:"snapshots"`
	DiskMiB   int `json:"disk_mib"`
}

func (r team) core() core.Team {
	return core.Team{ID: r.ID, Name: r.Name, Quota: core.Quota(r.Quota), CreatedAt: orm.Time(r.Created)}
}

// Create adds a team.
func (q Teams) Create(ctx context.Context, name string) (core.Team, error) {
	row := team{ID: uuid.NewString(), Name: name, Created: orm.Now()}
	err := q.conn.With(ctx).Create(&row).Error
	return row.core(), err
}

// First returns the id of the oldest team. It makes a team if there is none.
func (q Teams) First(ctx context.Context) (string, error) {
	var row team
	err := q.conn.With(ctx).Order("created").Take(&row).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		made, err := q.Create(ctx, "default")
		return made.ID, err
	}
	return row.ID, err
}

func liveTeams(g *gorm.DB) *gorm.DB { return g.Model(&team{}).Where("deleted = 0") }

// Get returns a team that is not deleted.
func (q Teams) Get(ctx context.Context, id string) (core.Team, error) {
	return orm.One(liveTeams(q.conn.With(ctx)).Where("id = ?", id), "team", id, team.core)
}

// List returns every team that is not deleted, oldest first.
func (q Teams) List(ctx context.Context) ([]core.Team, error) {
	return orm.All(liveTeams(q.conn.With(ctx)).Order("created"), team.core)
}

// Save stores a team's name and quota.
func (q Teams) Save(ctx context.Context, t core.Team) error {
	return q.conn.With(ctx).Select("name", "quota").Updates(&team{ID: t.ID, Name: t.Name, Quota: quota(t.Quota)}).Error
}

// IDs returns the ids of all teams, even deleted ones.
func (q Teams) IDs(ctx context.Context) (ids []string, err error) {
	err = q.conn.With(ctx).Model(&team{}).Order("created").Pluck("id", &ids).Error
	return ids, err
}

// DeletedIDs returns the ids of the deleted teams.
func (q Teams) DeletedIDs(ctx context.Context) (ids []string, err error) {
	err = q.conn.With(ctx).Model(&team{}).Where("deleted > 0").Pluck("id", &ids).Error
	return ids, err
}

// RequireTeam returns core.NotFound for a deleted team. No team is deleted while another transaction is open.
func RequireTeam(tx engine.Tx, id string) error {
	return orm.Missing(liveTeams(tx.DB).Select("id").Where("id = ?", id).Take(&team{}).Error, "team", id)
}

// Belongings returns which kinds of things a team still has, of those that keep it from being deleted.
func (q Teams) Belongings(ctx context.Context, id string) (kinds []string, err error) {
	for _, kind := range []struct{ table, counts string }{
		{"sandboxes", "status <> 'deleted'"},
		{"snapshots", "status <> 'deleted'"},
		{"templates", "owner = '" + string(core.TeamTemplate) + "'"},
		{"secrets", "NOT inline AND NOT revoked"},
		{"webhooks", "TRUE"},
	} {
		var count int64
		if err := q.conn.With(ctx).Table(kind.table).Where("team_id = ? AND "+kind.counts, id).Count(&count).Error; err != nil {
			return nil, err
		}
		if count > 0 {
			kinds = append(kinds, kind.table)
		}
	}
	return kinds, nil
}

// Delete hides a team that has no Belongings and no members, and removes its keys and invitations.
// Its row stays, because its history and its deleted sandboxes refer to it.
func (q Teams) Delete(ctx context.Context, id string) error {
	return q.conn.WriteAlone(ctx, func(tx engine.Tx) error {
		for _, table := range []any{&invitation{}, &apiKey{}} {
			if err := tx.Where("team_id = ?", id).Delete(table).Error; err != nil {
				return err
			}
		}
		// The templates that the server made for the team are collected once they count as cached.
		if err := tx.Exec("UPDATE templates SET owner = ? WHERE team_id = ?", core.CachedTemplate, id).Error; err != nil {
			return err
		}
		return tx.Model(&team{ID: id}).Update("deleted", orm.Now()).Error
	})
}
