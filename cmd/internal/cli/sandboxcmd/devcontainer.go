package sandboxcmd

import (
	"errors"
	"fmt"
	"net/http"

	"emberbox/cmd/internal/cli/checkout"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/devrepo"
	"emberbox/core"
	"emberbox/server/api"
)

// readerSeconds is the lifetime of a sandbox that reads a repository, in case this program dies before it deletes that.
const readerSeconds = 3600

func (o *CreateOptions) checkDevcontainer() error {
	switch {
	case !o.devcontainer.Given:
	case o.repo == nil:
		return errors.New("--devcontainer needs --repo; add --repo . for this checkout")
	case o.Spec.Image+o.Spec.FromTemplate != "":
		return errors.New("the dev container says what the sandbox starts from; leave out --image and --template")
	}
	return nil
}

// prepareDevcontainer makes a spec start from its repository's dev container. It returns nil if none was asked for.
func (o *CreateOptions) prepareDevcontainer(
	in command.Invocation, spec *core.SandboxSpec, packed *checkout.Package,
) (plan *devrepo.Plan, err error) {
	switch {
	case !o.devcontainer.Given:
		return nil, nil
	case packed != nil:
		plan, err = devrepo.Prepare(in, devrepo.Local(packed.Root), o.devcontainer.Path)
	default:
		plan, err = o.prepareFromURL(in, *spec)
	}
	if err != nil {
		return nil, err
	}
	spec.Build = &plan.Build
	if spec.Repo != nil {
		spec.Repo.Dir = plan.Root
	}
	return plan, nil
}

// prepareFromURL reads a repository in a short-lived sandbox, which has the rules and the secrets of the one to come.
func (o *CreateOptions) prepareFromURL(in command.Invocation, spec core.SandboxSpec) (*devrepo.Plan, error) {
	reader := core.SandboxSpec{
		Name: new("devcontainer-reader"), SizeRequest: spec.SizeRequest, Repo: spec.Repo,
		Network: spec.Network, Env: spec.Env, Secrets: spec.Secrets, Credentials: spec.Credentials,
	}
	reader.MaxLifetime = core.Setting[int]{Given: true, Value: new(readerSeconds)}
	var sb api.Sandbox
	if err := in.Call(in.Ctx, http.MethodPost, "/sandboxes", reader, &sb); err != nil {
		return nil, err
	}
	defer func() {
		if err := Discard(in, sb); err != nil {
			in.Note("emberbox: the temporary sandbox %s is still there, and expires within an hour: %v", sb.Name, err)
		}
	}()
	started, err := AwaitStart(in, sb)
	if err != nil {
		return nil, fmt.Errorf("%w. No sandbox was kept", err)
	}
	repo, err := clonedIn(in, started)
	if err != nil {
		return nil, err
	}
	return devrepo.Prepare(in, repo, o.devcontainer.Path)
}

func clonedIn(in command.Invocation, sb api.Sandbox) (devrepo.Cloned, error) {
	session, err := in.Enter(in.Ctx, sb.ID)
	return devrepo.Cloned{Session: session, Repo: *sb.Repo}, err
}

// settleDevcontainer sets up the dev container of a sandbox that has its repository, or mentions one that is not used.
func settleDevcontainer(in command.Invocation, sb api.Sandbox, packed *checkout.Package, plan *devrepo.Plan) error {
	if plan != nil {
		return plan.SetUp(in, sb)
	}
	if packed != nil {
		devrepo.Mention(in, devrepo.Local(packed.Root))
	} else if repo, err := clonedIn(in, sb); err == nil {
		devrepo.Mention(in, repo)
	}
	return nil
}
