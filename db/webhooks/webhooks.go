// Package webhooks has the queries for teams' webhooks and their deliveries.
//
// Callers reach them through the fields of a db.DB. A delivery is stored in the commit that stores its event. That
// commit refers to the webhook's row while it has the turn to number events, which is against the order of locks.
// So a webhook may be deleted only in a transaction that is alone.
package webhooks

import (
	"context"
	"errors"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// Tables has this package's groups of queries.
type Tables struct {
	Webhooks   Webhooks
	Deliveries Deliveries
}

// On returns the groups for a database or a transaction.
func On(conn *engine.Conn) Tables { return Tables{Webhooks{conn}, Deliveries{conn}} }

// Webhooks has the queries for webhooks.
type Webhooks struct{ conn *engine.Conn }

type webhook struct {
	ID, TeamID, Name string
	Origin           string
	Format           core.WebhookFormat
	Events           []string `gorm:"serializer:json"`
	Disabled         bool
	Created          int64
}

func (r webhook) core() core.Webhook {
	return core.Webhook{
		ID: r.ID, TeamID: r.TeamID, Name: r.Name, Origin: r.Origin, Format: r.Format, Events: r.Events,
		Disabled: r.Disabled, CreatedAt: orm.Time(r.Created),
	}
}

// Add stores a webhook. It is a core.Conflict if the team has one of that name, in any letter case.
func (q Webhooks) Add(ctx context.Context, w core.Webhook) error {
	err := q.conn.With(ctx).Create(&webhook{
		ID: w.ID, TeamID: w.TeamID, Name: w.Name, Origin: w.Origin, Format: w.Format, Events: w.Events,
		Created: orm.Micros(w.CreatedAt),
	}).Error
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return core.Errorf(core.Conflict, "there is a webhook named %q already; remove it, or choose another name", w.Name)
	}
	return err
}

// Get returns a team's webhook, by its id or else by its name in any letter case.
func (q Webhooks) Get(ctx context.Context, teamID, ref string) (core.Webhook, error) {
	found, err := orm.One(q.of(ctx, teamID).Where("id = ?", core.CleanID(ref)), "webhook", ref, webhook.core)
	if !core.IsNotFound(err) {
		return found, err
	}
	return orm.One(q.of(ctx, teamID).Where("LOWER(name) = LOWER(?)", ref), "webhook", ref, webhook.core)
}

func (q Webhooks) of(ctx context.Context, teamID string) *gorm.DB {
	return q.conn.With(ctx).Where("team_id = ?", teamID)
}

// List returns a team's webhooks, by name.
func (q Webhooks) List(ctx context.Context, teamID string) ([]core.Webhook, error) {
	return orm.All(q.of(ctx, teamID).Order("LOWER(name)"), webhook.core)
}

// IDs returns the id of every team's webhooks.
func (q Webhooks) IDs(ctx context.Context) (ids []string, err error) {
	err = q.conn.With(ctx).Model(&webhook{}).Pluck("id", &ids).Error
	return ids, err
}

// SetDisabled turns a webhook off or on, and reports whether that changed it.
func (q Webhooks) SetDisabled(ctx context.Context, id string, disabled bool) (changed bool, err error) {
	update := q.conn.With(ctx).Model(&webhook{}).Where("id = ? AND disabled <> ?", id, disabled).Update("disabled", disabled)
	return update.RowsAffected > 0, update.Error
}

// Delete deletes a webhook with its deliveries.
func (q Webhooks) Delete(ctx context.Context, id string) error {
	return q.conn.WriteAlone(ctx, func(tx engine.Tx) error {
		if err := tx.Where("webhook_id = ?", id).Delete(&delivery{}).Error; err != nil {
			return err
		}
		return tx.Where("id = ?", id).Delete(&webhook{}).Error
	})
}
