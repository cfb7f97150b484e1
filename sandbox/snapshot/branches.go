package snapshot

import (
	"cmp"
	"context"
	"slices"
	"time"

	"emberbox/core"
)

// MaxBranches is how many sandboxes a tree has at most, and how many snapshots.
const MaxBranches = 300

// Branch is a sandbox or a snapshot, with what was made from it, oldest first.
type Branch struct {
	// Sandbox is the snapshot's source, for a snapshot. It may have been deleted.
	Sandbox  core.Sandbox
	Snapshot *core.Snapshot
	Children []*Branch
}

func (b *Branch) madeAt() time.Time {
	if b.Snapshot != nil {
		return b.Snapshot.CreatedAt
	}
	return b.Sandbox.CreatedAt
}

// Branches returns the tree of snapshots and forks that a sandbox, even a deleted one, belongs to.
// Past MaxBranches of either the oldest are left out, and the tree may fall into several.
func (s *Service) Branches(ctx context.Context, actor core.Actor, id string) (roots []*Branch, whole bool, err error) {
	if _, err := s.sandboxes.GetEvenIfDeleted(ctx, actor, id); err != nil {
		return nil, false, err
	}
	sandboxes, snapshots, err := s.db.Sandboxes.Family(ctx, actor.TeamID, id, MaxBranches)
	if err != nil {
		return nil, false, err
	}
	if err := s.db.Space.FillSandboxes(ctx, sandboxes); err != nil {
		return nil, false, err
	}
	if err := s.db.Space.FillSnapshots(ctx, snapshots); err != nil {
		return nil, false, err
	}
	return growTree(sandboxes, snapshots), max(len(sandboxes), len(snapshots)) < MaxBranches, nil
}

func growTree(sandboxes []core.Sandbox, snapshots []core.Snapshot) (roots []*Branch) {
	var all []*Branch
	byID := map[string]*Branch{}
	for _, sb := range sandboxes {
		byID[sb.ID] = &Branch{Sandbox: sb}
		all = append(all, byID[sb.ID])
	}
	for _, snapshot := range snapshots {
		if source := byID[snapshot.SandboxID]; source != nil {
			byID[snapshot.ID] = &Branch{Sandbox: source.Sandbox, Snapshot: &snapshot}
			all = append(all, byID[snapshot.ID])
		}
	}
	slices.SortStableFunc(all, func(a, b *Branch) int { return a.madeAt().Compare(b.madeAt()) })
	for _, branch := range all {
		parent := byID[branch.Sandbox.ID]
		if branch.Snapshot == nil {
			parent = cmp.Or(byID[branch.Sandbox.SourceSnapshotID], byID[branch.Sandbox.ParentID])
		}
		if parent == nil {
			roots = append(roots, branch)
		} else {
			parent.Children = append(parent.Children, branch)
		}
	}
	return roots
}
