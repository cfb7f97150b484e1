package recipe

import (
	"cmp"
	"context"
	"path"
	"strings"

	"emberbox/core"
	"emberbox/template/buildcontext"
)

// copy puts files of the context at a path, and gives them to an owner.
func (w *Workshop) copy(ctx context.Context, what, to, owner string, files buildcontext.Selection) error {
	dir := path.Clean(to)
	if !path.IsAbs(dir) {
		dir = path.Join(cmp.Or(w.Defaults.Dir, core.Workspace), dir)
	}
	if files.IsOneFile() && !strings.HasSuffix(to, "/") {
		there, err := w.guest.Stat(ctx, dir)
		if err != nil && !core.IsNotFound(err) {
			return stepError(what, err)
		}
		if !there.IsDir {
			files = files.Renamed(path.Base(dir))
			dir = path.Dir(dir)
		}
	}
	archive := files.Tar(ctx)
	defer archive.Close()
	_, err := w.guest.Unpack(ctx, dir, owner, archive)
	return stepError(what, err)
}

// stepError blames a step for what the guest has refused. It returns any other error as it is.
func stepError(what string, err error) error {
	switch core.CodeOf(err) {
	case core.BadRequest, core.Conflict, core.Forbidden, core.NotFound, core.StepFailed:
		return core.Errorf(core.StepFailed, "%s: %v", what, err)
	}
	return err
}
