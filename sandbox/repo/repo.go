// Package repo gives a sandbox its git checkout, and runs git in it.
//
// A checkout is either cloned while the sandbox starts, or put there by a client and then adopted. Either way it becomes
// where commands start, and the disk of that moment becomes what the sandbox's changes are measured from.
// Git runs only in the guest, as the checkout's owner, and all that it prints is treated as hostile.
package repo

import (
	"context"
	"io"
	"strings"

	"emberbox/core"
	"emberbox/internal/gitscript"
	"emberbox/sandbox"
)

// Service has the checkouts of one host's sandboxes.
type Service struct{ sandboxes *sandbox.Service }

// New returns the service.
func New(sandboxes *sandbox.Service) *Service { return &Service{sandboxes: sandboxes} }

// Adopt makes a checkout that is already in a sandbox its repository, and resumes the sandbox if it is paused.
// It may take the place of a repository whose directory has gone.
func (s *Service) Adopt(ctx context.Context, actor core.Actor, id, dir string) (core.Sandbox, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Sandbox{}, err
	}
	dir, err := core.CleanPath(dir)
	if err != nil {
		return core.Sandbox{}, err
	}
	return s.sandboxes.ChangeAndGet(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		instance, err := sb.Wake(ctx)
		if err != nil {
			return err
		}
		repo, err := adopt(ctx, instance, dir)
		if err != nil {
			return err
		}
		if err := s.sandboxes.RenewOrigin(ctx, instance); err != nil {
			return err
		}
		sb.Origin.Repo = repo
		sb.Record(core.DidAddRepo, "path", repo.Dir, "branch", repo.Branch, "commit", repo.Commit)
		if err := sb.Save(ctx); err != nil {
			return err
		}
		instance.SetCheckout(repo.Dir)
		return nil
	})
}

func adopt(ctx context.Context, instance *sandbox.Instance, dir string) (core.Repo, error) {
	ctx, cancel := withinGuestLimit(ctx, dir)
	defer cancel()
	if has := instance.Checkout(); has != "" {
		_, err := ShellOfOwner(ctx, instance, has)
		if err == nil {
			err = core.Errorf(core.Conflict,
				"the sandbox already has the repository %s; send it commits with: emberbox push", has)
		}
		if !core.IsNotFound(err) {
			return core.Repo{}, err
		}
	}
	repo, err := settleIn(ctx, instance, core.Repo{Dir: dir})
	if err != nil {
		return repo, err
	}
	probe := core.Shell(`[ . -ef "$1" ]`, dir)
	probe.Checkout = dir
	err = Shell{instance: instance, user: "0"}.run(ctx, nil, io.Discard, probe)
	if _, failed := AsFailure(err); failed {
		return repo, core.Errorf(core.Unsupported,
			"the sandbox's guest agent is too old to start commands in a repository; %s, and try again",
			core.Advice("run emberbox restart", "restart the sandbox"))
	}
	return repo, err
}

// withinGuestLimit bounds the scripts that run under a sandbox's lock, whatever the guest does.
func withinGuestLimit(ctx context.Context, dir string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, sandbox.GuestLimit,
		core.Errorf(core.GitFailed, "git did not answer in %s within %v", dir, sandbox.GuestLimit))
}

// settleScript prints the commit and the branch of the checkout $1. Without a name for its commits, an agent could make none.
const settleScript = gitscript.RequireGit + `
cd -- "$1"
if [ "$(git rev-parse --show-toplevel 2>/dev/null)" != "$(pwd -P)" ]; then
	echo "$1 is not the top of a git checkout; name the directory that holds .git" >&2
	exit 1
fi
if ! git rev-parse --verify --quiet 'HEAD^{commit}'; then
	echo "the repository has no commits yet; make one first" >&2
	exit 1
fi
git symbolic-ref --quiet --short HEAD || true
git config user.name >/dev/null || git config user.name 'Emberbox sandbox'
git config user.email >/dev/null || git config user.email sandbox@emberbox.invalid
`

// settleIn readies a checkout for work, and returns it with its commit and its branch.
func settleIn(ctx context.Context, instance *sandbox.Instance, repo core.Repo) (core.Repo, error) {
	shell, err := ShellOfOwner(ctx, instance, repo.Dir)
	if err != nil {
		return repo, err
	}
	answer, err := shell.Ask(ctx, settleScript, repo.Dir)
	if err != nil {
		return repo, err
	}
	repo.Commit, repo.Branch, _ = strings.Cut(strings.TrimSpace(answer), "\n")
	return repo, repo.Check()
}
