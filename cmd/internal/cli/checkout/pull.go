package checkout

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/internal/gitscript"
)

// offerScript prints the head of the checkout $1, and a commit of all its work, which is the head if nothing is uncommitted.
// Each further line is a submodule whose own work that commit cannot carry.
const offerScript = enter + `
if ! head=$(git rev-parse --verify --quiet 'HEAD^{commit}'); then
	echo "$top has no commits yet; make one there first" >&2
	exit 1
fi
` + gitscript.WorkTree + `
work=$head
if [ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ]; then
	work=$(git -c user.name="$(git config user.name || echo 'Emberbox sandbox')" \
		-c user.email="$(git config user.email || echo sandbox@emberbox.invalid)" \
		commit-tree --no-gpg-sign -p "$head" -m "$2" "$tree")
fi
echo "$head"
echo "$work"
GIT_OPTIONAL_LOCKS=0 git status --porcelain=v2 | sed -n '/^1 .. S/s/^\([^ ]* \)\{8\}//p'
`

// Source is a sandbox that work is pulled from or pushed to.
type Source struct {
	Remote
	ID, Name string
	// URL is where git on this machine reaches the remote.
	URL string
}

// Pulled is what a pull did.
type Pulled struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Changed is false if the branch had all the work already.
	Changed bool `json:"changed"`
	// Ahead counts the branch's commits that the local head lacks.
	Ahead int `json:"ahead"`
	// Uncommitted means that the branch's last commit is the sandbox's uncommitted work.
	Uncommitted bool `json:"uncommitted"`
	// Submodules are the repositories inside the checkout that have work of their own in the sandbox, which is not in the branch.
	Submodules []string `json:"submodules,omitempty"`
}

var unfitInBranch = regexp.MustCompile(`[^\pL\pN_-]+`)

// BranchFor returns the branch that a sandbox's work goes to, unless the user names another.
func BranchFor(sandboxName string) string {
	name := strings.Trim(unfitInBranch.ReplaceAllString(sandboxName, "-"), "-")
	if name == "" {
		name = "sandbox"
	}
	return "emberbox/" + name
}

// Pull fetches a sandbox's commits, and its uncommitted work as one more, into a branch. The only commit that it ever
// takes off the branch is the uncommitted work that it pulled from the same sandbox the last time.
func (l Local) Pull(ctx context.Context, from Source, branch string) (Pulled, error) {
	ref := "refs/heads/" + branch
	_, valid, err := l.ask(ctx, "check-ref-format", ref)
	if err != nil {
		return Pulled{}, err
	}
	if !valid || branch == "HEAD" || strings.HasPrefix(branch, "-") {
		return Pulled{}, fmt.Errorf("%q cannot be the name of a branch; give another with --branch", branch)
	}
	answer, err := from.run(ctx, "", offerScript, "Uncommitted work in sandbox "+from.Name)
	if err != nil {
		return Pulled{}, err
	}
	lines := strings.Split(answer, "\n")
	if len(lines) < 2 || !core.IsCommitID(lines[0]) || !core.IsCommitID(lines[1]) {
		return Pulled{}, errors.New("git in the sandbox gave unexpected output; reinstall git there")
	}
	pulled := Pulled{Branch: branch, Commit: lines[1], Uncommitted: lines[0] != lines[1], Submodules: lines[2:]}
	known, err := l.isOnARef(ctx, pulled.Commit)
	if err != nil {
		return pulled, err
	}
	if err := l.fetch(ctx, from.URL, pulled.Commit); err != nil {
		return pulled, err
	}
	// A commit that was here before is never marked as one to drop, whatever the sandbox calls it.
	mark := commitsMark(from)
	if pulled.Uncommitted && !known {
		mark = uncommittedMark(from)
	}
	if pulled.Changed, err = l.moveBranch(ctx, from, ref, pulled, mark); err != nil {
		return pulled, err
	}
	if pulled.Commit, err = l.resolve(ctx, ref); err != nil {
		return pulled, err
	}
	moved, err := l.movedSubmodules(ctx, pulled.Commit)
	if err != nil {
		return pulled, err
	}
	pulled.Submodules = slices.Compact(slices.Sorted(slices.Values(append(pulled.Submodules, moved...))))
	ahead, err := l.git(ctx, "rev-list", "--count", "--ignore-missing", "HEAD.."+ref)
	pulled.Ahead, _ = strconv.Atoi(ahead) // a failure is in err
	return pulled, err
}

// movedSubmodules returns the repositories inside a commit that are new or at another commit since it left the local
// head's history. Only their ids have arrived.
func (l Local) movedSubmodules(ctx context.Context, commit string) (names []string, err error) {
	head, err := l.resolve(ctx, "HEAD^{commit}")
	if head == "" {
		return nil, err
	}
	base, related, err := l.ask(ctx, "merge-base", head, commit)
	if !related {
		return nil, err
	}
	raw, err := l.git(ctx, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", base, commit)
	for entry := range slices.Chunk(splitZ(raw), 2) {
		if modes := strings.Fields(entry[0]); modes[1] == submoduleMode {
			names = append(names, entry[1])
		}
	}
	return names, err
}

// These go in the branch's reflog, which no sandbox can write.
func commitsMark(from Source) string     { return "emberbox pull: commits of " + from.ID }
func uncommittedMark(from Source) string { return "emberbox pull: uncommitted work of " + from.ID }

// isOnARef reports whether a commit is in the history of any local ref.
func (l Local) isOnARef(ctx context.Context, commit string) (bool, error) {
	found, err := l.resolve(ctx, commit+"^{commit}")
	if found == "" {
		return false, err
	}
	beyond, err := l.git(ctx, "rev-list", "--max-count=1", commit, "--not", "--all")
	return beyond == "", err
}

// fetch stores a commit with all that it needs. It writes no ref, and starts nothing else.
func (l Local) fetch(ctx context.Context, url, commit string) error {
	_, err := l.git(ctx, "-c", "protocol.ext.allow=always", "-c", "fetch.fsckObjects=true", "-c", "fetch.writeCommitGraph=false",
		"fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head",
		"--", url, commit)
	if err != nil {
		return err
	}
	// Git only warns of a history that is cut short.
	kind, err := l.git(ctx, "cat-file", "-t", commit)
	if err == nil && kind == "commit" {
		_, err = l.git(ctx, "rev-list", "--quiet", "--objects", commit, "--not", "--all")
	}
	if ctx.Err() == nil && (err != nil || kind != "commit") {
		return errors.New("the pull needs commits that neither side has; run git fetch here, and pull again")
	}
	return err
}

// moveBranch reports whether the branch had to move.
func (l Local) moveBranch(ctx context.Context, from Source, ref string, offer Pulled, mark string) (bool, error) {
	old, err := l.resolve(ctx, ref)
	if err != nil {
		return false, err
	}
	if old != "" {
		needed, err := l.mustMove(ctx, from, ref, old, offer)
		if !needed || err != nil {
			return false, err
		}
	}
	worktrees, err := l.git(ctx, "worktree", "list", "--porcelain")
	if err != nil {
		return false, err
	}
	if slices.Contains(strings.Split(worktrees, "\n"), "branch "+ref) {
		return false, fmt.Errorf("%s is checked out, and a pull never changes your working files; "+
			"switch to another branch, or pull into one with --branch", strings.TrimPrefix(ref, "refs/heads/"))
	}
	_, err = l.git(ctx, "update-ref", "--no-deref", "--create-reflog", "-m", mark, ref, offer.Commit, old)
	return err == nil, err
}

// mustMove reports whether a branch's tip lacks a commit. It refuses a move that would drop anybody's work.
func (l Local) mustMove(ctx context.Context, from Source, ref, tip string, offer Pulled) (bool, error) {
	commit := offer.Commit
	if tip == commit {
		return false, nil
	}
	if offer.Uncommitted {
		if hasTwin, err := l.hasTwin(ctx, tip, commit); hasTwin || err != nil {
			return false, err
		}
	}
	kept, err := l.commitToKeep(ctx, from, ref, tip)
	if err != nil {
		return false, err
	}
	dropsNothing, err := l.isAncestor(ctx, kept, commit)
	if dropsNothing || err != nil {
		return dropsNothing, err
	}
	has, err := l.isAncestor(ctx, commit, tip)
	if has || err != nil {
		return false, err
	}
	return false, fmt.Errorf("%s has commits that %s lacks, so it was left as it is; pull into another branch with --branch, "+
		"or send them in first with emberbox push", strings.TrimPrefix(ref, "refs/heads/"), from.Name)
}

// commitToKeep returns a branch's tip, or its parent if the tip is the uncommitted work of the sandbox's last pull.
func (l Local) commitToKeep(ctx context.Context, from Source, ref, tip string) (string, error) {
	last, err := l.git(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%H %gs", ref, "--")
	if err != nil {
		return "", err
	}
	if last == tip+" "+uncommittedMark(from) {
		return tip + "^", nil
	}
	return tip, nil
}

// hasTwin reports whether a tip has another commit with the same parents and files as this one.
// Uncommitted work gets a new commit at every pull.
func (l Local) hasTwin(ctx context.Context, tip, commit string) (bool, error) {
	const format = "--format=%P %T"
	described, err := l.git(ctx, "rev-list", "--max-count=1", format, commit)
	if err != nil {
		return false, err
	}
	_, wanted, _ := strings.Cut(described, "\n")
	others, err := l.git(ctx, "rev-list", format, tip, "--not", commit)
	return slices.Contains(strings.Split(others, "\n"), wanted), err
}
