package buildcontext

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"emberbox/cmd/internal/cli/filecmd"
	"emberbox/core"
)

// Selection says what a context has of a directory.
type Selection struct {
	Dir    string
	Ignore Ignore
	// Only has the patterns of copy steps. If there are any, the context has nothing else.
	Only []string
	// AsksGit leaves out .git, and what git ignores.
	AsksGit bool
	// KeepsTracked spares what git tracks from Ignore. That is often written for an image that has no tests and no manual,
	// which a workspace needs. The builder still applies it to what a Dockerfile sees.
	KeepsTracked bool
	// Timeless gives all files one time, so that two checkouts of a commit are the same context.
	Timeless bool
	// AllowsSecrets lets in the files that cp refuses.
	AllowsSecrets bool
}

// entry is a file, a directory or a link that has been selected.
type entry struct {
	name string
	info fs.FileInfo
}

// selector walks a directory.
type selector struct {
	Selection
	ctx context.Context
	// notIgnored is by git, and is nil if git is not asked. Both sets also have the directories above their files.
	notIgnored, tracked map[string]bool

	entries []entry
	tally   tally
}

// errFarTooMany ends a walk that has seen enough to say where the most files are.
var errFarTooMany = errors.New("far too many files")

// list returns the selected entries in the order of their names, each directory before what it holds.
func (s Selection) list(ctx context.Context) (_ []entry, err error) {
	w := &selector{Selection: s, ctx: ctx}
	w.Only = slices.Concat(s.Only, s.linkTargets())
	if s.AsksGit {
		if w.notIgnored, err = withDirs(filecmd.NotIgnored(ctx, s.Dir)); err != nil {
			return nil, err
		}
	}
	if s.KeepsTracked && s.Ignore.matcher != nil {
		if w.tracked, err = withDirs(filecmd.Tracked(ctx, s.Dir)); err != nil {
			return nil, err
		}
		w.tracked[dockerignore] = true
	}
	if err := w.walk("."); err != nil && !errors.Is(err, errFarTooMany) {
		return nil, err
	}
	return w.entries, w.tally.check()
}

func withDirs(names []string, err error) (map[string]bool, error) {
	set := map[string]bool{}
	for _, name := range names {
		for ; name != "." && !set[name]; name = path.Dir(name) {
			set[name] = true
		}
	}
	return set, err
}

var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// linkTargets returns patterns for what the copy steps reach through links that stay in the directory.
func (s Selection) linkTargets() (patterns []string) {
	for _, pattern := range s.Only {
		names, _ := fs.Glob(os.DirFS(s.Dir), pattern) // the spec has been cleaned
		for _, name := range names {
			if target, err := resolve(s.Dir, name); err == nil && target != name {
				patterns = append(patterns, literal.Replace(target))
			}
		}
	}
	return patterns
}

func (w *selector) walk(dir string) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	found, err := os.ReadDir(filepath.Join(w.Dir, dir))
	if err != nil {
		return unreadable(err)
	}
	for _, next := range found {
		if err := w.visit(path.Join(dir, next.Name()), next); err != nil {
			return err
		}
	}
	return nil
}

func (w *selector) visit(name string, found fs.DirEntry) error {
	isSpecial := found.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
	if isSpecial || w.AsksGit && !w.notIgnored[name] || !w.isWanted(name) {
		return nil
	}
	ignored := !w.tracked[name] && w.Ignore.matches(name)
	if ignored && (!found.IsDir() || !w.Ignore.mayKeepSomeOf(name)) {
		return nil
	}
	info, err := found.Info()
	if err != nil {
		return unreadable(err)
	}
	w.entries = append(w.entries, entry{name, info})
	if found.IsDir() {
		before := len(w.entries)
		if err := w.walk(name); err != nil {
			return err
		}
		// An ignored directory is there only for what it holds.
		if ignored && len(w.entries) == before {
			w.entries = w.entries[:before-1]
			return nil
		}
	}
	var size int64
	if info.Mode().IsRegular() {
		size = info.Size()
	}
	w.tally.add(name, size)
	if len(w.entries) > 2*core.MaxContextEntries {
		return errFarTooMany
	}
	return nil
}

func (w *selector) isWanted(name string) bool {
	return len(w.Only) == 0 || slices.ContainsFunc(w.Only, func(pattern string) bool {
		return pattern == "." || overlaps(pattern, name, false)
	})
}

func unreadable(err error) error {
	return fmt.Errorf("%w; make it readable, or list it in .dockerignore", err)
}
