package devrepo

import (
	"context"
	"path/filepath"

	"emberbox/cmd/internal/cli/buildcontext"
)

// Local is the checkout at a path of this machine.
type Local string

// Name implements Repository.
func (l Local) Name() string { return filepath.Base(string(l)) }

// Folder implements Repository.
func (l Local) Folder() string { return l.Name() }

func (l Local) devcontainers(context.Context) ([]string, error) {
	return buildcontext.Project(l).Devcontainers(), nil
}

func (l Local) read(_ context.Context, name string) ([]byte, error) {
	return buildcontext.Project(l).Read(name)
}

func (l Local) pack(ctx context.Context, dir string, ignore buildcontext.Ignore) (*buildcontext.Archive, error) {
	dir, err := buildcontext.Project(l).Path(dir)
	if err != nil {
		return nil, err
	}
	return buildcontext.Pack(ctx, buildcontext.Selection{Dir: dir, Ignore: ignore, AsksGit: true, Timeless: true})
}
