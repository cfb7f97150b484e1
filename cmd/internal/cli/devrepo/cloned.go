package devrepo

import (
	"context"
	"io"
	"io/fs"
	"path"
	"strings"

	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
	"emberbox/template/devcontainer"
)

// Cloned is the checkout that a sandbox has cloned.
type Cloned struct {
	Session client.Session
	Repo    api.Repo
}

// Name implements Repository.
func (c Cloned) Name() string { return c.Repo.URL }

// Folder implements Repository.
func (c Cloned) Folder() string { return path.Base(c.Repo.Path) }

func (c Cloned) devcontainers(ctx context.Context) ([]string, error) {
	script := `for file in ` + strings.Join(devcontainer.Places, " ") + `; do test ! -f "$file" || echo "$file"; done`
	result, err := c.Session.Run(ctx, api.Exec{Command: script, WorkingDir: c.Repo.Path, TimeoutS: 60})
	return strings.FieldsFunc(result.Stdout, func(c rune) bool { return c == '\n' }), err
}

func (c Cloned) read(ctx context.Context, name string) (text []byte, err error) {
	err = receive(
		func(w io.Writer) error { return c.Session.Download(ctx, path.Join(c.Repo.Path, name), w) },
		func(r io.Reader) (err error) {
			text, err = io.ReadAll(io.LimitReader(r, buildcontext.MaxFileBytes+1))
			return err
		})
	switch {
	case core.IsNotFound(err):
		return nil, fs.ErrNotExist
	case len(text) > buildcontext.MaxFileBytes:
		return nil, buildcontext.NotASmallFile(name)
	}
	return text, err
}

func (c Cloned) pack(ctx context.Context, dir string, ignore buildcontext.Ignore) (archive *buildcontext.Archive, err error) {
	err = receive(
		func(w io.Writer) error {
			return c.Session.DownloadTar(ctx, path.Join(c.Repo.Path, dir), []string{".git"}, w)
		},
		func(r io.Reader) (err error) {
			archive, err = buildcontext.Repack(r, ignore)
			return err
		})
	return archive, err
}

// receive gives take what download writes, and download's error in place of the end.
func receive(download func(io.Writer) error, take func(io.Reader) error) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(download(writer)) }()
	return take(reader)
}
