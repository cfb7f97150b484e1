package web

import (
	"cmp"
	"slices"

	"emberbox/core"
	"emberbox/sandbox/policy"
	"emberbox/template"
	"emberbox/web/view"
	"emberbox/web/view/templateview"
)

// templatePages serve templates and their builds.
type templatePages struct {
	templates *template.Service
	policies  *policy.Service
}

// allTemplates returns the templates of every owner, by title.
func allTemplates(r *request, templates *template.Service) ([]core.Template, error) {
	owners := []core.TemplateOwner{core.TeamTemplate, core.SystemTemplate, core.CachedTemplate}
	all, _, err := templates.List(r.ctx, r.Actor, core.TemplateFilter{Owners: owners})
	slices.SortStableFunc(all, func(a, b core.Template) int { return cmp.Compare(a.Title(), b.Title()) })
	return all, err
}

func (p templatePages) list(r *request) error {
	all, err := allTemplates(r, p.templates)
	return r.render(templateview.List(r.Page, all), err)
}

// show has the log of the build that the address names, or else of the latest build.
func (p templatePages) show(r *request) error {
	t, err := p.templates.Get(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	builds, _, err := p.templates.Builds(r.ctx, r.Actor, t.ID, core.Page{Limit: core.MaxKeptBuilds})
	if err != nil {
		return err
	}
	shown := max(slices.IndexFunc(builds, func(b core.Build) bool { return b.ID == r.text("build") }), 0)
	var traffic view.Traffic
	if len(builds) > 0 {
		read := func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
			return p.policies.BuildNetworkLog(r.ctx, builds[shown], filter)
		}
		traffic, err = logPage(r, core.NetworkFilter{Verdict: core.Verdict(r.text("verdict"))}, read)
	}
	return r.render(templateview.Details(r.Page, t, builds, shown, traffic), err)
}

// form is for a new template, unless the route names a template to change.
func (p templatePages) form(r *request) error {
	all, err := allTemplates(r, p.templates)
	if err != nil {
		return err
	}
	var t core.Template
	if r.id != "" {
		t, err = p.templates.Get(r.ctx, r.Actor, r.id)
	}
	return r.render(templateview.Form(r.Page, t, all), err)
}

func (p templatePages) create(r *request) error {
	spec, err := r.templateSpec()
	if err != nil {
		return err
	}
	t, _, err := p.templates.Create(r.ctx, r.Actor, spec)
	return r.goTo(r.To("templates", t.ID), err)
}

// readChange returns the id of the route's template, and what the form would change in it.
func (p templatePages) readChange(r *request) (id string, change core.TemplateChange, err error) {
	t, err := p.templates.Get(r.ctx, r.Actor, r.id)
	if err != nil {
		return "", change, err
	}
	size, build, err := r.templateFields(t.Spec)
	return t.ID, core.TemplateChange{SizeRequest: size, Build: &build}, err
}

func (p templatePages) change(r *request) error {
	id, change, err := p.readChange(r)
	if err != nil {
		return err
	}
	_, _, err = p.templates.Rebuild(r.ctx, r.Actor, id, change)
	return r.goTo(r.To("templates", id), err)
}

func (p templatePages) rebuild(r *request) error {
	t, _, err := p.templates.Rebuild(r.ctx, r.Actor, r.id, core.TemplateChange{})
	return r.goTo(r.To("templates", t.ID), err)
}

func (p templatePages) cancelBuild(r *request) error {
	return r.done(p.templates.CancelBuild(r.ctx, r.Actor, r.id, r.text("build")), "The build has ended.")
}

func (p templatePages) delete(r *request) error {
	return r.doneOrGone("templates", p.templates.Delete(r.ctx, r.Actor, r.id), "Template deleted.")
}
