package db

import (
	"context"
	"errors"
	"strings"
	"time"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/identity"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/internal/timing"
)

// Sandboxes has the queries for sandboxes.
type Sandboxes struct{ conn *engine.Conn }

// size is a core.Size as columns.
type size struct {
	VCPU      int `gorm:"column:vcpu"`
	MemoryMiB int `gorm:"column:memory_mib"`
	DiskMiB   int `gorm:"column:disk_mib"`
}

type sandbox struct {
	ID, TeamID                          string
	Name, FoldedName                    string
	CreateKey                           string
	Status                              core.Status
	Size                                size              `gorm:"embedded"`
	Metadata                            map[string]string `gorm:"serializer:json"`
	Env                                 map[string]string `gorm:"serializer:json"`
	Node                                string
	Epoch                               int64
	Bundle                              string `gorm:"column:parcel"`
	Stored                              bool
	StoredAt                            int64
	ParentID                            string
	SourceSnapshotID                    string
	Timers                              core.Timers  `gorm:"serializer:json"`
	Network                             core.Network `gorm:"serializer:network"`
	PreviewAccess                       core.Access
	TemplateID, Conversation            string
	Origin                              core.Origin `gorm:"serializer:json"`
	Agent                               core.Agent  `gorm:"serializer:json"`
	PauseImage                          string
	ShouldRun                           bool
	Generation                          int
	DiskBoots                           int
	UnresponsiveSince                   int64
	UnresponsiveEpoch                   int64
	LastError                           string
	Created, Since, LastCheckpoint, Due int64
}

// label repeats one pair of a sandbox's metadata, to filter by.
type label struct{ SandboxID, Name, Value string }

// These conditions are spelled as in the partial indexes, so that queries can use those.
const (
	notDeleted = "status <> 'deleted'"
	wakeful    = "(should_run OR status IN ('starting', 'active', 'pausing', 'resuming'))"
)

// ErrKeyTaken means that another sandbox of the team has the get-or-create key.
var ErrKeyTaken = errors.New("the key is taken")

// sandboxRow leaves out the bundle, which only the queries of Bundles set, and what SetUnresponsive sets.
func sandboxRow(s core.Sandbox) sandbox {
	due, _ := s.NextTimer()
	return sandbox{
		ID: s.ID, TeamID: s.TeamID, Name: s.Name, FoldedName: strings.ToLower(s.Name), CreateKey: s.Key,
		Status: s.Status, Size: size(s.Size), Metadata: s.Metadata, Env: s.Env, Node: s.Node, Epoch: s.Epoch,
		ParentID: s.ParentID, SourceSnapshotID: s.SourceSnapshotID,
		Timers: s.Timers, Network: s.Network, PreviewAccess: s.PreviewAccess,
		TemplateID: s.Origin.TemplateID, Origin: s.Origin, Agent: s.Agent, Conversation: s.Conversation,
		PauseImage: s.PauseImage, ShouldRun: s.ShouldRun, DiskBoots: s.DiskBoots, Generation: s.Generation,
		LastError: s.LastError, Created: orm.Micros(s.CreatedAt), Since: orm.Micros(s.Since),
		LastCheckpoint: orm.Micros(s.LastCheckpoint), Due: orm.Micros(due),
	}
}

func (r sandbox) core() core.Sandbox {
	return core.Sandbox{
		ID: r.ID, TeamID: r.TeamID, Name: r.Name, Key: r.CreateKey,
		Status: r.Status, Size: core.Size(r.Size), Metadata: r.Metadata, Env: r.Env, Node: r.Node, Epoch: r.Epoch,
		ParentID: r.ParentID, SourceSnapshotID: r.SourceSnapshotID,
		Bundle: r.Bundle, Stored: r.Stored, StoredAt: orm.Time(r.StoredAt),
		Timers: r.Timers, Network: r.Network, PreviewAccess: r.PreviewAccess,
		Origin: r.Origin, Agent: r.Agent, Conversation: r.Conversation,
		PauseImage: r.PauseImage, ShouldRun: r.ShouldRun, DiskBoots: r.DiskBoots, Generation: r.Generation,
		LastError: r.LastError, CreatedAt: orm.Time(r.Created), Since: orm.Time(r.Since),
		LastCheckpoint: orm.Time(r.LastCheckpoint), UnresponsiveSince: r.unresponsiveSince(),
	}
}

// Add inserts all of the sandboxes or none. It is ErrKeyTaken if another sandbox has the key of one of them.
func (q Sandboxes) Add(ctx context.Context, sandboxes ...*core.Draft) error {
	defer timing.In(ctx, timing.Database)()
	err := q.conn.Write(ctx, func(tx engine.Tx) error {
		states := map[string]core.NetworkState{}
		for _, sb := range sandboxes {
			if err := identity.RequireTeam(tx, sb.TeamID); err != nil {
				return err
			}
			if err := tx.Create(new(sandboxRow(sb.Sandbox))).Error; err != nil {
				return err
			}
			if err := addLabels(tx, sb.ID, sb.Metadata); err != nil {
				return err
			}
			if err := identity.ShareNewSandbox(tx, sb); err != nil {
				return err
			}
			if err := addAttempt(tx, sb); err != nil {
				return err
			}
			if err := addInherited(tx, sb); err != nil {
				return err
			}
			states[sb.ID] = sb.NetworkState
		}
		return addNetworkStates(tx, states)
	})
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return ErrKeyTaken
	}
	return err
}

func addLabels(tx engine.Tx, id string, metadata map[string]string) error {
	var labels []label
	for name, value := range metadata {
		labels = append(labels, label{SandboxID: id, Name: name, Value: value})
	}
	if len(labels) == 0 {
		return nil
	}
	return tx.Create(labels).Error
}

// SaveTimers stores the timers of a sandbox whose lock the caller holds.
func (q Sandboxes) SaveTimers(ctx context.Context, sb core.Sandbox) error {
	return asOwner(ctx, q.conn, sb.ID, func(tx engine.Tx) error {
		return tx.Select("timers", "due").Updates(new(sandboxRow(sb))).Error
	})
}

// Update changes a sandbox's name, metadata, default access or timers. A paused sandbox's new auto-delete counts from now.
func (q Sandboxes) Update(ctx context.Context, teamID, id string, update core.SandboxUpdate, now time.Time) error {
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		var row sandbox
		query := tx.Clauses(orm.ToChange).Where("team_id = ? AND id = ?", teamID, id).Where(notDeleted)
		if err := query.Take(&row).Error; err != nil {
			return orm.Missing(err, "sandbox", id)
		}
		sb := row.core()
		if update.Name != nil {
			sb.Name = *update.Name
		}
		if update.Metadata != nil {
			sb.Metadata = update.Metadata
			if err := tx.Where("sandbox_id = ?", id).Delete(&label{}).Error; err != nil {
				return err
			}
			if err := addLabels(tx, id, sb.Metadata); err != nil {
				return err
			}
		}
		if update.PreviewAccess != nil {
			sb.PreviewAccess = *update.PreviewAccess
		}
		sb.Timers = update.Apply(sb.Timers)
		if update.AutoDelete.Given && sb.Status == core.Paused {
			sb.Since = now
		}
		columns := []string{"name", "folded_name", "metadata", "preview_access", "timers", "since", "due"}
		return tx.Select(columns).Updates(new(sandboxRow(sb))).Error
	})
}
