package db

import (
	"context"
	"strings"

	"gorm.io/gorm"

	"emberbox/core"
)

// keptEvents bounds each sandbox's history, which its guest can add to.
const keptEvents = 2000

type event struct {
	ID                      int64 `gorm:"autoIncrement:false"`
	TeamID, SandboxID       string
	SandboxName, FoldedText string
	Category                string
	Action                  core.Action
	Cause                   core.Cause
	KeyID                   string
	Details                 map[string]string `gorm:"serializer:json"`
	Error                   string
	Created                 int64
}

func (r event) core() core.Event {
	return core.Event{
		ID: r.ID, TeamID: r.TeamID, SandboxID: r.SandboxID, SandboxName: r.SandboxName, Action: r.Action,
		Cause: r.Cause, KeyID: r.KeyID, Details: r.Details, Error: r.Error, CreatedAt: moment(r.Created),
	}
}

// AddEvents stores a sandbox's unsaved events, where they come with no move.
func (d *DB) AddEvents(ctx context.Context, sb *core.Sandbox) error {
	defer func() { sb.Unsaved = nil }()
	return d.gorm.WithContext(ctx).Transaction(func(tx *gorm.DB) error { return addEvents(tx, sb.Unsaved) })
}

// addEvents numbers events inside the transaction, so that a follower who has seen one has seen all before it.
func addEvents(tx *gorm.DB, events []core.Event) error {
	for _, e := range events {
		last, err := lastEventID(tx)
		if err != nil {
			return err
		}
		if err := tx.Create(&event{
			ID: last + 1, TeamID: e.TeamID, SandboxID: e.SandboxID, SandboxName: e.SandboxName,
			FoldedText: strings.ToLower(e.SandboxName + "\n" + string(e.Action) + "\n" + e.Details["secret_name"]), Category: e.Action.Category(), Action: e.Action,
			Cause: e.Cause, KeyID: e.KeyID, Details: e.Details, Error: e.Error, Created: micros(e.CreatedAt),
		}).Error; err != nil {
			return err
		}
		const prune = "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE sandbox_id = ? AND team_id = ? ORDER BY id DESC LIMIT 1 OFFSET ?)"
		if err := tx.Exec(prune, e.SandboxID, e.TeamID, keptEvents).Error; err != nil {
			return err
		}
	}
	return nil
}

func lastEventID(g *gorm.DB) (id int64, err error) {
	err = g.Raw("SELECT COALESCE(MAX(id), 0) FROM events").Scan(&id).Error
	return id, err
}

// LastEventID returns the id that all later events will exceed.
func (d *DB) LastEventID(ctx context.Context) (int64, error) {
	return lastEventID(d.gorm.WithContext(ctx))
}

// Events returns a page of a team's events, and how many match in all.
func (d *DB) Events(ctx context.Context, teamID string, filter core.EventFilter) ([]core.Event, int, error) {
	query := d.gorm.WithContext(ctx).Where("team_id = ? AND id > ? AND created >= ?", teamID, filter.AfterID, micros(filter.Start))
	if filter.SandboxID != "" {
		query = query.Where("sandbox_id = ?", filter.SandboxID)
	}
	if filter.Category != "" {
		query = query.Where("category = ?", filter.Category)
	}
	if filter.Failed != nil {
		query = query.Where("(error <> '') = ?", *filter.Failed)
	}
	if !filter.End.IsZero() {
		query = query.Where("created <= ?", micros(filter.End))
	}
	order := "id DESC"
	if filter.Ascending {
		order = "id"
	}
	return findPage(containing(query, "folded_text", filter.Query), filter.Page, order, event.core)
}
