package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/internal/gitscript"
	"emberbox/server/api"
)

// maxAnswerBytes is how much of a script's stdout or stderr is kept.
const maxAnswerBytes = 64 << 10

// Guest is the part of a client.Session that this package uses.
type Guest interface {
	Exec(ctx context.Context, request api.Exec, streams client.Streams) (core.Exit, error)
	Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error
}

// Remote is a checkout in a sandbox.
type Remote struct {
	guest Guest
	dir   string
	// owner is who git runs as, or "" for the sandbox's own user.
	owner string
}

// OpenRemote finds the checkout that a directory of a sandbox is in.
func OpenRemote(ctx context.Context, guest Guest, dir string) (Remote, error) {
	owner, err := Remote{guest: guest, dir: dir, owner: "0"}.run(ctx, "", gitscript.Owner)
	if _, failed := errors.AsType[scriptError](err); failed {
		return Remote{}, fmt.Errorf("the sandbox has no directory %s", dir)
	}
	return Remote{guest: guest, dir: dir, owner: owner}, err
}

// enter begins a script that works in the checkout $1.
const enter = gitscript.RequireGit + `
cd -- "$1"
if ! top=$(git rev-parse --show-toplevel 2>/dev/null); then
	echo "$1 is not in a git checkout; create the sandbox with --repo, or name its checkout with --path" >&2
	exit 1
fi
cd -- "$top"
`

// scriptError is a script that ran in the sandbox, and failed.
type scriptError struct{ said string }

func (e scriptError) Error() string { return "in the sandbox: " + e.said }

// run runs a script with the directory as $1, and returns what it printed, trimmed.
func (r Remote) run(ctx context.Context, stdin, script string, args ...string) (string, error) {
	var stdout, stderr head
	streams := client.Streams{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}
	exit, err := r.guest.Exec(ctx, r.request(script, args...), streams)
	switch {
	case err != nil:
		return "", err
	case exit.Code == gitscript.NoGit && len(stderr) == 0:
		return "", errors.New(gitscript.NoGitMessage)
	case exit.Code != 0:
		return "", scriptError{lastWords(string(stderr), fmt.Sprintf("git exited with code %d", exit.Code))}
	}
	return strings.TrimSpace(string(stdout)), nil
}

func (r Remote) request(script string, args ...string) api.Exec {
	return api.Exec{
		Command: "/bin/sh", Args: append([]string{"-c", script, "sh", r.dir}, args...),
		User: r.owner, WorkingDir: "/", Env: map[string]string{"LC_ALL": "C"},
	}
}

// head keeps the first maxAnswerBytes that are written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxAnswerBytes-len(*h))]...)
	return len(data), nil
}

// services has the script for each program that git can ask a remote for. A pull asks for a commit that no ref names.
// A push to the branch that is checked out updates its files, and is refused if they have uncommitted changes.
var services = map[string]string{
	"git-upload-pack":  enter + `exec git -c uploadpack.allowAnySHA1InWant=true upload-pack .`,
	"git-receive-pack": enter + `exec git -c receive.denyCurrentBranch=updateInstead receive-pack .`,
}

// Serve runs the sandbox's side of a fetch or a push, and returns its exit code.
func (r Remote) Serve(ctx context.Context, service string, streams client.Streams) (int, error) {
	script, known := services[service]
	if !known {
		return 0, fmt.Errorf("a sandbox supports only git fetch and git push, not %.40s", service)
	}
	exit, err := r.guest.Exec(ctx, r.request(script), streams)
	if err == nil && exit.Code == gitscript.NoGit {
		err = errors.New(gitscript.NoGitMessage)
	}
	return exit.Code, err
}
