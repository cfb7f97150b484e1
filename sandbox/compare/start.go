package compare

import (
	"context"
	"io"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/internal/gitscript"
	"emberbox/sandbox"
	"emberbox/sandbox/repo"
)

// listScript prints the tree of the checkout $1 as it is now, and how that differs from the commit $2 under the pathspecs.
const listScript = gitscript.RequireGit + `
cd -- "$1"
start=$2
shift 2
if ! git cat-file -e "$start^{commit}" 2>/dev/null; then
	echo "the checkout no longer has $start, the commit that was brought in; compare with a snapshot instead" >&2
	exit 1
fi
` + gitscript.WorkTree + `
echo "$tree"
git diff-tree -r -z --raw --no-abbrev --no-renames "$start" "$tree" -- "$@"
`

// sizesScript prints a line for each object on stdin, which is its size unless the object is a submodule's.
const sizesScript = `cd -- "$1" && exec git cat-file --batch-check='%(objectsize)'`

const patchScript = `cd -- "$1" && start=$2 && tree=$3 && shift 3 &&
exec git diff-tree -r --patch --binary --full-index --no-renames "$start" "$tree" -- "$@"`

var errOddAnswer = core.Errorf(core.GitFailed, "git in the sandbox gave unexpected output; reinstall git there")

// startDiff is a checkout beside the commit that was brought in. The guest's own git does the comparing.
type startDiff struct {
	shell     repo.Shell
	checkout  core.Repo
	pathspecs []string
	tree      string
}

func sinceStart(ctx context.Context, instance *sandbox.Instance, checkout core.Repo, at place) (*Comparison, error) {
	shell, err := repo.ShellOfOwner(ctx, instance, checkout.Dir)
	if err != nil {
		return nil, err
	}
	d := &startDiff{shell: shell, checkout: checkout, pathspecs: at.pathspecs()}
	changes, err := d.findChanges(ctx)
	return &Comparison{Changes: changes, differ: d, release: func() {}}, err
}

// pathspecs says to git what a place covers.
func (at place) pathspecs() []string {
	specs := []string{":(top,literal)" + at.within}
	for _, pattern := range at.exclude {
		specs = append(specs, ":(top,exclude,glob)**/"+pattern, ":(top,exclude,glob)**/"+pattern+"/**")
	}
	return specs
}

func (d *startDiff) findChanges(ctx context.Context) ([]core.Change, error) {
	answer, err := d.shell.Ask(ctx, listScript, append([]string{d.checkout.Dir, d.checkout.Commit}, d.pathspecs...)...)
	if err != nil {
		return nil, err
	}
	tree, raw, _ := strings.Cut(answer, "\n")
	changes, objects, ok := parseRaw(raw)
	if !ok || !core.IsCommitID(tree) {
		return nil, errOddAnswer
	}
	d.tree = tree
	if len(changes) == 0 {
		return nil, nil
	}
	answer, err = d.shell.AskWithInput(ctx, []byte(strings.Join(objects, "\n")+"\n"), sizesScript, d.checkout.Dir)
	if err != nil {
		return nil, err
	}
	sizes := strings.Split(strings.TrimSuffix(answer, "\n"), "\n")
	if len(sizes) != len(changes) {
		return nil, errOddAnswer
	}
	for i, size := range sizes {
		changes[i].Size, _ = strconv.ParseInt(size, 10, 64) // a submodule has none
	}
	return changes, nil
}

// parseRaw reads git's raw format with -z. For each change it also returns the object whose size is the change's.
func parseRaw(raw string) (changes []core.Change, objects []string, ok bool) {
	for raw != "" {
		header, rest, _ := strings.Cut(raw, "\x00")
		name, rest, ended := strings.Cut(rest, "\x00")
		fields := strings.Fields(header)
		if !ended || name == "" || len(fields) != 5 || len(changes) == core.MaxTreeEntries {
			return nil, nil, false
		}
		change, object := core.Change{Path: name, Kind: core.Changed}, fields[3]
		switch fields[4] {
		case "A":
			change.Kind = core.Added
		case "D":
			change.Kind, object = core.Removed, fields[2]
		}
		if !core.IsCommitID(object) {
			return nil, nil, false
		}
		changes = append(changes, change)
		objects = append(objects, object)
		raw = rest
	}
	return changes, objects, true
}

// checkPatch refuses nothing, since this patch passes through the server without being held.
func (d *startDiff) checkPatch() error { return nil }

func (d *startDiff) writePatch(ctx context.Context, w io.Writer) error {
	return d.shell.Stream(ctx, w, patchScript, append([]string{d.checkout.Dir, d.checkout.Commit, d.tree}, d.pathspecs...)...)
}
