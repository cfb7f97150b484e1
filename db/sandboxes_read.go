package db

import (
	"context"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/orm"
	"emberbox/internal/search"
)

// Get returns a team's sandbox, even if it is deleted.
func (q Sandboxes) Get(ctx context.Context, teamID, id string) (core.Sandbox, error) {
	return orm.One(q.conn.With(ctx).Where("team_id = ? AND id = ?", teamID, id), "sandbox", id, sandbox.core)
}

// ByID returns sandboxes of any team, even deleted ones.
func (q Sandboxes) ByID(ctx context.Context, ids []string) ([]core.Sandbox, error) {
	return orm.All(q.conn.With(ctx).Where("id IN ?", ids), sandbox.core)
}

// ByKey returns the team's sandbox that holds a get-or-create key.
func (q Sandboxes) ByKey(ctx context.Context, teamID, key string) (core.Sandbox, error) {
	const holdsItsKey = "create_key <> '' AND " + notDeleted + " AND status <> 'failed'"
	query := q.conn.With(ctx).Where("team_id = ? AND create_key = ?", teamID, key).Where(holdsItsKey)
	return orm.One(query, "sandbox with the key", key, sandbox.core)
}

// List returns a page of a team's sandboxes, and how many match in all.
func (q Sandboxes) List(ctx context.Context, teamID string, filter core.SandboxFilter) ([]core.Sandbox, int, error) {
	if err := search.Check(filter.Search); err != nil {
		return nil, 0, err
	}
	query := q.conn.With(ctx).Where("team_id = ?", teamID).Where(notDeleted)
	query = orm.Containing(query, "folded_name", filter.Query)
	query = searched(query, filter.Search)
	query = orm.WithinReach(query, "id", filter.Reach)
	if len(filter.Statuses) > 0 {
		query = query.Where("status IN ?", filter.Statuses)
	}
	for name, value := range filter.Metadata {
		query = query.Where("id IN (SELECT sandbox_id FROM labels WHERE labels.name = ? AND value = ?)", name, value)
	}
	if !filter.CreatedAfter.IsZero() {
		query = query.Where("created >= ?", orm.Micros(filter.CreatedAfter))
	}
	if past := filter.Past; past != nil && filter.Ascending {
		query = query.Where("(created, id) > (?, ?)", orm.Micros(past.CreatedAt), past.ID)
	} else if past != nil {
		query = query.Where("(created, id) < (?, ?)", orm.Micros(past.CreatedAt), past.ID)
	}
	return orm.Page(query, filter.Page, sandboxOrder(filter), sandbox.core)
}

// searched keeps the sandboxes that have each word of a text in their name or in a label.
// A word with "=" must be whole words of the label, so that run=7 does not find run=70.
func searched(query *gorm.DB, text string) *gorm.DB {
	const hasWord = `folded_name LIKE ? ESCAPE '!' OR EXISTS (SELECT 1 FROM labels WHERE sandbox_id = sandboxes.id
		AND LOWER(' ' || labels.name || '=' || value || ' ') LIKE LOWER(?) ESCAPE '!')`
	for _, word := range search.Words(text) {
		inLabel := word
		if strings.Contains(word, "=") {
			inLabel = " " + word + " "
		}
		query = query.Where("("+hasWord+")", orm.Anywhere(strings.ToLower(word)), orm.Anywhere(inLabel))
	}
	return query
}

func sandboxOrder(filter core.SandboxFilter) string {
	direction := " DESC"
	if filter.Ascending {
		direction = " ASC"
	}
	byAge := "created" + direction + ", id" + direction
	switch filter.Sort {
	case "name":
		return "folded_name" + direction + ", " + byAge
	case "status":
		return "status" + direction + ", " + byAge
	}
	return byAge
}

// Count returns how many sandboxes a team has in each status.
func (q Sandboxes) Count(ctx context.Context, teamID string, reach core.Reach) (map[core.Status]int, error) {
	return countByStatus(orm.WithinReach(q.conn.With(ctx).Where("team_id = ?", teamID), "id", reach))
}

// CountOnNode returns how many sandboxes a node owns in each status.
func (q Sandboxes) CountOnNode(ctx context.Context, node string) (map[core.Status]int, error) {
	return countByStatus(q.conn.With(ctx).Where("node = ?", node))
}

func countByStatus(query *gorm.DB) (map[core.Status]int, error) {
	var rows []struct {
		Status core.Status
		Count  int
	}
	err := query.Model(&sandbox{}).Select("status, COUNT(*) AS count").Where(notDeleted).Group("status").Scan(&rows).Error
	counts := map[core.Status]int{}
	for _, row := range rows {
		counts[row.Status] = row.Count
	}
	return counts, err
}

// Live returns all of a node's sandboxes that are not deleted, oldest first.
func (q Sandboxes) Live(ctx context.Context, node string) ([]core.Sandbox, error) {
	return orm.All(q.conn.With(ctx).Where("node = ?", node).Where(notDeleted).Order("created"), sandbox.core)
}

// Wakeful returns a node's sandboxes that run, are changing status, or are paused and should run.
func (q Sandboxes) Wakeful(ctx context.Context, node string) ([]core.Sandbox, error) {
	return orm.All(q.conn.With(ctx).Where("node = ? AND "+wakeful, node).Order("created"), sandbox.core)
}

// Paused returns some of a node's paused sandboxes that are stored, or that are not. The longest paused comes first.
func (q Sandboxes) Paused(ctx context.Context, node string, stored bool, limit int) ([]core.Sandbox, error) {
	query := q.conn.With(ctx).Where("node = ? AND status = 'paused' AND stored = ?", node, stored)
	return orm.All(query.Order("since").Limit(limit), sandbox.core)
}

// Due returns the nodes' sandboxes that have a timer which has run out.
func (q Sandboxes) Due(ctx context.Context, nodes []string, now time.Time) ([]core.Sandbox, error) {
	query := q.conn.With(ctx).Where("due > 0 AND due <= ? AND node IN ?", orm.Micros(now), nodes)
	return orm.All(query.Order("due"), sandbox.core)
}

// Footprint says what a sandbox should have in its node's store.
type Footprint struct {
	Status     core.Status
	PauseImage string
}

// Footprints returns, by id, the footprints of the given sandboxes that a node owns, or owned when they were deleted.
// It takes any number of ids.
func (q Sandboxes) Footprints(ctx context.Context, node string, ids []string) (map[string]Footprint, error) {
	footprints := map[string]Footprint{}
	for batch := range slices.Chunk(ids, orm.IDBatch) {
		var rows []sandbox
		query := q.conn.With(ctx).Select("id", "status", "pause_image").Where("id IN ? AND node = ?", batch, node)
		if err := query.Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			footprints[row.ID] = Footprint{Status: row.Status, PauseImage: row.PauseImage}
		}
	}
	return footprints, nil
}
