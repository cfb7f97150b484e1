package logs

import (
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/webhooks"
	"emberbox/internal/timing"
)

const (
	// keptEvents bounds what a sandbox's guest and timers can add to its history. What somebody asked for is kept for good.
	keptEvents = 2000
	// keptRefusals is the same for refused hosts. They are counted apart, or they would soon be all that is left.
	keptRefusals = 200
	// keptAccess is how many events of each action in core.AccessCategory a team keeps for each key or person.
	keptAccess = 1000
	// searchedEvents is how many rows one call of Browse reads at most.
	searchedEvents = 10_000
	// listedDoers is how many keys and people Doers returns at most.
	listedDoers = 1000
)

// Events has the queries for teams' histories.
type Events struct{ conn *engine.Conn }

type event struct {
	ID                      int64 `gorm:"autoIncrement:false"`
	TeamID, SandboxID       string
	SandboxName, FoldedText string
	Category                string
	Action                  core.Action
	Cause                   core.Cause
	ActorID, ActorName      string
	Details                 map[string]string `gorm:"serializer:json"`
	Error                   string
	Created                 int64
}

func eventRow(e core.Event) event {
	searched := []string{
		e.SandboxName, string(e.Action), e.ActorName, e.Details["secret_name"], e.Details["email"], e.Details["name"],
		e.Details["host"],
	}
	return event{
		ID: e.ID, TeamID: e.TeamID, SandboxID: e.SandboxID, SandboxName: e.SandboxName,
		FoldedText: strings.ToLower(strings.Join(searched, "\n")),
		Category:   e.Action.Category(), Action: e.Action, Cause: e.Cause, ActorID: e.ActorID, ActorName: e.ActorName,
		Details: e.Details, Error: e.Error, Created: orm.Micros(e.CreatedAt),
	}
}

func (r event) core() core.Event {
	return core.Event{
		ID: r.ID, TeamID: r.TeamID, SandboxID: r.SandboxID, SandboxName: r.SandboxName,
		Action: r.Action, Cause: r.Cause, ActorID: r.ActorID, ActorName: r.ActorName,
		Details: r.Details, Error: r.Error, CreatedAt: orm.Time(r.Created),
	}
}

// Add stores events that come with no move of a sandbox. Inside a transaction, they are stored when that commits.
func (q Events) Add(ctx context.Context, events ...core.Event) error {
	defer timing.In(ctx, timing.Database)()
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		AddAtCommit(tx, events)
		return nil
	})
}

// AddAtCommit stores events, with their deliveries to webhooks, as a transaction's last step.
// From then until its commit, no other can number events.
func AddAtCommit(tx engine.Tx, events []core.Event) {
	if len(events) > 0 {
		tx.BeforeCommit(func(tx engine.Tx) error { return addEvents(tx, events) })
	}
}

// addEvents counts on from the highest id, as nodes of the first release do. A sequence would not know of their events.
func addEvents(tx engine.Tx, events []core.Event) error {
	if err := tx.TakeTurn("events"); err != nil {
		return err
	}
	id, err := lastEventID(tx.DB)
	if err != nil {
		return err
	}
	numbered := slices.Clone(events)
	for i := range numbered {
		numbered[i].ID = id + 1 + int64(i)
	}
	for _, e := range numbered {
		if err := tx.Create(new(eventRow(e))).Error; err != nil {
			return err
		}
		if err := pruneBehind(tx, e); err != nil {
			return err
		}
	}
	return webhooks.Enqueue(tx, numbered)
}

// pruneBehind removes the event that a new one has pushed past its limit, if it is of a kind that has a limit.
func pruneBehind(tx engine.Tx, e core.Event) error {
	if e.Action.Category() == core.AccessCategory {
		// The category is written out, or the index on it would not be used.
		const prune = `DELETE FROM events WHERE id IN (SELECT id FROM events
			WHERE category = 'access' AND team_id = ? AND actor_id = ? AND action = ? ORDER BY id DESC LIMIT 1 OFFSET ?)`
		return tx.Exec(prune, e.TeamID, e.ActorID, e.Action, keptAccess).Error
	}
	if e.ActorID != "" || e.SandboxID == "" {
		return nil
	}
	comparison, kept := "<>", keptEvents
	if e.Action == core.DidRefuseHost {
		comparison, kept = "=", keptRefusals
	}
	prune := `DELETE FROM events WHERE id IN (SELECT id FROM events
		WHERE sandbox_id = ? AND actor_id = '' AND action ` + comparison + ` ? ORDER BY id DESC LIMIT 1 OFFSET ?)`
	return tx.Exec(prune, e.SandboxID, core.DidRefuseHost, kept).Error
}

func lastEventID(g *gorm.DB) (id int64, err error) {
	err = g.Raw("SELECT COALESCE(MAX(id), 0) FROM events").Scan(&id).Error
	return id, err
}

// LastID returns the id that all later events will exceed.
func (q Events) LastID(ctx context.Context) (int64, error) {
	return lastEventID(q.conn.With(ctx))
}

// List returns a page of a team's events, and how many match in all.
func (q Events) List(ctx context.Context, teamID string, filter core.EventFilter) ([]core.Event, int, error) {
	order := "id DESC"
	if filter.Ascending {
		order = "id"
	}
	return orm.Page(matchingEvents(q.conn.With(ctx), teamID, filter), filter.Page, order, event.core)
}

// After returns the first of a team's events that follow an id. Unlike List, it does not count the rest.
func (q Events) After(ctx context.Context, teamID string, reach core.Reach, id int64, limit int) ([]core.Event, error) {
	query := matchingEvents(q.conn.With(ctx), teamID, core.EventFilter{Reach: reach, AfterID: id})
	return orm.All(query.Order("id").Limit(limit), event.core)
}

// OfAllTeamsAfter is After for every team together.
func (q Events) OfAllTeamsAfter(ctx context.Context, id int64, limit int) ([]core.Event, error) {
	return orm.All(q.conn.With(ctx).Where("id > ?", id).Order("id").Limit(limit), event.core)
}

// Browse is List at a cost that does not grow with the log: it counts nothing, and may give
// up before the page is full. Next is the BeforeID to go on from, or zero at the log's beginning.
func (q Events) Browse(
	ctx context.Context, teamID string, filter core.EventFilter,
) (events []core.Event, next int64, err error) {
	g := q.conn.With(ctx)
	window := matchingEvents(g, teamID, indexedPart(filter)).Model(&event{}).Order("id DESC").Session(&gorm.Session{})
	selected := matchingEvents(g.Table("(?) AS events", window.Limit(searchedEvents)), teamID, filter)
	events, err = firstMatches(selected, filter.Matches, filter.Limit+1)
	if err != nil {
		return nil, 0, err
	}
	if len(events) > filter.Limit {
		return events[:filter.Limit], events[filter.Limit-1].ID, nil
	}
	// The page is not full, so the next begins where the window ends, unless the log ends first.
	var edge []int64
	err = window.Offset(searchedEvents-1).Limit(1).Pluck("id", &edge).Error
	if len(edge) > 0 {
		next = edge[0]
	}
	return events, next, err
}

// firstMatches returns the newest of a query's events that match, and stops reading once it has enough.
func firstMatches(query *gorm.DB, matches func(core.Event) bool, enough int) (found []core.Event, err error) {
	query = query.Order("id DESC")
	if matches == nil {
		return orm.All(query.Limit(enough), event.core)
	}
	rows, err := query.Rows()
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for len(found) < enough && rows.Next() {
		var row event
		if err := query.ScanRows(rows, &row); err != nil {
			return nil, err
		}
		if e := row.core(); matches(e) {
			found = append(found, e)
		}
	}
	return found, rows.Err()
}

// Doers returns the keys and people that are named in a team's events, the most recently active first.
func (q Events) Doers(ctx context.Context, teamID string, hideAccess bool) (doers []core.Doer, err error) {
	// This steps along the index from each actor to the next, where DISTINCT would read the whole log.
	const query = `WITH RECURSIVE actors (id) AS (
			SELECT MIN(actor_id) FROM events WHERE team_id = @team AND actor_id > ''
			UNION ALL
			SELECT (SELECT MIN(actor_id) FROM events WHERE team_id = @team AND actor_id > actors.id)
			FROM actors WHERE actors.id IS NOT NULL)
		SELECT actor_id AS id, actor_name AS name,
			NOT EXISTS (SELECT 1 FROM api_keys k WHERE k.id = actor_id)
			AND NOT EXISTS (SELECT 1 FROM memberships m WHERE m.team_id = @team AND m.user_id = actor_id) AS gone
		FROM events WHERE events.id IN (
			SELECT (SELECT e.id FROM events e WHERE e.team_id = @team AND e.actor_id = actors.id AND e.category <> @hidden
				ORDER BY e.id DESC LIMIT 1)
			FROM actors)
		ORDER BY events.id DESC LIMIT @limit`
	args := map[string]any{"team": teamID, "hidden": "", "limit": listedDoers}
	if hideAccess {
		args["hidden"] = core.AccessCategory
	}
	err = q.conn.With(ctx).Raw(query, args).Scan(&doers).Error
	return doers, err
}

// indexedPart returns the part of a filter that one index answers. Browse finds its window of rows on that index.
func indexedPart(filter core.EventFilter) core.EventFilter {
	indexed := core.EventFilter{BeforeID: filter.BeforeID}
	switch {
	case filter.SandboxID != "":
		indexed.SandboxID = filter.SandboxID
	case filter.Failed != nil && *filter.Failed:
		indexed.Failed = filter.Failed
	case filter.ActorID != "":
		indexed.ActorID = filter.ActorID
	default:
		indexed.Category = filter.Category
	}
	return indexed
}

func matchingEvents(query *gorm.DB, teamID string, filter core.EventFilter) *gorm.DB {
	query = query.Where("team_id = ?", teamID)
	query = query.Where(&event{SandboxID: filter.SandboxID, Category: filter.Category, ActorID: filter.ActorID})
	bounds := map[string]int64{
		"id > ?":       filter.AfterID,
		"id < ?":       filter.BeforeID,
		"created >= ?": orm.Micros(filter.Start),
		"created <= ?": orm.Micros(filter.End),
	}
	for condition, bound := range bounds {
		if bound != 0 {
			query = query.Where(condition, bound)
		}
	}
	if filter.HideAccess {
		query = query.Where("category <> ?", core.AccessCategory)
	}
	query = orm.WithinReach(query, "sandbox_id", filter.Reach)
	switch {
	case filter.Failed == nil:
	case *filter.Failed:
		query = query.Where("error <> ''")
	default:
		query = query.Where("error = ''")
	}
	return orm.Containing(query, "folded_text", filter.Query)
}
