package web

import (
	"cmp"
	"context"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/web/view"
)

// tab makes the handler of one of a sandbox's pages.
func (d *dashboard) tab(content func(*request, core.Sandbox) (templ.Component, error)) handler {
	return func(r *request) error {
		sb, err := d.Service.Watch(r.ctx, r.Actor, r.id)
		if err != nil {
			return err
		}
		body, err := content(r, sb)
		if err != nil {
			return err
		}
		return d.frame(r, sb, body)
	}
}

// frame answers with a tab, under what all of a sandbox's tabs have.
func (d *dashboard) frame(r *request, sb core.Sandbox, body templ.Component) error {
	open, err := d.Service.OpenRuns(r.ctx, sb)
	return r.render(view.Sandbox(r.Page, sb, len(open) > 0 && open[0].Status == core.RunRunning, body), err)
}

func (d *dashboard) overview(r *request, sb core.Sandbox) (templ.Component, error) {
	events, _, err := d.Service.BrowseEvents(r.ctx, r.Actor, core.EventFilter{Page: core.Page{Limit: 6}, SandboxID: sb.ID})
	t, templateErr := d.Service.Template(r.ctx, r.Actor, cmp.Or(sb.Origin.TemplateID, core.BaseTemplate))
	// A snapshot outlives its template, and so may its forks.
	if core.IsNotFound(templateErr) {
		t, templateErr = core.Template{Name: sb.Origin.Template}, nil
	}
	return view.Overview(r.Page, sb, t, d.Service.Samples(sb), events), cmp.Or(err, templateErr)
}

func (d *dashboard) events(r *request, sb core.Sandbox) (templ.Component, error) {
	events, next, err := d.Service.BrowseEvents(r.ctx, r.Actor, core.EventFilter{Page: core.Page{Limit: view.PageSize}, SandboxID: sb.ID, BeforeID: r.cursor("before")})
	return view.Events(r.Page, events, next, false), err
}

func (d *dashboard) saveSettings(r *request) error {
	form := fields{request: r}
	update := core.SandboxUpdate{TimersUpdate: form.timers()}
	if r.edited("name") {
		update.Name = new(r.text("name"))
	}
	if form.err != nil {
		return form.err
	}
	return r.done(d.Service.Update(r.ctx, r.Actor, r.id, update), "Saved.")
}

func (d *dashboard) pause(r *request) error {
	return r.done(d.Service.Pause(r.ctx, r.Actor, r.id), "Paused, with its memory and processes.")
}

func (d *dashboard) resume(r *request) error {
	_, err := d.Service.Activate(r.ctx, r.Actor, r.id)
	return r.done(err, "Resumed.")
}

func (d *dashboard) restart(r *request) error {
	form := fields{request: r}
	size := form.size()
	if form.err != nil {
		return form.err
	}
	_, err := d.Service.Restart(r.ctx, r.Actor, r.id, size)
	return r.done(err, "Restarted from its disk.")
}

func (d *dashboard) rollback(r *request) error {
	sb, err := d.Service.Rollback(r.ctx, r.Actor, r.id, r.text("snapshot"))
	return r.done(err, "Rolled %s back.", sb.Name)
}

func (d *dashboard) delete(r *request) error {
	return r.doneOrGone("sandboxes", d.Service.Delete(r.ctx, r.Actor, r.id), "Sandbox deleted.")
}

// fork ends on the tree, where the forks can be seen, unless it began there.
func (d *dashboard) fork(act func(context.Context, core.Actor, string, core.ForkSpec) ([]*core.Sandbox, error)) handler {
	return func(r *request) error {
		form := fields{request: r}
		count := form.numberOr("count", 1)
		if form.err != nil {
			return form.err
		}
		forks, err := act(r.ctx, r.Actor, r.id, core.ForkSpec{Count: &count, KeepRun: r.flag("keep_run")})
		if err != nil {
			return err
		}
		if r.flag("stay") {
			return r.done(nil, "Forked as %s.", forks[0].Name)
		}
		return r.goTo(r.To("sandboxes", forks[0].ParentID, "branches"), nil)
	}
}
