package web

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/sandbox/process"
	"emberbox/server/edge"
	"emberbox/vm/guest"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// filePages serve the browser of a sandbox's files.
type filePages struct {
	processes *process.Service
}

func (r *request) path() string { return cmp.Or(r.exact("path"), core.Workspace) }

// filesTab opens the sandbox's working directory, unless the address names a path.
// It never calls the guest, so that a page left open does not keep the sandbox from being idle. The panel does.
func filesTab(r *request, sb core.Sandbox) (templ.Component, error) {
	return sandboxview.Files(r.Page, sb, cmp.Or(r.exact("path"), sb.Origin.WorkingDir())), nil
}

// panel counts as a use of the sandbox, unless the page has fetched it by itself.
func (p filePages) panel(r *request) error {
	connect := p.processes.Connect
	if r.flag("observe") {
		connect = p.processes.Observe
	}
	session, err := connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	file, err := readPath(r.ctx, session, r.path())
	// The panel is shown even so, because its links lead somewhere else.
	if err != nil {
		_, public := edge.Refusal(r.raw, err)
		file.Failure = public.Message
	}
	return r.render(sandboxview.FilePanel(r.Page, r.id, file), nil)
}

// readPath lists a directory, or reads the start of a file.
func readPath(ctx context.Context, session *process.Session, name string) (file sandboxview.File, err error) {
	if file.Path, err = core.CleanPath(name); err != nil {
		return file, err
	}
	// Listing comes first because it follows a link to a directory.
	file.Listing, err = session.List(ctx, name)
	if core.CodeOf(err) != core.BadRequest {
		file.IsDir = true
		return file, err
	}
	content, err := session.Open(ctx, name)
	if err != nil {
		return file, err
	}
	defer content.Close()
	file.Content, err = io.ReadAll(io.LimitReader(content, sandboxview.MaxShownBytes+1))
	return file, err
}

func (p filePages) remove(r *request) error {
	session, err := p.processes.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	return r.done(session.Remove(r.ctx, r.exact("path"), true), "Deleted.")
}

func (p filePages) makeDirectory(r *request) error {
	session, err := p.processes.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	name, err := r.typedPath("name", r.path())
	if err != nil {
		return err
	}
	made, err := session.MakeDir(r.ctx, name, "")
	if err == nil && !made {
		err = core.Errorf(core.Conflict, "%q exists already; choose another name", name)
	}
	return r.done(err, "Made %s.", view.Visible(name))
}

func (p filePages) moveDialog(r *request) error {
	session, err := p.processes.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Stat(r.ctx, r.path())
	return r.render(sandboxview.MoveDialog(r.Page, r.id, r.path()), err)
}

func (p filePages) move(r *request) error {
	session, err := p.processes.Connect(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	defer session.Close()
	from := r.exact("path")
	to, err := r.typedPath("to", path.Dir(from))
	if err != nil {
		return err
	}
	// A slash at the end names the directory to move it into, as it does for mv.
	if strings.HasSuffix(r.text("to"), "/") {
		to = path.Join(to, path.Base(from))
	}
	err = session.Move(r.ctx, from, guest.Move{To: to, Replace: r.flag("replace")})
	return r.done(err, "Moved to %s.", view.Visible(to))
}

// typedPath reads a field that holds a whole path, or one that starts in a directory.
func (r *request) typedPath(field, dir string) (string, error) {
	typed := r.text(field)
	if typed == "" {
		return "", core.Errorf(core.BadRequest, "give a name")
	}
	if !path.IsAbs(typed) {
		typed = dir + "/" + typed
	}
	return core.CleanPath(typed)
}
