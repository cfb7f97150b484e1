package sandboxcmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"emberbox/cmd/internal/cli/checkout"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/devrepo"
	"emberbox/cmd/internal/cli/filecmd"
	"emberbox/core"
	"emberbox/server/api"
)

// prepareRepo reads --repo. A URL goes into the spec. A directory is packed, before any sandbox exists, and the
// caller must close the package.
func (o *CreateOptions) prepareRepo(in command.Invocation, spec *core.SandboxSpec) (*checkout.Package, error) {
	if o.repo == nil {
		return nil, nil
	}
	source := *o.repo
	switch {
	case strings.TrimSpace(source) == "":
		return nil, errors.New("--repo is empty; give a directory, such as . for this one, or a URL")
	case spec.FromSnapshot != "":
		return nil, errors.New("a fork has its snapshot's files; leave out --repo or --snapshot")
	}
	if _, err := os.Stat(source); err != nil && core.LooksLikeRepoURL(source) {
		spec.Repo = &core.RepoSpec{URL: source}
		return nil, spec.Repo.Clean()
	}
	local, err := checkout.Open(in.Ctx, source)
	if err != nil {
		return nil, err
	}
	packed, err := checkout.Pack(in.Ctx, local)
	if err != nil {
		return nil, err
	}
	if err := refuseKeys(packed.Untracked); err != nil {
		packed.Close()
		return nil, err
	}
	return packed, nil
}

func refuseKeys(untracked []string) error {
	for _, file := range untracked {
		line, err := filecmd.LineWithKey(file)
		if err != nil {
			return err
		}
		if line > 0 {
			return fmt.Errorf("line %d of %q holds a key that anything in the sandbox could read, and git does not ignore "+
				"that file; add it to .gitignore, and keep the key outside with emberbox secret import", line, file)
		}
	}
	return nil
}

// bringRepo waits for a sandbox to start, and gives it a packed checkout unless it has cloned one. The plan may be
// nil. After a failure the sandbox is deleted, unless it has a key, by which others may be using it.
func (o *CreateOptions) bringRepo(
	in command.Invocation, sb api.Sandbox, packed *checkout.Package, plan *devrepo.Plan,
) (api.Sandbox, error) {
	if o.Spec.Key != nil && sb.Repo != nil && sb.Status != core.Starting {
		in.Note("%s already has its repository. To send it new commits: emberbox push %s", sb.Name, command.RefOf(in, sb))
		return sb, nil
	}
	started, err := AwaitStart(in, sb)
	if err == nil && packed != nil {
		started, err = sendRepo(in, started, packed, plan)
	}
	if err == nil && started.Repo == nil {
		err = fmt.Errorf("%s has this key already, and has no repository; choose another key, or leave out --repo", sb.Name)
	}
	if core.CodeOf(err) == core.StorageFull || err != nil && strings.Contains(err.Error(), "No space left") {
		err = fmt.Errorf("the repository does not fit on the sandbox's disk of %s; give a larger one with --disk",
			command.InMiB(sb.DiskMiB))
	}
	if err == nil {
		err = settleDevcontainer(in, started, packed, plan)
		if err != nil && o.Spec.Key != nil {
			err = fmt.Errorf("%w. The sandbox is not set up, and keeps its key until you run: emberbox rm %.8s", err, sb.ID)
		}
	}
	if err == nil || o.Spec.Key != nil {
		return started, err
	}
	if failure := Discard(in, sb); failure != nil {
		return sb, fmt.Errorf("%w. The new sandbox is still there; delete it with: emberbox rm %.8s", err, sb.ID)
	}
	return sb, fmt.Errorf("%w. No sandbox was kept", err)
}

func sendRepo(in command.Invocation, sb api.Sandbox, packed *checkout.Package, plan *devrepo.Plan) (api.Sandbox, error) {
	dir := core.CheckoutDir(filepath.ToSlash(packed.Root))
	if plan != nil {
		dir = plan.Root
	}
	contents := cmp.Or(packed.Branch, "a detached head")
	if packed.Uncommitted > 0 {
		contents += ", with uncommitted changes to " + english.Plural(packed.Uncommitted, "file", "")
	}
	in.Note("%s: Sending %s to %s (%s; %s)", sb.Name, packed.Root, dir, contents, humanize.IBytes(uint64(packed.Bytes)))
	session, err := in.Enter(in.Ctx, sb.ID)
	if err != nil {
		return sb, err
	}
	if err := packed.Send(in.Ctx, session, dir); err != nil {
		return sb, err
	}
	err = in.Call(in.Ctx, http.MethodPut, "/sandboxes/"+sb.ID+"/repo", api.AdoptRepo{Path: dir}, &sb)
	return sb, err
}
