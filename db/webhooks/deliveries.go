package webhooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

const (
	// isPending is spelled as in the partial index.
	isPending   = "due > 0"
	newestFirst = "created DESC, event_id DESC"
)

// Deliveries has the queries for deliveries. They check no team.
type Deliveries struct{ conn *engine.Conn }

type delivery struct {
	ID, WebhookID             string
	EventID                   int64
	Event                     storedEvent `gorm:"serializer:json"`
	Status                    core.DeliveryStatus
	Attempts, ResponseStatus  int
	Error                     string
	LastAttempt, Due, Created int64
}

// storedEvent is a core.Event under the names that it is stored with.
type storedEvent struct {
	ID          int64             `json:"id"`
	TeamID      string            `json:"team_id"`
	SandboxID   string            `json:"sandbox_id,omitempty"`
	SandboxName string            `json:"sandbox_name,omitempty"`
	Action      core.Action       `json:"action"`
	Cause       core.Cause        `json:"cause"`
	ActorID     string            `json:"actor_id,omitempty"`
	ActorName   string            `json:"actor_name,omitempty"`
	Details     map[string]string `json:"details"`
	Error       string            `json:"error,omitempty"`
	CreatedAt   time.Time         `json:"created_at"`
}

func deliveryRow(d core.Delivery) delivery {
	return delivery{
		ID: d.ID, WebhookID: d.WebhookID, EventID: d.Event.ID, Event: storedEvent(d.Event), Status: d.Status,
		Attempts: d.Attempts, ResponseStatus: d.ResponseStatus, Error: d.Error,
		LastAttempt: orm.Micros(d.LastAttemptAt), Due: orm.Micros(d.NextAttemptAt), Created: orm.Micros(d.Event.CreatedAt),
	}
}

func (r delivery) core() core.Delivery {
	return core.Delivery{
		ID: r.ID, WebhookID: r.WebhookID, Event: core.Event(r.Event), Status: r.Status,
		Attempts: r.Attempts, ResponseStatus: r.ResponseStatus, Error: r.Error,
		LastAttemptAt: orm.Time(r.LastAttempt), NextAttemptAt: orm.Time(r.Due),
	}
}

// Enqueue stores a pending delivery of each event, which must have its id, for each webhook that wants it.
func Enqueue(tx engine.Tx, events []core.Event) error {
	byTeam := map[string][]core.Webhook{}
	var rows []delivery
	for _, event := range events {
		hooks, known := byTeam[event.TeamID]
		if !known {
			var err error
			hooks, err = orm.All(tx.Where("team_id = ?", event.TeamID), webhook.core)
			if err != nil {
				return err
			}
			byTeam[event.TeamID] = hooks
		}
		for _, hook := range hooks {
			if hook.Wants(event.Action) {
				rows = append(rows, deliveryRow(core.Delivery{
					ID: uuid.NewString(), WebhookID: hook.ID, Event: event,
					Status: core.DeliveryPending, NextAttemptAt: event.CreatedAt,
				}))
			}
		}
	}
	for batch := range slices.Chunk(rows, orm.RowBatch) {
		if err := tx.Create(batch).Error; err != nil {
			return err
		}
	}
	return nil
}

// Add stores a delivery whose event is in no history.
func (q Deliveries) Add(ctx context.Context, d core.Delivery) error {
	err := q.conn.Write(ctx, func(tx engine.Tx) error { return tx.Create(new(deliveryRow(d))).Error })
	if errors.Is(err, gorm.ErrForeignKeyViolated) {
		return orm.NotFound("webhook", d.WebhookID)
	}
	return err
}

func (q Deliveries) of(ctx context.Context, webhookID string) *gorm.DB {
	return q.conn.With(ctx).Model(&delivery{}).Where("webhook_id = ?", webhookID)
}

// Get returns one of a webhook's deliveries.
func (q Deliveries) Get(ctx context.Context, webhookID, id string) (core.Delivery, error) {
	return orm.One(q.of(ctx, webhookID).Where("id = ?", id), "delivery", id, delivery.core)
}

// Latest returns a webhook's newest delivery, or core.NotFound.
func (q Deliveries) Latest(ctx context.Context, webhookID string) (core.Delivery, error) {
	return orm.One(q.of(ctx, webhookID).Order(newestFirst), "delivery", core.Latest, delivery.core)
}

// List returns a page of a webhook's deliveries, newest first, and how many there are in all. An empty status is any.
func (q Deliveries) List(
	ctx context.Context, webhookID string, status core.DeliveryStatus, page core.Page,
) ([]core.Delivery, int, error) {
	return orm.Page(q.of(ctx, webhookID).Where(&delivery{Status: status}), page, newestFirst, delivery.core)
}

// WebhooksDue returns the webhooks, of every team, that have a delivery to attempt by a time.
func (q Deliveries) WebhooksDue(ctx context.Context, now time.Time) ([]core.Webhook, error) {
	const hasOne = "EXISTS (SELECT 1 FROM deliveries WHERE webhook_id = webhooks.id AND " + isPending + " AND due <= ?)"
	return orm.All(q.conn.With(ctx).Where(hasOne, orm.Micros(now)), webhook.core)
}

// NextDue returns the delivery of a webhook that has been due for the longest, or core.NotFound.
func (q Deliveries) NextDue(ctx context.Context, webhookID string, now time.Time) (core.Delivery, error) {
	due := q.of(ctx, webhookID).Where(isPending+" AND due <= ?", orm.Micros(now))
	return orm.One(due.Order("due, event_id"), "delivery", "due", delivery.core)
}

// Change changes a delivery as it is stored now, and returns it.
func (q Deliveries) Change(ctx context.Context, id string, change func(*core.Delivery)) (d core.Delivery, err error) {
	err = q.conn.Write(ctx, func(tx engine.Tx) error {
		d, err = orm.One(tx.Clauses(orm.ToChange).Where("id = ?", id), "delivery", id, delivery.core)
		if err != nil {
			return err
		}
		change(&d)
		columns := []string{"status", "attempts", "response_status", "error", "last_attempt", "due"}
		return tx.Select(columns).Updates(new(deliveryRow(d))).Error
	})
	return d, err
}

// GiveUp fails a webhook's pending deliveries, except for the newest keep.
func (q Deliveries) GiveUp(ctx context.Context, webhookID string, keep int, why string) error {
	failed := map[string]any{"status": core.DeliveryFailed, "due": 0, "error": why}
	return q.eachSurplus(ctx, webhookID, isPending, keep, func(rows *gorm.DB) error { return rows.Updates(failed).Error })
}

// ForgetOld deletes a webhook's deliveries that are no longer pending, except for the newest keep.
func (q Deliveries) ForgetOld(ctx context.Context, webhookID string, keep int) error {
	return q.eachSurplus(ctx, webhookID, "due = 0", keep, func(rows *gorm.DB) error { return rows.Delete(&delivery{}).Error })
}

// eachSurplus writes to the deliveries that meet a condition and are not among the newest keep, in short commits.
func (q Deliveries) eachSurplus(ctx context.Context, webhookID, condition string, keep int, write func(*gorm.DB) error) error {
	var ids []string
	if err := q.of(ctx, webhookID).Where(condition).Order(newestFirst).Offset(keep).Pluck("id", &ids).Error; err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, orm.IDBatch) {
		err := q.conn.Write(ctx, func(tx engine.Tx) error {
			return write(tx.Model(&delivery{}).Where("id IN ?", batch).Where(condition))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
