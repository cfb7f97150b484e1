package compare

import (
	"context"
	"errors"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
)

// Base is the earlier state that several sandboxes are compared with: a snapshot, or else the start of a sandbox.
type Base struct {
	Snapshot *core.Snapshot
	Began    core.Sandbox
	// Common is false if the sandboxes descend from no one state that is still kept. The base is then the start of the oldest.
	Common bool
}

// baseOf finds the latest state that some sandboxes all descend from, among those whose disks can still be read here.
// A single sandbox is compared with its own start.
func (s *Service) baseOf(ctx context.Context, actor core.Actor, sandboxes []core.Sandbox) (Base, error) {
	if len(sandboxes) == 1 {
		return Base{Began: sandboxes[0], Common: true}, nil
	}
	now := time.Now()
	var lines [][]db.Ancestor
	for _, sb := range sandboxes {
		line, err := s.db.Ancestry(ctx, sb, now)
		if err != nil {
			return Base{}, err
		}
		lines = append(lines, line)
	}
	for _, ancestor := range commonAncestors(lines) {
		base, err := s.keptOf(ctx, actor, ancestor)
		if !core.IsNotFound(err) && !errors.Is(err, sandbox.ErrMoved) {
			return base, err
		}
	}
	oldest := slices.MinFunc(sandboxes, func(a, b core.Sandbox) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return Base{Began: oldest}, nil
}

// keptOf returns what still has the disk of a moment. It is core.NotFound or sandbox.ErrMoved if nothing here does.
func (s *Service) keptOf(ctx context.Context, actor core.Actor, moment db.Ancestor) (Base, error) {
	taken, err := s.snapshots.Get(ctx, actor, moment.SnapshotID)
	if !core.IsNotFound(err) {
		return Base{Snapshot: &taken, Common: true}, err
	}
	began, err := s.sandboxes.GetLocal(ctx, actor, moment.BeganID)
	return Base{Began: began, Common: true}, err
}

// commonAncestors returns the moments that all the lines descend from, the latest first.
// The lines meet in a stretch of one sandbox's life, and what they share ends where the first of them leaves it.
func commonAncestors(lines [][]db.Ancestor) []db.Ancestor {
	for i, candidate := range lines[0] {
		var departures []db.Ancestor
		for _, line := range lines {
			if at := slices.IndexFunc(line, func(a db.Ancestor) bool { return a.Stretch == candidate.Stretch }); at >= 0 {
				departures = append(departures, line[at])
			}
		}
		if len(departures) < len(lines) {
			continue
		}
		first := slices.MinFunc(departures, func(a, b db.Ancestor) int { return a.At.Compare(b.At) })
		departures = slices.DeleteFunc(departures, func(a db.Ancestor) bool { return a.At.After(first.At) })
		return append(departures, lines[0][i+1:]...)
	}
	return nil
}

// diskOf returns the path of a base's disk, and first fetches a snapshot that only another node has.
func (s *Service) diskOf(ctx context.Context, base Base) (string, error) {
	if base.Snapshot == nil {
		return s.originOf(base.Began.ID), nil
	}
	return s.files.ImageDisk(files.SnapshotImage(base.Snapshot.ID)), s.snapshots.Fetch(ctx, *base.Snapshot)
}
