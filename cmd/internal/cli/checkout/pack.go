package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// maxPackSize keeps each file within what the file API takes.
	maxPackSize = "2g"
	// maxDepth bounds submodules within submodules.
	maxDepth = 10
	// submoduleMode marks a repository inside another, in an index or a tree.
	submoduleMode = "160000"
)

// Package is a checkout as it is now, packed in a temporary directory. It must be closed.
type Package struct {
	// Root is where the checkout is on this machine.
	Root string
	// Branch is empty for a detached head.
	Branch string
	// Bytes is the size of all that is to be uploaded.
	Bytes int64
	// Uncommitted counts the files that differ from the last commit.
	Uncommitted int
	// Untracked are the files that it has, and that git does not track. They are paths on this machine.
	Untracked []string

	temp string
	// parts has the checkout, and then each submodule after the part that holds it.
	parts []part
}

// part is one repository of a Package.
type part struct {
	// path is its place under the root, with slashes.
	path string
	// commit and branch are its head. Staged is the tree of its index, and work is that of its files.
	commit, branch, staged, work string
	// tags is what git update-ref --stdin takes to make them.
	tags string
	// files maps the paths under its .git to those on this machine.
	files map[string]string
}

// Pack packs a checkout's branch with its history and tags, its uncommitted changes, and its submodules.
// It leaves out all that git ignores, and all of .git but the objects.
func Pack(ctx context.Context, local Local) (*Package, error) {
	temp, err := os.MkdirTemp("", "emberbox-repo-")
	if err != nil {
		return nil, err
	}
	p := &Package{Root: local.Root, temp: temp}
	if err := p.add(ctx, local, ".", 0); err != nil {
		p.Close()
		return nil, err
	}
	p.Branch = p.parts[0].branch
	return p, nil
}

// Close removes the temporary files.
func (p *Package) Close() { _ = os.RemoveAll(p.temp) }

func (p *Package) add(ctx context.Context, local Local, at string, depth int) (err error) {
	if depth > maxDepth {
		return fmt.Errorf("%s is a submodule nested more than %d levels deep, which is the limit", local.Root, maxDepth)
	}
	next := part{path: at, files: map[string]string{}}
	if next.commit, err = local.resolve(ctx, "HEAD^{commit}"); err != nil {
		return err
	}
	if next.commit == "" {
		return fmt.Errorf("%s has no commits yet; make one with git commit", local.Root)
	}
	if err := checkPackable(ctx, local); err != nil {
		return err
	}
	if next.branch, err = local.branch(ctx); err != nil {
		return err
	}
	dir := filepath.Join(p.temp, strconv.Itoa(len(p.parts)))
	aside, err := setAside(ctx, local, dir)
	if err != nil {
		return err
	}
	if err := p.addTrees(ctx, aside, &next); err != nil {
		return err
	}
	if err := p.addObjects(ctx, aside, dir, &next); err != nil {
		return err
	}
	p.parts = append(p.parts, next)

	submodules, err := checkedOutSubmodules(ctx, aside)
	if err != nil {
		return err
	}
	for _, name := range submodules {
		if err := p.add(ctx, Local{Root: filepath.Join(local.Root, name)}, path.Join(at, name), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkPackable refuses a checkout that would not arrive whole.
func checkPackable(ctx context.Context, local Local) error {
	for _, fault := range []struct {
		question []string
		message  string
	}{
		{
			[]string{"ls-files", "--unmerged"},
			"%s has conflicts that are not resolved; finish or abort the merge first",
		},
		{
			[]string{"config", "--local", "--get-regexp", `^(extensions\.partialclone|remote\..*\.promisor)$`},
			"%s is a partial clone, which lacks some of its history; give --repo its URL, or use a full clone",
		},
		{
			[]string{"ls-files", "--cached", "--others", "--exclude-standard", "--", ":(attr:filter=lfs)"},
			"%s has files in Git LFS, which a directory cannot send; give --repo its URL, and use a template with git-lfs",
		},
	} {
		found, _, err := local.ask(ctx, fault.question...)
		if err != nil {
			return err
		}
		if found != "" {
			return fmt.Errorf(fault.message, local.Root)
		}
	}
	return nil
}

// setAside returns the checkout with a copy of its index, and with its new objects, in a temporary directory.
func setAside(ctx context.Context, local Local, dir string) (Local, error) {
	objects, index := filepath.Join(dir, "objects"), filepath.Join(dir, "index")
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o700); err != nil {
		return local, err
	}
	ownObjects, err := local.gitPath(ctx, "objects")
	if err != nil {
		return local, err
	}
	if err := os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(ownObjects+"\n"), 0o600); err != nil {
		return local, err
	}
	ownIndex, err := local.gitPath(ctx, "index")
	if err != nil {
		return local, err
	}
	if err := copyWithTime(ownIndex, index); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return local, err
	}
	return local.with("GIT_OBJECT_DIRECTORY="+objects, "GIT_INDEX_FILE="+index), nil
}

// gitPath returns where a file of .git is, which in a linked worktree depends on the file.
func (l Local) gitPath(ctx context.Context, name string) (string, error) {
	found, err := l.git(ctx, "rev-parse", "--git-path", name)
	if !filepath.IsAbs(found) {
		found = filepath.Join(l.Root, found)
	}
	return found, err
}

// copyWithTime keeps the time, by which git tells which of an index's entries it cannot trust.
func copyWithTime(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, content, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// addTrees stores the index and the working tree as trees.
func (p *Package) addTrees(ctx context.Context, aside Local, next *part) (err error) {
	// A split index would put a file of its own into .git.
	const whole = "core.splitIndex=false"
	untracked, err := aside.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, name := range splitZ(untracked) {
		p.Untracked = append(p.Untracked, filepath.Join(aside.Root, name))
	}
	if next.staged, err = aside.git(ctx, "-c", whole, "write-tree"); err != nil {
		return err
	}
	if _, err := aside.git(ctx, "-c", whole, "add", "--all"); err != nil {
		return err
	}
	if next.work, err = aside.git(ctx, "-c", whole, "write-tree"); err != nil {
		return err
	}
	changed, err := aside.git(ctx, "diff-tree", "-r", "-z", "--name-only", next.commit, next.work)
	p.Uncommitted += len(splitZ(changed))
	return err
}

// addObjects writes packs with their indexes, so that the sandbox has no need to read every object and make those.
func (p *Package) addObjects(ctx context.Context, aside Local, dir string, next *part) (err error) {
	next.tags, err = aside.git(ctx,
		"for-each-ref", "--merged="+next.commit, "--format=create %(refname) %(objectname)", "refs/tags")
	if err != nil {
		return err
	}
	tips := []string{next.commit, next.staged, next.work}
	for line := range strings.Lines(next.tags) {
		tips = append(tips, strings.Fields(line)[2])
	}
	names, err := aside.feed(ctx, strings.Join(tips, "\n")+"\n",
		"pack-objects", "--quiet", "--revs", "--delta-base-offset", "--max-pack-size="+maxPackSize, filepath.Join(dir, "pack"))
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(names) {
		for _, file := range []string{"pack-" + name + ".pack", "pack-" + name + ".idx"} {
			next.files["objects/pack/"+file] = filepath.Join(dir, file)
		}
	}
	shallow, err := aside.gitPath(ctx, "shallow")
	if err != nil {
		return err
	}
	if _, err := os.Stat(shallow); err == nil {
		next.files["shallow"] = shallow
	}
	for _, file := range next.files {
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		p.Bytes += info.Size()
	}
	return nil
}

// checkedOutSubmodules returns the paths of the repositories in a checkout's index that have a .git.
func checkedOutSubmodules(ctx context.Context, local Local) (names []string, err error) {
	entries, err := local.git(ctx, "ls-files", "-z", "--stage")
	for _, entry := range splitZ(entries) {
		about, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(about, submoduleMode+" ") {
			continue
		}
		if _, err := os.Lstat(filepath.Join(local.Root, name, ".git")); err == nil {
			names = append(names, name)
		}
	}
	return names, err
}
