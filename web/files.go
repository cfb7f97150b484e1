package web

import (
	"cmp"
	"context"
	"io"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server"
	"emberbox/web/view"
)

func (r *request) path() string { return cmp.Or(r.exact("path"), core.Workspace) }

// files leaves the guest to filePanel, so that a page left open does not keep it from being idle.
func files(r *request, sb core.Sandbox) (templ.Component, error) {
	return view.Files(r.Page, sb, r.path()), nil
}

func (d *dashboard) filePanel(r *request) error {
	session, err := d.Service.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	file, err := readPath(r.ctx, session, r.path())
	// The panel stays, to lead somewhere else.
	if err != nil {
		_, public := server.Refusal(r.raw, err)
		file.Failure = public.Message
	}
	return r.render(view.FilePanel(r.Page, r.id, file), nil)
}

// readPath lists a directory, or reads the start of a file.
func readPath(ctx context.Context, session *sandbox.Session, path string) (file view.File, err error) {
	if file.Path, err = core.CleanPath(path); err != nil {
		return file, err
	}
	// Listing comes first because it follows a link to a directory.
	if file.Listing, err = session.List(ctx, path); core.CodeOf(err) != core.BadRequest {
		file.IsDir = true
		return file, err
	}
	content, err := session.Open(ctx, path)
	if err != nil {
		return file, err
	}
	defer content.Close()
	file.Content, err = io.ReadAll(io.LimitReader(content, view.MaxShownBytes+1))
	return file, err
}

func (d *dashboard) removeFile(r *request) error {
	session, err := d.Service.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	return r.done(session.Remove(r.ctx, r.exact("path"), true), "Deleted.")
}
