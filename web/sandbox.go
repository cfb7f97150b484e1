package web

import (
	"cmp"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/history"
	"emberbox/sandbox"
	"emberbox/sandbox/names"
	"emberbox/sandbox/run"
	"emberbox/sandbox/usage"
	"emberbox/template"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// overviewEvents is how many events a sandbox's overview shows.
const overviewEvents = 6

// sandboxFrame renders what all of a sandbox's tabs have around them.
type sandboxFrame struct {
	sandboxes *sandbox.Service
	runs      *run.Service
}

// tab makes the handler of one of a sandbox's pages.
func (f sandboxFrame) tab(content func(*request, core.Sandbox) (templ.Component, error)) handler {
	return func(r *request) error {
		sb, err := f.sandboxes.Get(r.ctx, r.Actor, r.id)
		if err != nil {
			return err
		}
		body, err := content(r, sb)
		if err != nil {
			return err
		}
		return f.render(r, sb, body)
	}
}

// render answers with a tab's content in the frame.
func (f sandboxFrame) render(r *request, sb core.Sandbox, body templ.Component) error {
	open, err := f.runs.Open(r.ctx, sb)
	working := len(open) > 0 && open[0].Status == core.RunRunning
	return r.render(sandboxview.Frame(r.Page, sb, working, body), err)
}

// sandboxPages serve a sandbox's overview, its events and its lifecycle.
type sandboxPages struct {
	sandboxes *sandbox.Service
	history   *history.Feed
	templates *template.Service
	usage     *usage.Service
	names     *names.Service
}

func (p sandboxPages) overview(r *request, sb core.Sandbox) (templ.Component, error) {
	filter := core.EventFilter{Page: core.Page{Limit: overviewEvents}, SandboxID: sb.ID}
	events, _, err := p.history.BrowseEvents(r.ctx, r.Actor, filter)
	if err != nil {
		return nil, err
	}
	t, err := p.templates.Get(r.ctx, r.Actor, cmp.Or(sb.Origin.TemplateID, core.BaseTemplate))
	if core.IsNotFound(err) {
		// A snapshot outlives its template, and so may the snapshot's forks.
		t = core.Template{Name: sb.Origin.Template}
	} else if err != nil {
		return nil, err
	}
	if sb, err = p.sandboxes.WithReclaimable(r.ctx, sb); err != nil {
		return nil, err
	}
	pull, err := pullCommand(r, p.names, sb)
	return sandboxview.Overview(r.Page, sb, t, pull, p.usage.Samples(sb), events), err
}

func (p sandboxPages) events(r *request, sb core.Sandbox) (templ.Component, error) {
	filter := core.EventFilter{Page: core.Page{Limit: view.PageSize}, SandboxID: sb.ID, BeforeID: r.cursor("before")}
	events, next, err := p.history.BrowseEvents(r.ctx, r.Actor, filter)
	return view.Events(r.Page, events, next, false), err
}

func (p sandboxPages) pause(r *request) error {
	return r.done(p.sandboxes.Pause(r.ctx, r.Actor, r.id), "Paused, with its memory and processes.")
}

func (p sandboxPages) resume(r *request) error {
	_, err := p.sandboxes.Activate(r.ctx, r.Actor, r.id)
	return r.done(err, "Resumed.")
}

func (p sandboxPages) restart(r *request) error {
	form := fields{request: r}
	size := form.size()
	if form.err != nil {
		return form.err
	}
	_, err := p.sandboxes.Restart(r.ctx, r.Actor, r.id, size)
	return r.done(err, "Restarted from its disk.")
}

func (p sandboxPages) delete(r *request) error {
	return r.doneOrGone("sandboxes", p.sandboxes.Delete(r.ctx, r.Actor, r.id), "Sandbox deleted.")
}
