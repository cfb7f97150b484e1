package sandbox

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"emberbox/core"
	"emberbox/sandbox/patch"
	"emberbox/vm/store"
)

// Limits on a tree, and on a comparison of its forks.
const (
	MaxBranches = 300
	MaxCompared = 4
	// Files past these are listed without their lines.
	maxDiffedBytes = 256 << 10
	maxDiffedFiles = 100
	maxDiffedInAll = 2 * core.MiB // in each sandbox
	// MaxComparedFiles is how many are listed.
	MaxComparedFiles = 1000
)

// Branch is a sandbox or a snapshot, with what was made from it, oldest first.
type Branch struct {
	// Sandbox is the snapshot's source, for a snapshot. It may have been deleted.
	Sandbox  core.Sandbox
	Snapshot *core.Snapshot
	Children []*Branch
}

// Branches returns the tree of snapshots and forks that a sandbox, even a deleted one, belongs to.
// Past MaxBranches of either the oldest are left out, and the tree may fall into several.
func (s *Service) Branches(ctx context.Context, actor core.Actor, id string) (roots []*Branch, whole bool, err error) {
	if _, err := s.db.Sandbox(ctx, actor.TeamID, id); err != nil {
		return nil, false, err
	}
	sandboxes, snapshots, err := s.db.Family(ctx, actor.TeamID, id, MaxBranches)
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
	made := func(b *Branch) int64 {
		if b.Snapshot != nil {
			return b.Snapshot.CreatedAt.UnixMicro()
		}
		return b.Sandbox.CreatedAt.UnixMicro()
	}
	slices.SortStableFunc(all, func(a, b *Branch) int { return cmp.Compare(made(a), made(b)) })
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
	return roots, max(len(sandboxes), len(snapshots)) < MaxBranches, err
}

// SideBySide is a directory in several sandboxes, each beside the same earlier state of it.
type SideBySide struct {
	Sandboxes []core.Sandbox
	// Base is the one whose beginning that state is: the oldest fork among them, or else the oldest.
	Base  core.Sandbox
	Files []ComparedFile
	// Changed counts the files that differ in each sandbox, also past MaxComparedFiles.
	Changed []int
}

// ComparedFile has a diff for each sandbox, which is nil where the file is unchanged.
type ComparedFile struct {
	Path  string
	Diffs []*FileDiff
}

// FileDiff is a change, with its lines unless Skipped says why not.
type FileDiff struct {
	core.Change
	Hunks   []patch.Hunk
	Skipped string
}

// CompareForks compares sandboxes with one VM's boot. It resumes those that are paused.
func (s *Service) CompareForks(ctx context.Context, actor core.Actor, ids []string, dir string, exclude []string) (result SideBySide, err error) {
	dir, dirErr := cleanScope(dir, exclude)
	if err := cmp.Or(actor.Require(core.Member), dirErr, core.CheckRange("the number of sandboxes to compare", len(ids), 1, MaxCompared)); err != nil {
		return result, err
	}
	for _, id := range ids {
		sb, err := s.Sandbox(ctx, actor, id)
		if err != nil {
			return result, err
		}
		result.Sandboxes = append(result.Sandboxes, sb)
	}
	isRoot := func(sb core.Sandbox) int { return map[bool]int{true: 1}[sb.ParentID == ""] }
	result.Base = slices.MinFunc(result.Sandboxes, func(a, b core.Sandbox) int { return cmp.Or(isRoot(a)-isRoot(b), a.CreatedAt.Compare(b.CreatedAt)) })
	machine, release, err := s.bootScratch(ctx, s.store.Path(store.Origins, result.Base.ID), core.MinSize)
	if err != nil {
		return result, interrupted(err)
	}
	defer release()
	diffs := map[string][]*FileDiff{}
	for i, sb := range result.Sandboxes {
		changed, err := s.diffFiles(ctx, actor, sb.ID, side{guest: machine.Guest, dir: dir}, exclude)
		if err != nil {
			return result, interrupted(err)
		}
		result.Changed = append(result.Changed, len(changed))
		for _, diff := range changed[:min(len(changed), MaxComparedFiles)] {
			if diffs[diff.Path] == nil {
				diffs[diff.Path] = make([]*FileDiff, len(ids))
			}
			diffs[diff.Path][i] = &diff
		}
	}
	for _, path := range slices.Sorted(maps.Keys(diffs))[:min(len(diffs), MaxComparedFiles)] {
		result.Files = append(result.Files, ComparedFile{path, diffs[path]})
	}
	return result, nil
}

func (s *Service) diffFiles(ctx context.Context, actor core.Actor, id string, before side, exclude []string) ([]FileDiff, error) {
	session, err := s.Enter(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	c := Comparison{before: before, after: side{guest: session.run.machine.Guest, dir: before.dir}}
	err = c.compare(ctx, exclude)
	diffs, budget := make([]FileDiff, len(c.Changes)), int64(maxDiffedInAll)
	for i := 0; i < len(diffs) && err == nil; i++ {
		diffs[i].Change = c.Changes[i]
		switch size := max(c.largerSize(diffs[i].Path), 0); {
		case size > maxDiffedBytes:
			diffs[i].Skipped = "too large to show"
		case i >= maxDiffedFiles || size > budget:
			diffs[i].Skipped = "too much has changed to show it all"
		default:
			budget -= size
			err = c.addHunks(ctx, &diffs[i])
		}
	}
	return diffs, err
}

func (c *Comparison) addHunks(ctx context.Context, diff *FileDiff) error {
	before, after, err := c.files(ctx, diff.Path)
	if err != nil {
		return err
	}
	if !before.IsText() || !after.IsText() {
		diff.Skipped = "a binary file"
		return nil
	}
	diff.Hunks, err = patch.Hunks(before, after)
	return err
}
