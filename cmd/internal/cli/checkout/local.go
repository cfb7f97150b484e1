// Package checkout moves work between a git checkout on this machine and one in a sandbox. Git does all the moving.
//
// Nothing here changes the local working tree, index or configuration. Only objects travel, and the names of one
// branch and its tags. What comes back is hostile: git checks each object, and only the branch that the user named is written.
package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"emberbox/internal/gitenv"
)

// Local is a checkout on this machine.
type Local struct {
	// Root is the top of its working tree.
	Root string
	// env is added to this process's variables.
	env []string
}

// Open finds the checkout that a directory is in.
func Open(ctx context.Context, dir string) (Local, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return Local{}, errors.New("this needs git on this machine; install it")
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Local{}, fmt.Errorf("%s is neither a directory nor a repository's URL", dir)
	}
	root, err := Local{Root: dir, env: []string{"LC_ALL=C"}}.git(ctx, "rev-parse", "--show-toplevel")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return Local{}, fmt.Errorf("%s is not in a git repository; run git init there and commit, or copy it with emberbox cp",
			describeDir(dir))
	}
	return Local{Root: root}, err
}

func describeDir(dir string) string {
	if dir == "." {
		return "this directory"
	}
	return dir
}

func (l Local) with(env ...string) Local {
	l.env = slices.Concat(l.env, env)
	return l
}

// gitError is a run of git that failed.
type gitError struct {
	code int
	said string
}

func (e gitError) Error() string { return "git: " + e.said }

// git runs git at the root, and returns what it printed without the last newline.
func (l Local) git(ctx context.Context, args ...string) (string, error) {
	return l.feed(ctx, "", args...)
}

// feed is git with stdin.
func (l Local) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = l.Root
	// Otherwise a command that only reads may write the index.
	cmd.Env = append(gitenv.With("GIT_OPTIONAL_LOCKS=0"), l.env...)
	cmd.Stdin = strings.NewReader(stdin)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", gitError{code: exit.ExitCode(), said: lastWords(stderr.String(), exit.String())}
	}
	return strings.TrimSuffix(string(stdout), "\n"), err
}

// ask runs a command that exits with 1 to say no.
func (l Local) ask(ctx context.Context, args ...string) (answer string, yes bool, err error) {
	answer, err = l.git(ctx, args...)
	if failure, failed := errors.AsType[gitError](err); failed && failure.code == 1 {
		return "", false, nil
	}
	return answer, err == nil, err
}

// resolve returns the id of the object that a name stands for, or "".
func (l Local) resolve(ctx context.Context, name string) (string, error) {
	id, _, err := l.ask(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
	return id, err
}

// branch returns the name of the branch that is checked out, or "" for a detached head.
func (l Local) branch(ctx context.Context) (string, error) {
	ref, _, err := l.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

func (l Local) isAncestor(ctx context.Context, older, newer string) (bool, error) {
	_, yes, err := l.ask(ctx, "merge-base", "--is-ancestor", older, newer)
	return yes, err
}

// lastWords fits the end of a program's stderr on a line.
func lastWords(stderr, otherwise string) string {
	const most = 1000
	said := strings.Join(strings.Fields(stderr), " ")
	if said == "" {
		return otherwise
	}
	return strings.ToValidUTF8(said[max(len(said)-most, 0):], "")
}

// splitZ splits what git prints with -z.
func splitZ(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == 0 })
}
