// Package devrepo gives a sandbox the dev container of its repository.
//
// The server builds only the part that needs no source, and caches it. The repository is checked out as any other is,
// and the dev container's commands then run in the sandbox itself. None of them ever runs on this machine.
package devrepo

import (
	"context"
	"regexp"

	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/template/devcontainer"
)

// Repository is a checkout whose files can be read: one on this machine, or one in a sandbox.
type Repository interface {
	// Name is what the user calls it, and Folder what its directory is called.
	Name() string
	Folder() string
	devcontainers(ctx context.Context) ([]string, error)
	// read returns fs.ErrNotExist for a file that is missing.
	read(ctx context.Context, name string) ([]byte, error)
	pack(ctx context.Context, dir string, ignore buildcontext.Ignore) (*buildcontext.Archive, error)
}

// Plan is a repository's dev container.
type Plan struct {
	devcontainer.Container
	// Build is for the create. The server has its context.
	Build core.BuildSpec
}

// Mention tells the user if a repository has a dev container. It is only a hint, so it never fails.
func Mention(in command.Invocation, repo Repository) {
	if found, _ := repo.devcontainers(in.Ctx); len(found) > 0 {
		in.Note("%s has a dev container, %s. To make the sandbox from it, add --devcontainer.", repo.Name(), found[0])
	}
}

// readsContext matches every Dockerfile that can see its context, and a few that cannot.
var readsContext = regexp.MustCompile(`(?im)^\s*(copy|add)\b|--mount`)

// Prepare reads the dev container at a path, or finds it if that is empty, and uploads what its Dockerfile sees.
func Prepare(in command.Invocation, repo Repository, name string) (*Plan, error) {
	if name == "" {
		found, err := repo.devcontainers(in.Ctx)
		if err != nil {
			return nil, err
		}
		if name, err = buildcontext.ChooseDevcontainer(repo.Name(), found); err != nil {
			return nil, err
		}
	}
	in.Note("Using the dev container %s", name)
	read := func(name string) ([]byte, error) { return repo.read(in.Ctx, name) }
	container, err := devcontainer.Read(name, repo.Folder(), read)
	if err != nil {
		return nil, err
	}
	p := &Plan{Container: container, Build: container.ImageForCheckout()}
	dockerfile := p.Build.Dockerfile
	if dockerfile == nil {
		return p, nil
	}
	dir := dockerfile.Dir
	dockerfile.Dir = "."
	// Many a Dockerfile is given the whole project and copies none of it. It must not be built again for each change.
	if !readsContext.MatchString(dockerfile.Text) {
		return p, nil
	}
	ignore, err := buildcontext.ReadIgnore(read, dir, p.DockerfilePath)
	if err != nil {
		return nil, err
	}
	archive, err := repo.pack(in.Ctx, dir, ignore)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	p.Build.Context = archive.Digest
	return p, archive.Upload(in)
}
