package db

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/logs"
	"emberbox/internal/timing"
)

// Snapshots has the queries for snapshots.
type Snapshots struct{ conn *engine.Conn }

type snapshot struct {
	ID, TeamID, SandboxID   string
	Name, IdempotencyKey    string
	Status                  core.SnapshotStatus
	Size                    size              `gorm:"embedded"`
	Env                     map[string]string `gorm:"serializer:json"`
	Timers                  core.Timers       `gorm:"serializer:json"`
	Network                 core.Network      `gorm:"serializer:network"`
	PreviewAccess           core.Access
	Origin                  core.Origin `gorm:"serializer:json"`
	Agent                   core.Agent  `gorm:"serializer:json"`
	Conversation            string
	Processes               []core.Process `gorm:"serializer:json"`
	Automatic, Unanswered   bool
	Node                    string
	Bundle                  string `gorm:"column:parcel"`
	Bytes                   int64
	Created, Ready, Expires int64
}

func (r snapshot) core() core.Snapshot {
	return core.Snapshot{
		ID: r.ID, TeamID: r.TeamID, SandboxID: r.SandboxID, Name: r.Name, IdempotencyKey: r.IdempotencyKey,
		Status: r.Status, Size: core.Size(r.Size), Env: r.Env, Timers: r.Timers, Network: r.Network,
		PreviewAccess: r.PreviewAccess, Origin: r.Origin, Agent: r.Agent, Conversation: r.Conversation,
		Processes: r.Processes, Automatic: r.Automatic, Unanswered: r.Unanswered,
		Bytes: r.Bytes, Node: r.Node, Bundle: r.Bundle,
		CreatedAt: orm.Time(r.Created), ReadyAt: orm.Time(r.Ready), ExpiresAt: orm.Time(r.Expires),
	}
}

// Begin records that a snapshot is being taken, so that the database knows of its files from the start.
func (q Snapshots) Begin(ctx context.Context, s core.Snapshot) error {
	defer timing.In(ctx, timing.Database)()
	row := snapshot{
		ID: s.ID, TeamID: s.TeamID, SandboxID: s.SandboxID, Name: s.Name, IdempotencyKey: s.IdempotencyKey,
		Status: core.SnapshotCreating, Size: size(s.Size), Env: s.Env, Timers: s.Timers, Network: s.Network,
		PreviewAccess: s.PreviewAccess, Origin: s.Origin, Agent: s.Agent, Conversation: s.Conversation,
		Processes: s.Processes, Automatic: s.Automatic, Node: s.Node,
		Created: orm.Micros(s.CreatedAt), Expires: orm.Micros(s.ExpiresAt),
	}
	return asOwner(ctx, q.conn, s.SandboxID, func(tx engine.Tx) error { return tx.Create(&row).Error })
}

// Finish records that a snapshot's files are durable, with its Bytes, Unanswered and rules, and what its memory refers to.
// The events are stored in the same commit.
func (q Snapshots) Finish(ctx context.Context, s core.Snapshot, state core.NetworkState, events ...core.Event) error {
	defer timing.In(ctx, timing.Database)()
	return q.conn.Insist(ctx, func(tx engine.Tx) error {
		logs.AddAtCommit(tx, events)
		ready := map[string]any{"status": core.SnapshotReady, "bytes": s.Bytes, "unanswered": s.Unanswered, "ready": orm.Now()}
		finished := tx.Model(&snapshot{ID: s.ID}).Where("status = ?", core.SnapshotCreating).Updates(ready)
		if err := orm.Changed(finished, errDisowned); err != nil {
			return err
		}
		rules := snapshot{ID: s.ID, Network: s.Network, Agent: s.Agent}
		if err := tx.Select("network", "agent").Updates(&rules).Error; err != nil {
			return err
		}
		if err := addPastOfSnapshot(ctx, tx, s); err != nil {
			return err
		}
		return addNetworkStates(tx, map[string]core.NetworkState{s.ID: state})
	})
}

// Abandon gives up a snapshot that was never ready, and frees its idempotency key.
func (q Snapshots) Abandon(ctx context.Context, id string) error {
	return q.conn.Insist(ctx, func(tx engine.Tx) error { return abandonSnapshots(tx.Where("id = ?", id)) })
}

// AbandonOf is Abandon for every snapshot that a node was taking.
func (q Snapshots) AbandonOf(ctx context.Context, node string) error {
	return abandonSnapshots(q.conn.With(ctx).Where("node = ? AND status = ?", node, core.SnapshotCreating))
}

func abandonSnapshots(query *gorm.DB) error {
	changes := map[string]any{"status": core.SnapshotDeleted, "idempotency_key": "", "env": nil, "processes": nil}
	return query.Model(&snapshot{}).Updates(changes).Error
}

func readySnapshots(g *gorm.DB, teamID string) *gorm.DB {
	return g.Model(&snapshot{}).Where("team_id = ? AND status = ?", teamID, core.SnapshotReady)
}

// Get returns a team's ready snapshot.
func (q Snapshots) Get(ctx context.Context, teamID, id string) (core.Snapshot, error) {
	return orm.One(readySnapshots(q.conn.With(ctx), teamID).Where("id = ?", id), "snapshot", id, snapshot.core)
}

// ByKey returns the snapshot that a sandbox took with an idempotency key, even if it is deleted.
func (q Snapshots) ByKey(ctx context.Context, sandboxID, key string) (core.Snapshot, error) {
	query := q.conn.With(ctx).Where("sandbox_id = ? AND idempotency_key = ? AND idempotency_key <> ''", sandboxID, key)
	return orm.One(query, "snapshot with the key", key, snapshot.core)
}

// List returns a page of a team's ready snapshots, newest first, and how many there are in all.
// With a sandboxID, it returns only that sandbox's.
func (q Snapshots) List(
	ctx context.Context, teamID, sandboxID string, reach core.Reach, page core.Page,
) ([]core.Snapshot, int, error) {
	query := orm.WithinReach(readySnapshots(q.conn.With(ctx), teamID), "sandbox_id", reach)
	if sandboxID != "" {
		query = query.Where("sandbox_id = ?", sandboxID)
	}
	return orm.Page(query, page, "created DESC, id DESC", snapshot.core)
}

// Count counts a team's snapshots, with those that are being taken.
func (q Snapshots) Count(ctx context.Context, teamID string) (int, error) {
	var n int64
	err := q.conn.With(ctx).Model(&snapshot{}).Where("team_id = ? AND status IN ('creating', 'ready')", teamID).Count(&n).Error
	return int(n), err
}

// Statuses returns, by id, the status of each of the given snapshots that has a row. It takes any number of ids.
func (q Snapshots) Statuses(ctx context.Context, ids []string) (map[string]core.SnapshotStatus, error) {
	statuses := map[string]core.SnapshotStatus{}
	for batch := range slices.Chunk(ids, orm.IDBatch) {
		var rows []snapshot
		if err := q.conn.With(ctx).Select("id", "status").Where("id IN ?", batch).Find(&rows).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			statuses[row.ID] = row.Status
		}
	}
	return statuses, nil
}

// Ready returns every team's ready snapshots, with only their ids and teams.
func (q Snapshots) Ready(ctx context.Context) ([]core.Snapshot, error) {
	return orm.All(q.conn.With(ctx).Select("id", "team_id").Where("status = ?", core.SnapshotReady), snapshot.core)
}

// Unstored returns some of the snapshots that only the node which took them has, oldest first.
func (q Snapshots) Unstored(ctx context.Context, node string, limit int) ([]core.Snapshot, error) {
	query := q.conn.With(ctx).Where("node = ? AND status = 'ready' AND parcel = ''", node)
	return orm.All(query.Order("created").Limit(limit), snapshot.core)
}

// Expired returns the ready snapshots whose time is up.
func (q Snapshots) Expired(ctx context.Context, now time.Time) ([]core.Snapshot, error) {
	return orm.All(q.conn.With(ctx).Where("expires > 0 AND status = 'ready' AND expires <= ?", orm.Micros(now)), snapshot.core)
}

func checkpointsOf(g *gorm.DB, sb core.Sandbox) *gorm.DB {
	return readySnapshots(g, sb.TeamID).Where("sandbox_id = ? AND automatic", sb.ID).Order("created DESC")
}

// SurplusCheckpoints returns the automatic snapshots that a sandbox's guest answered for, except for the newest keep.
func (q Snapshots) SurplusCheckpoints(ctx context.Context, sb core.Sandbox, keep int) ([]core.Snapshot, error) {
	return orm.All(checkpointsOf(q.conn.With(ctx), sb).Where("NOT unanswered").Offset(keep), snapshot.core)
}

// DisplacedBy returns the checkpoints that go once a sandbox has a new snapshot, which may be ready already.
// Any checkpoint displaces the unanswered ones, but only one that its guest answered for displaces others.
func (q Snapshots) DisplacedBy(ctx context.Context, sb core.Sandbox, newest core.Snapshot) ([]core.Snapshot, error) {
	if !newest.Automatic || sb.Timers.Checkpoints == nil {
		return nil, nil
	}
	older := func() *gorm.DB { return checkpointsOf(q.conn.With(ctx), sb).Where("id <> ?", newest.ID) }
	unanswered, err := orm.All(older().Where("unanswered"), snapshot.core)
	if err != nil || newest.Unanswered {
		return unanswered, err
	}
	surplus, err := orm.All(older().Where("NOT unanswered").Offset(sb.Timers.Checkpoints.Keep-1), snapshot.core)
	return append(unanswered, surplus...), err
}

// Update changes a ready snapshot's name or expiry, and keeps newer checkpoints from displacing it.
func (q Snapshots) Update(ctx context.Context, teamID, id string, update core.SnapshotUpdate, now time.Time) error {
	changes := map[string]any{"automatic": false}
	if update.Name.Given {
		changes["name"] = *cmp.Or(update.Name.Value, new(""))
	}
	if update.ExpiresIn.Given {
		changes["expires"] = orm.Micros(core.After(now, update.ExpiresIn.Value))
	}
	return changeSnapshot(q.conn.With(ctx), teamID, id, changes)
}

// Delete hides a ready snapshot, and stores events in the same commit. Its row stays, to answer a replay of its
// idempotency key.
func (q Snapshots) Delete(ctx context.Context, teamID, id string, events ...core.Event) error {
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		logs.AddAtCommit(tx, events)
		changes := map[string]any{"status": core.SnapshotDeleted, "env": nil, "processes": nil, "parcel": ""}
		if err := changeSnapshot(tx.DB, teamID, id, changes); err != nil {
			return err
		}
		if err := tx.Where("subject = ?", id).Delete(&copyRow{}).Error; err != nil {
			return err
		}
		if err := removePasts(tx, id); err != nil {
			return err
		}
		return removeNetworkStates(tx, id)
	})
}

func changeSnapshot(g *gorm.DB, teamID, id string, changes map[string]any) error {
	return orm.Changed(readySnapshots(g, teamID).Where("id = ?", id).Updates(changes), orm.NotFound("snapshot", id))
}
