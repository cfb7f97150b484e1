package db

import (
	"context"
	"time"

	"emberbox/core"
	"emberbox/db/internal/orm"
)

// maxAncestry bounds how far back an ancestry is followed.
const maxAncestry = 1000

// Stretch is a part of a sandbox's life that no rollback interrupts. So each of its moments descends from the earlier ones.
type Stretch struct {
	SandboxID string
	// Rollback is the id of the event that it began with, or zero if it began with the sandbox.
	Rollback int64
}

// Ancestor is a moment of a sandbox that other files descend from.
type Ancestor struct {
	Stretch
	// Since is the time of the stretch's rollback, or zero if it has none.
	Since, At time.Time
	// SnapshotID names the snapshot of that moment, and BeganID the sandbox that began with it.
	// Either may be empty, or name something that has been deleted.
	SnapshotID, BeganID string
}

// Ancestry returns a sandbox's present, and then the moments that its files descend from, back through its
// rollbacks and forks to the start of its first ancestor. It ends early at a snapshot that has been purged.
func (d *DB) Ancestry(ctx context.Context, sb core.Sandbox, now time.Time) (line []Ancestor, err error) {
	next := Ancestor{Stretch: Stretch{SandboxID: sb.ID}, At: now}
	for len(line) < maxAncestry {
		if sb, err = d.Sandboxes.Get(ctx, sb.TeamID, next.SandboxID); err != nil {
			return line, unlessMissing(err)
		}
		rollback, err := d.Events.LastRollback(ctx, sb, next.At)
		if unlessMissing(err) != nil {
			return nil, err
		}
		next.Rollback = rollback.ID
		next.Since = rollback.CreatedAt
		line = append(line, next)
		switch {
		case rollback.ID != 0:
			next, err = d.momentOf(ctx, rollback.Details["snapshot_id"])
		case sb.ParentID != "":
			next, err = d.sourceOf(ctx, sb)
		default:
			return append(line, Ancestor{Stretch: next.Stretch, At: sb.CreatedAt, BeganID: sb.ID}), nil
		}
		if err != nil {
			return line, unlessMissing(err)
		}
	}
	return line, nil
}

// spansBehind returns the parts of a sandbox's life that a snapshot descends from.
func (d *DB) spansBehind(ctx context.Context, s core.Snapshot, sandboxID string) (spans []core.Span, err error) {
	line, err := d.Ancestry(ctx, core.Sandbox{ID: s.SandboxID, TeamID: s.TeamID}, s.CreatedAt)
	for _, ancestor := range line {
		if ancestor.SandboxID == sandboxID {
			spans = append(spans, core.Span{From: ancestor.Since, To: ancestor.At})
		}
	}
	return spans, err
}

// momentOf returns the moment of a snapshot, even of a deleted one.
func (d *DB) momentOf(ctx context.Context, snapshotID string) (Ancestor, error) {
	query := d.conn.With(ctx).Select("sandbox_id", "created").Where("id = ?", snapshotID)
	return orm.One(query, "snapshot", snapshotID, func(r snapshot) Ancestor {
		return Ancestor{Stretch: Stretch{SandboxID: r.SandboxID}, At: orm.Time(r.Created), SnapshotID: snapshotID}
	})
}

// sourceOf returns the moment that a fork began with. For a fork of a sandbox's present, that is when the fork was made.
func (d *DB) sourceOf(ctx context.Context, fork core.Sandbox) (Ancestor, error) {
	if fork.SourceSnapshotID == "" {
		return Ancestor{Stretch: Stretch{SandboxID: fork.ParentID}, At: fork.CreatedAt, BeganID: fork.ID}, nil
	}
	source, err := d.momentOf(ctx, fork.SourceSnapshotID)
	source.BeganID = fork.ID
	return source, err
}

func unlessMissing(err error) error {
	if core.IsNotFound(err) {
		return nil
	}
	return err
}
