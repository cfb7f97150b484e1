package compare

import (
	"cmp"
	"path"
	"strings"

	"emberbox/core"
)

// Scope says what to compare, and with what. The zero value is the sandbox's working directory,
// beside the moment when the sandbox was created or forked.
type Scope struct {
	// SnapshotID compares with a snapshot instead.
	SnapshotID string
	// FromStart compares with the commit that was brought into the sandbox's repository instead.
	FromStart bool
	Dir       string
	// Exclude has patterns of names or paths to leave out.
	Exclude []string
	// WithIgnored keeps the files that git ignores.
	WithIgnored bool
}

// place is a scope's directory, in one sandbox.
type place struct {
	// root is where the paths of changes start, and within is the compared directory under it, or "".
	root, within string
	exclude      []string
	withIgnored  bool
}

func (at place) dir() string { return path.Join(at.root, at.within) }

// check refuses what is wrong with a scope whatever the sandbox.
func (s Scope) check() error {
	for _, pattern := range s.Exclude {
		if _, err := path.Match(pattern, ""); err != nil {
			return core.Errorf(core.BadRequest, "cannot exclude %q, which is not a valid pattern; close each [ with a ]", pattern)
		}
	}
	switch {
	case s.FromStart && s.SnapshotID != "":
		return core.Errorf(core.BadRequest, "compare from the start or with a snapshot, not both")
	case s.FromStart && s.WithIgnored:
		return core.Errorf(core.BadRequest, "the first commit has no ignored files to compare with; ask for only one of these")
	}
	_, err := core.CleanPath(cmp.Or(s.Dir, core.Workspace))
	return err
}

// placeIn finds a scope in a sandbox. Inside its repository, paths start at the repository's root, as git's do.
func (s Scope) placeIn(sb core.Sandbox) (place, error) {
	checkout := sb.Origin.Repo.Dir
	dir, err := core.CleanPath(cmp.Or(s.Dir, core.ComparedDir(sb.Origin.WorkingDir())))
	if err != nil {
		return place{}, err
	}
	at := place{root: dir, exclude: s.Exclude, withIgnored: s.WithIgnored}
	if within, inside := strings.CutPrefix(dir, checkout+"/"); checkout != "" && inside {
		at.root = checkout
		at.within = within
	}
	switch {
	case s.FromStart && checkout == "":
		return at, core.Errorf(core.Conflict,
			"sandbox %q was given no repository, so it has no first commit; create one with --repo", sb.Name)
	case s.FromStart && at.root != checkout:
		return at, core.Errorf(core.BadRequest, "%s is outside the repository %s; leave the path out", dir, checkout)
	}
	return at, nil
}
