package web

import (
	"cmp"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/web/view"
)

// templates returns those of every owner, by name.
func (d *dashboard) templates(r *request) ([]core.Template, error) {
	owners := []core.TemplateOwner{core.TeamTemplate, core.SystemTemplate, core.CachedTemplate}
	all, _, err := d.Service.Templates(r.ctx, r.Actor, core.TemplateFilter{Owners: owners})
	slices.SortStableFunc(all, func(a, b core.Template) int { return cmp.Compare(a.Title(), b.Title()) })
	return all, err
}

func (d *dashboard) templatesPage(r *request) error {
	all, err := d.templates(r)
	return r.render(view.Templates(r.Page, all), err)
}

// templatePage has the log of the build that its address names, or else of the latest.
func (d *dashboard) templatePage(r *request) error {
	t, err := d.Service.Template(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	builds, _, err := d.Service.Builds(r.ctx, r.Actor, t.ID, core.Page{Limit: core.MaxKeptBuilds})
	shown := max(slices.IndexFunc(builds, func(b core.Build) bool { return b.ID == r.text("build") }), 0)
	var traffic view.Traffic
	if err == nil && len(builds) > 0 {
		traffic, err = logPage(r, core.NetworkFilter{Verdict: core.Verdict(r.text("verdict"))}, func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
			return d.Service.BuildNetworkLog(r.ctx, builds[shown], filter)
		})
	}
	return r.render(view.Template(r.Page, t, builds, shown, traffic), err)
}

// templateForm is for a new one, unless the route names one to change.
func (d *dashboard) templateForm(r *request) error {
	all, err := d.templates(r)
	var t core.Template
	if err == nil && r.id != "" {
		t, err = d.Service.Template(r.ctx, r.Actor, r.id)
	}
	return r.render(view.TemplateForm(r.Page, t, all), err)
}

func (d *dashboard) createTemplate(r *request) error {
	size, build, err := r.templateFields(core.BuildSpec{})
	if err != nil {
		return err
	}
	t, err := d.Service.CreateTemplate(r.ctx, r.Actor, core.TemplateSpec{Name: r.text("name"), SizeRequest: size, Build: build})
	return r.goTo(r.To("templates", t.ID), err)
}

func (d *dashboard) changeTemplate(r *request) error {
	t, err := d.Service.Template(r.ctx, r.Actor, r.id)
	size, build, formErr := r.templateFields(t.Spec)
	if err := cmp.Or(err, formErr); err != nil {
		return err
	}
	_, _, err = d.Service.Rebuild(r.ctx, r.Actor, t.ID, core.TemplateChange{SizeRequest: size, Build: &build})
	return r.goTo(r.To("templates", t.ID), err)
}

// templateFields takes from the old spec what the form does not show: its variables' values, and its agent's details.
func (r *request) templateFields(old core.BuildSpec) (size core.SizeRequest, spec core.BuildSpec, err error) {
	form := fields{request: r}
	size, spec = form.chosenSize(), core.BuildSpec{StartCmd: r.text("start"), ReadyCmd: r.text("ready"), Network: r.chosenRules()}
	// The form has no field for denied addresses.
	if r.text("egress") == "list" && old.Network != nil && len(spec.Network.AllowOut) > 0 {
		spec.Network.DenyOut = old.Network.DenyOut
	}
	var errs [3]error
	spec.From, spec.FromTemplate, errs[0] = r.source()
	spec.Steps, errs[1] = r.steps(old.Steps)
	if spec.Agent = old.Agent; old.Agent == nil || old.Agent.Name != r.text("agent") || r.text("agent_command") != "" {
		spec.Agent, errs[2] = r.agentSpec()
	}
	return size, spec, cmp.Or(form.err, cmp.Or(errs[:]...))
}

// chosenRules returns nil if the form leaves them to the template.
func (r *request) chosenRules() *core.Network {
	switch egress := r.text("egress"); {
	case egress == "open":
		return &core.Network{}
	case egress == "list" && r.lines("allow") != nil:
		return &core.Network{AllowOut: r.lines("allow")}
	case egress == "list", egress == "none":
		return new(rules.Nowhere())
	}
	return nil
}

// source returns one of the two. The other was hidden, and may hold anything.
func (r *request) source() (image, template string, err error) {
	if r.text("source") != "image" {
		return "", r.text("template"), nil
	}
	if r.text("image") == "" {
		err = core.Errorf(core.BadRequest, "name an image, such as ubuntu:24.04, or start from a template")
	}
	return r.text("image"), "", err
}

// steps leaves out the rows that are empty.
func (r *request) steps(old []core.Step) (steps []core.Step, err error) {
	kinds, texts, old := r.every("step_kind"), r.every("step"), slices.Clone(old)
	for i := range min(len(kinds), len(texts)) {
		var step core.Step
		switch text := strings.TrimSpace(texts[i]); {
		case text == "":
			continue
		case kinds[i] == "workdir":
			step.Workdir = text
		case kinds[i] == "user", kinds[i] == "sudoer":
			step.User = &core.StepUser{Name: text, Sudo: kinds[i] == "sudoer"}
		case kinds[i] != "env":
			step.Run = text
		case strings.Contains(text, "="):
			key, value, _ := strings.Cut(text, "=")
			step.Env = &core.StepEnv{Key: key, Value: value}
		default:
			at := slices.IndexFunc(old, func(s core.Step) bool { return s.Env != nil && s.Env.Key == text })
			if at < 0 {
				return nil, core.Errorf(core.BadRequest, "step %d: write a variable as NAME=value", i+1)
			}
			step, old[at] = old[at], core.Step{}
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (d *dashboard) rebuild(r *request) error {
	t, _, err := d.Service.Rebuild(r.ctx, r.Actor, r.id, core.TemplateChange{})
	return r.goTo(r.To("templates", t.ID), err)
}

func (d *dashboard) cancelBuild(r *request) error {
	return r.done(d.Service.CancelBuild(r.ctx, r.Actor, r.id, r.text("build")), "The build has ended.")
}

func (d *dashboard) deleteTemplate(r *request) error {
	return r.doneOrGone("templates", d.Service.DeleteTemplate(r.ctx, r.Actor, r.id), "Template deleted.")
}
