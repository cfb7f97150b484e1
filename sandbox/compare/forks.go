package compare

import (
	"context"
	"maps"
	"slices"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

// Limits on a comparison of forks.
const (
	// MaxCompared is how many sandboxes it takes.
	MaxCompared = 4
	// MaxComparedFiles is how many files it lists.
	MaxComparedFiles = 1000
)

// shownLimits is how much of each sandbox's changes is shown with its lines.
var shownLimits = diffLimits{fileBytes: 256 << 10, files: 100, bytes: 2 * core.MiB}

// SideBySide is a directory in several sandboxes, each beside the same earlier state of it.
type SideBySide struct {
	Sandboxes []core.Sandbox
	Base      Base
	Dir       string
	Files     []ComparedFile
	// Changed counts the files that differ in each sandbox, also past MaxComparedFiles.
	Changed []int
}

// ComparedFile has a diff for each sandbox, which is nil where the file is unchanged.
type ComparedFile struct {
	Path  string
	Diffs []*FileDiff
}

// CompareForks compares several sandboxes with their common ancestor, which takes a single boot of a scratch VM.
func (s *Service) CompareForks(
	ctx context.Context, actor core.Actor, ids []string, dir string, exclude []string,
) (SideBySide, error) {
	if err := actor.Require(core.Member); err != nil {
		return SideBySide{}, err
	}
	scope := Scope{Dir: dir, Exclude: exclude}
	err := scope.check()
	if err != nil {
		return SideBySide{}, err
	}
	if err := core.CheckRange("the number of sandboxes to compare", len(ids), 1, MaxCompared); err != nil {
		return SideBySide{}, err
	}
	var result SideBySide
	result.Sandboxes, err = s.getAllLocal(ctx, actor, ids)
	if err != nil {
		return SideBySide{}, err
	}
	at, err := scope.placeIn(result.Sandboxes[0])
	if err != nil {
		return SideBySide{}, err
	}
	result.Dir = at.dir()
	result.Base, err = s.baseOf(ctx, actor, result.Sandboxes)
	if err != nil {
		return SideBySide{}, err
	}
	disk, err := s.diskOf(ctx, result.Base)
	if err != nil {
		return SideBySide{}, err
	}
	machine, release, err := s.host.BootScratch(ctx, disk, core.MinSize)
	if err != nil {
		return SideBySide{}, sandbox.Interrupted(err)
	}
	defer release()

	var columns [][]FileDiff
	for _, sb := range result.Sandboxes {
		diffs, err := s.diffFiles(ctx, actor, sb.ID, machine.Guest, at)
		if err != nil {
			return SideBySide{}, err
		}
		result.Changed = append(result.Changed, len(diffs))
		columns = append(columns, diffs)
	}
	result.Files = byPath(columns)
	return result, nil
}

// getAllLocal returns sandboxes that are all on this host. A sandbox that the actor cannot see is refused first,
// since a request with such an id has not been brought to any particular node.
func (s *Service) getAllLocal(ctx context.Context, actor core.Actor, ids []string) ([]core.Sandbox, error) {
	var sandboxes []core.Sandbox
	for _, id := range ids {
		sb, err := s.sandboxes.Get(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		if err := checkHasFiles(sb); err != nil {
			return nil, err
		}
		sandboxes = append(sandboxes, sb)
	}
	if slices.ContainsFunc(sandboxes, func(sb core.Sandbox) bool { return sb.Node != s.sandboxes.Node() }) {
		return nil, sandbox.ErrMoved
	}
	return sandboxes, nil
}

// byPath turns each sandbox's diffs, which are in order, into a row for each of the first MaxComparedFiles paths.
func byPath(columns [][]FileDiff) []ComparedFile {
	rows := map[string][]*FileDiff{}
	for i, column := range columns {
		for _, diff := range column[:min(len(column), MaxComparedFiles)] {
			if rows[diff.Path] == nil {
				rows[diff.Path] = make([]*FileDiff, len(columns))
			}
			rows[diff.Path][i] = &diff
		}
	}
	paths := slices.Sorted(maps.Keys(rows))
	var compared []ComparedFile
	for _, path := range paths[:min(len(paths), MaxComparedFiles)] {
		compared = append(compared, ComparedFile{Path: path, Diffs: rows[path]})
	}
	return compared
}

// diffFiles returns all that differs between an older disk and one sandbox, with lines as far as the limits allow.
func (s *Service) diffFiles(ctx context.Context, actor core.Actor, id string, older *guest.Client, at place) ([]FileDiff, error) {
	session, err := s.processes.Enter(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	d, err := newDiskDiff(ctx, older, session.Instance(), at)
	if err != nil {
		return nil, err
	}
	var diffs []FileDiff
	err = d.eachFile(ctx, shownLimits, func(diff FileDiff) { diffs = append(diffs, diff) })
	return diffs, err
}
