package checkout

import (
	"os/exec"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"emberbox/internal/property"
	"emberbox/testenv"
)

const branch = "emberbox/box"

func (p place) pull(from place) Pulled {
	p.t.Helper()
	pulled, err := p.local().Pull(p.t.Context(), from.source("first"), branch)
	testenv.Must(p.t, err)
	return pulled
}

// refusesPull checks that a pull fails, and leaves every ref as it was.
func (p place) refusesPull(from Source, cause string) {
	p.t.Helper()
	refs := p.sh("git for-each-ref")
	_, err := p.local().Pull(p.t.Context(), from, branch)
	expectError(p.t, err, cause)
	p.expect("git for-each-ref", refs)
}

const history = "git log --format=%s " + branch + " | xargs"

func TestAPullBringsAllTheWorkAndChangesNoFile(t *testing.T) {
	t.Parallel()
	here := newPlace(t, firstCommit+"echo local >mine")
	there := here.send()
	there.sh(`git tag v9 && git branch evil && git notes add -m note && git update-ref refs/replace/x HEAD
		echo two >a && git commit -qam two && git tag v10 && echo three >c && echo secret >.env`)
	mine, theirs := here.sh(filesAndIndex), there.sh(filesAndIndex+"; git for-each-ref; ls .git")

	pulled := here.pull(there)

	if !pulled.Changed || !pulled.Uncommitted || pulled.Ahead != 2 || len(pulled.Submodules) > 0 {
		t.Errorf("got %+v", pulled)
	}
	here.expect(history, "Uncommitted work in sandbox box two one")
	here.expect("git ls-tree --name-only "+branch+" | xargs", ".gitignore a c mine")
	here.expect(`git for-each-ref --format='%(refname)' | xargs; ls .git/FETCH_HEAD 2>/dev/null || true`,
		"refs/heads/emberbox/box refs/heads/main")
	here.expect(filesAndIndex, mine)
	there.expect(filesAndIndex+"; git for-each-ref; ls .git", theirs)
}

func TestALaterPullReplacesOnlyTheUncommittedWork(t *testing.T) {
	t.Parallel()
	here := newPlace(t, firstCommit)
	there := here.send()
	there.sh("echo draft >a")
	first := here.pull(there)
	// The same work gets another commit under another name.
	there.sh("git config commit.cleanup verbatim && git config i18n.commitEncoding ISO-8859-1")
	if again := here.pull(there); again.Changed || again.Commit != first.Commit {
		t.Errorf("with nothing new, got %+v after %+v", again, first)
	}
	there.sh("echo better >a")
	here.pull(there)
	here.expect(history+"; git show "+branch+":a", "Uncommitted work in sandbox box one\nbetter")
	there.sh("git commit -qam done")
	here.pull(there)
	here.expect(history, "done one")
	there.sh("echo slip >a")
	here.pull(there)
	there.sh("git checkout -q a")
	here.pull(there)
	here.expect(history, "done one")
}

func TestAPullDropsNobodysWork(t *testing.T) {
	t.Parallel()
	const onTheBranch = "git switch -q " + branch + " && "
	for name, row := range map[string]struct{ here, there, id, cause string }{
		"a local commit": {
			onTheBranch + "git commit -q --allow-empty -m mine && git switch -q main",
			"echo newer >a", "first", "has commits that",
		},
		"an amended commit": {
			onTheBranch + "echo x >x && git add x && git commit -q --amend --no-edit && git switch -q main",
			"echo newer >a", "first", "has commits that",
		},
		"a rewritten history":              {"true", "git commit -qa --amend -m other", "first", "has commits that"},
		"another sandbox of the same name": {"true", "echo newer >a", "second", "has commits that"},
		"the branch that is checked out":   {onTheBranch + "true", "echo newer >a", "first", "is checked out"},
		"a branch in another worktree":     {"git worktree add -q ignored " + branch, "echo newer >a", "first", "is checked out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			here := newPlace(t, firstCommit)
			there := here.send()
			there.sh("echo two >a && git commit -qam two && echo draft >a")
			here.pull(there)
			here.sh(row.here)
			there.sh(row.there)
			here.refusesPull(there.source(row.id), row.cause)
		})
	}
}

func TestAPullRefusesWhatIsHostileOrMissing(t *testing.T) {
	t.Parallel()
	here := newPlace(t, firstCommit)

	hooked := here.send()
	hooked.sh(`blob=$(echo evil | git hash-object -w --stdin)
		hooks=$(printf '100755 blob %s\tconfig\n' $blob | git mktree)
		tree=$(printf '040000 tree %s\t.git\n' $hooks | git mktree)
		git update-ref HEAD $(git commit-tree -p HEAD -m evil $tree)`)
	here.refusesPull(hooked.source("first"), "hasDotgit")

	cutShort := here.send()
	cutShort.sh(`for n in 2 3; do git commit -q --allow-empty -m $n; done; git rev-parse HEAD >.git/shallow`)
	here.refusesPull(cutShort.source("first"), "neither side has")
	here.expect("git rev-parse --is-shallow-repository", "false")

	here.refusesPull(newPlace(t, "true").source("first"), "is not in a git checkout")
	here.refusesPull(newPlace(t, "git init -q").source("first"), "no commits yet")
	_, err := here.local().Pull(t.Context(), hooked.source("first"), "two..dots")
	expectError(t, err, "cannot be the name of a branch")
	_, err = OpenRemote(t.Context(), thisMachine{}, here.dir+"/absent")
	expectError(t, err, "has no directory")
}

func TestAPullNamesTheSubmodulesThatItLeavesOut(t *testing.T) {
	t.Parallel()
	here := newPlace(t, firstCommit+`git clone -q . ignored
		for name in quiet moved 'my lib'; do git -c protocol.file.allow=always submodule -q add ./ignored "$name"; done
		git commit -qm libs`)
	there := here.send()
	there.sh(`git -C moved commit -q --allow-empty -m two && git commit -qam moved && echo edited >'my lib/a'
		git init -q new && git -C new commit -q --allow-empty -m one`)
	if got := here.pull(there).Submodules; !slices.Equal(got, []string{"moved", "my lib", "new"}) {
		t.Errorf("got %q", got)
	}
}

func TestEverySandboxNameGivesABranch(t *testing.T) {
	t.Parallel()
	if got := BranchFor("port-2"); got != "emberbox/port-2" {
		t.Errorf("got %s", got)
	}
	property.Check(t, func(t *rapid.T) {
		name := rapid.StringOfN(rapid.RuneFrom([]rune(`a.lock/@{}~^:?*[\ -ö`)), 1, 12, -1).Draw(t, "name")
		if err := exec.Command("git", "check-ref-format", "refs/heads/"+BranchFor(name)).Run(); err != nil {
			t.Fatalf("%q gives %q: %v", name, BranchFor(name), err)
		}
	})
}
