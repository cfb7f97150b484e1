package db

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// Space has the queries for the disk that teams, sandboxes and snapshots take, as each node has measured it.
type Space struct{ conn *engine.Conn }

type spaceSurvey struct {
	Node                string `gorm:"primaryKey"`
	LastEvent, Measured int64
}

type spaceFigure struct {
	Subject string `gorm:"primaryKey"`
	Node    string `gorm:"primaryKey"`
	Bytes   int64
}

// Survey is what one node has found in its store.
type Survey struct {
	Node string
	// LastEvent is the id of the newest event when the survey began, at BeganAt.
	LastEvent int64
	BeganAt   time.Time
	// Bytes has, by id, what each team takes, and what deleting each sandbox and snapshot would free.
	Bytes map[string]int64
}

// Save replaces a node's survey. It writes only the figures that have changed.
func (q Space) Save(ctx context.Context, survey Survey) error {
	var stored, changed []spaceFigure
	if err := q.conn.With(ctx).Where("node = ?", survey.Node).Find(&stored).Error; err != nil {
		return err
	}
	var outdated []string
	unchanged := map[string]bool{}
	for _, row := range stored {
		if bytes, found := survey.Bytes[row.Subject]; found && bytes == row.Bytes {
			unchanged[row.Subject] = true
		} else {
			outdated = append(outdated, row.Subject)
		}
	}
	for subject, bytes := range survey.Bytes {
		if !unchanged[subject] {
			changed = append(changed, spaceFigure{Subject: subject, Node: survey.Node, Bytes: bytes})
		}
	}
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		for batch := range slices.Chunk(outdated, orm.IDBatch) {
			if err := tx.Where("node = ? AND subject IN ?", survey.Node, batch).Delete(&spaceFigure{}).Error; err != nil {
				return err
			}
		}
		if err := tx.CreateInBatches(changed, orm.RowBatch).Error; err != nil {
			return err
		}
		return orm.Put(tx.DB, &spaceSurvey{Node: survey.Node, LastEvent: survey.LastEvent, Measured: orm.Micros(survey.BeganAt)})
	})
}

// ForgetOtherStores removes the surveys of stores that are neither this node's nor its fleet's, such as one in a backup.
func (q Space) ForgetOtherStores(ctx context.Context, node string) error {
	const foreign = "node <> ? AND node NOT IN (SELECT id FROM nodes)"
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		if err := tx.Where(foreign, node).Delete(&spaceFigure{}).Error; err != nil {
			return err
		}
		return tx.Where(foreign, node).Delete(&spaceSurvey{}).Error
	})
}

// surveys selects the surveys, as s, of all nodes but the lost ones.
func (q Space) surveys(ctx context.Context) *gorm.DB {
	return q.conn.With(ctx).Table("space_surveys AS s").
		Where("s.node NOT IN (SELECT id FROM nodes WHERE state = ?)", core.NodeLost)
}

// TeamSpace is the disk that a team takes on the nodes that have measured it.
type TeamSpace struct {
	Bytes int64
	// MeasuredAt is the time of the oldest survey. It is zero while a node that is up has made none.
	MeasuredAt time.Time
}

// OfTeam adds up a team's disk.
func (q Space) OfTeam(ctx context.Context, teamID string) (TeamSpace, error) {
	var row struct{ Bytes, Measured, Unmeasured int64 }
	unmeasured := "SELECT COUNT(*) FROM nodes WHERE id NOT IN (SELECT node FROM space_surveys) AND " + Nodes(q).isUp()
	err := q.surveys(ctx).Joins("LEFT JOIN space_figures f ON f.node = s.node AND f.subject = ?", teamID).
		Select("COALESCE(SUM(bytes), 0) AS bytes, COALESCE(MIN(measured), 0) AS measured, (" + unmeasured + ") AS unmeasured").
		Scan(&row).Error
	if row.Unmeasured > 0 {
		return TeamSpace{Bytes: row.Bytes}, err
	}
	return TeamSpace{Bytes: row.Bytes, MeasuredAt: orm.Time(row.Measured)}, err
}

// HasUnmeasuredDeletes reports whether a team has deleted something since the survey of a node that is not down.
func (q Space) HasUnmeasuredDeletes(ctx context.Context, teamID string) (bool, error) {
	deletes := []core.Action{core.DidDelete, core.DidDeleteSnapshot, core.DidDeleteTemplate}
	var behind int64
	err := q.surveys(ctx).Where("s.node NOT IN (SELECT id FROM nodes WHERE NOT ("+Nodes(q).isUp()+"))").
		Where("EXISTS (SELECT 1 FROM events WHERE team_id = ? AND id > s.last_event AND action IN ?)", teamID, deletes).
		Count(&behind).Error
	return behind > 0, err
}

// FillSandboxes sets Reclaimable in those of one team's sandboxes for which it is known.
func (q Space) FillSandboxes(ctx context.Context, sandboxes []core.Sandbox) error {
	wanted := make([]wantedFigure, len(sandboxes))
	for i, sb := range sandboxes {
		wanted[i] = wantedFigure{id: sb.ID, teamID: sb.TeamID, kin: []string{sb.ID, sb.ParentID}, into: &sandboxes[i].Reclaimable}
	}
	return q.fill(ctx, wanted)
}

// FillSnapshots is FillSandboxes for snapshots.
func (q Space) FillSnapshots(ctx context.Context, snapshots []core.Snapshot) error {
	wanted := make([]wantedFigure, len(snapshots))
	for i, s := range snapshots {
		wanted[i] = wantedFigure{id: s.ID, teamID: s.TeamID, kin: []string{s.SandboxID}, into: &snapshots[i].Reclaimable}
	}
	return q.fill(ctx, wanted)
}

type wantedFigure struct {
	id, teamID string
	// kin are the sandboxes that the subject shares most with. A change to one of them or to their forks outdates it.
	kin  []string
	into **int64
}

// summedFigure is a subject's figure on all nodes together, with the oldest of their surveys.
type summedFigure struct {
	Subject          string
	Bytes, LastEvent int64
}

func (q Space) fill(ctx context.Context, wanted []wantedFigure) error {
	figures, err := q.figures(ctx, wanted)
	if err != nil || len(figures) == 0 {
		return err
	}
	var surveyed []int64
	for _, figure := range figures {
		surveyed = append(surveyed, figure.LastEvent)
	}
	lastChange, err := q.changesAfter(ctx, wanted[0].teamID, slices.Min(surveyed))
	if err != nil {
		return err
	}
	for _, w := range wanted {
		figure, found := figures[w.id]
		outdated := slices.ContainsFunc(w.kin, func(id string) bool { return lastChange[id] > figure.LastEvent })
		if found && !outdated {
			*w.into = new(figure.Bytes)
		}
	}
	return nil
}

func (q Space) figures(ctx context.Context, wanted []wantedFigure) (map[string]summedFigure, error) {
	figures := map[string]summedFigure{}
	for batch := range slices.Chunk(wanted, orm.IDBatch) {
		ids := make([]string, len(batch))
		for i, w := range batch {
			ids[i] = w.id
		}
		var rows []summedFigure
		err := q.surveys(ctx).Joins("JOIN space_figures f ON f.node = s.node").Where("subject IN ?", ids).
			Select("subject, SUM(bytes) AS bytes, MIN(last_event) AS last_event").Group("subject").Scan(&rows).Error
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			figures[row.Subject] = row
		}
	}
	return figures, nil
}

// sharingActions change which files a sandbox has, or which blocks it shares.
var sharingActions = []core.Action{
	core.DidCreate, core.DidDelete, core.DidPause, core.DidResume, core.DidRestart, core.DidRollBack, core.DidBootFromDisk,
	core.DidMove, core.DidSnapshot, core.DidDeleteSnapshot,
}

// changesAfter returns, by sandbox, the id of the newest of the sharingActions that befell it or one of its forks.
func (q Space) changesAfter(ctx context.Context, teamID string, eventID int64) (map[string]int64, error) {
	const changes = `SELECT e.id, e.sandbox_id, s.parent_id FROM events e JOIN sandboxes s ON s.id = e.sandbox_id
		WHERE e.team_id = ? AND e.id > ? AND e.action IN ? ORDER BY e.id`
	var rows []struct {
		ID                  int64
		SandboxID, ParentID string
	}
	err := q.conn.With(ctx).Raw(changes, teamID, eventID, sharingActions).Scan(&rows).Error
	lastChange := map[string]int64{}
	for _, row := range rows {
		lastChange[row.SandboxID] = row.ID
		if row.ParentID != "" {
			lastChange[row.ParentID] = row.ID
		}
	}
	return lastChange, err
}

// Teams returns, by id, the team of every sandbox and snapshot that is not deleted.
func (q Space) Teams(ctx context.Context) (map[string]string, error) {
	const live = "SELECT id, team_id FROM sandboxes WHERE " + notDeleted +
		" UNION ALL SELECT id, team_id FROM snapshots WHERE " + notDeleted
	var rows []struct{ ID, TeamID string }
	err := q.conn.With(ctx).Raw(live).Scan(&rows).Error
	teams := make(map[string]string, len(rows))
	for _, row := range rows {
		teams[row.ID] = row.TeamID
	}
	return teams, err
}
