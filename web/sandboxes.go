package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/server"
	"emberbox/web/view"
)

func (d *dashboard) sandboxesPage(r *request) error {
	filter := core.SandboxFilter{Page: r.page(), Sort: r.text("sort"), Metadata: map[string]string{}}
	filter.Ascending = filter.Sort == "name" || filter.Sort == "status" || filter.Sort == "oldest"
	if status := core.Status(r.text("status")); slices.Contains(core.Statuses, status) {
		filter.Statuses = []core.Status{status}
	}
	// A search is part of a name, with any labels as name=value.
	var words []string
	for word := range strings.FieldsSeq(r.text("q")) {
		if name, value, isLabel := strings.Cut(word, "="); isLabel && len(filter.Metadata) < 8 {
			filter.Metadata[name] = value
		} else {
			words = append(words, word)
		}
	}
	filter.Query = strings.Join(words, " ")
	var list view.SandboxList
	var errs [3]error
	list.Sandboxes, list.Total, errs[0] = d.Service.Sandboxes(r.ctx, r.Actor, filter)
	list.Counts, errs[1] = d.Service.Counts(r.ctx, r.Actor)
	list.Capacity, errs[2] = d.Service.Capacity()
	return r.render(view.Sandboxes(r.Page, list), cmp.Or(errs[:]...))
}

func (d *dashboard) createPage(r *request) error {
	vault, _, err := d.Service.Secrets(r.ctx, r.Actor, core.Page{})
	templates, templatesErr := d.templates(r)
	return r.render(view.Create(r.Page, vault, templates), cmp.Or(err, templatesErr))
}

func (d *dashboard) create(r *request) error {
	form := fields{request: r}
	spec := core.SandboxSpec{
		Name: r.optional("name"), SizeRequest: form.chosenSize(), TimersUpdate: form.timers(),
		Secrets: map[string]string{},
	}
	var sourceErr, agentErr error
	spec.Image, spec.FromTemplate, sourceErr = r.source()
	spec.Agent, agentErr = r.agentSpec()
	spec.Network = r.chosenRules()
	for _, name := range r.all("secret") {
		variable := r.text("variable." + name)
		if other, taken := spec.Secrets[variable]; taken {
			return core.Errorf(core.BadRequest, "%s and %s would both be in %s; give one another variable", other, name, variable)
		}
		spec.Secrets[variable] = name
	}
	if err := cmp.Or(sourceErr, agentErr, form.err); err != nil {
		return err
	}
	sb, _, err := d.Service.Create(r.ctx, r.Actor, spec, true)
	if sb.Agent.Spec.Name != "" {
		return r.goTo(r.To("sandboxes", sb.ID, "agent"), err)
	}
	return r.goTo(r.To("sandboxes", sb.ID), err)
}

// do lets a selection to pause hold sandboxes that are paused already.
func (d *dashboard) do(ctx context.Context, actor core.Actor, task core.Task, id string) error {
	err := d.Service.Do(ctx, actor, task, id)
	if task == core.PauseTask && core.CodeOf(err) == core.Conflict {
		if sb, _ := d.Service.Sandbox(ctx, actor, id); sb.Status == core.Paused {
			return nil
		}
	}
	return err
}

// bulk tries every sandbox, whatever becomes of the others, and goes on if the page is left.
func (d *dashboard) bulk(r *request) error {
	verb, ids := r.text("action"), r.all("id")
	task := map[string]core.Task{"Paused": core.PauseTask, "Resumed": core.ActivateTask, "Deleted": core.DeleteTask}[verb]
	if task == "" || len(ids) < 1 || len(ids) > core.MaxPageSize {
		return core.Errorf(core.BadRequest, "choose an action, and 1 to %d sandboxes", core.MaxPageSize)
	}
	var group errgroup.Group
	group.SetLimit(4)
	errs := make([]error, len(ids))
	for i, id := range ids {
		group.Go(func() error {
			errs[i] = d.do(context.WithoutCancel(r.ctx), r.Actor, task, core.CleanID(id))
			return errs[i]
		})
	}
	first := group.Wait()
	summary := fmt.Sprintf("%s %d of %d", verb, len(slices.DeleteFunc(errs, func(err error) bool { return err != nil })), len(ids))
	if first != nil {
		_, public := server.Refusal(r.raw, first)
		return core.Errorf(public.Code, "%s: %s", summary, public.Message)
	}
	return r.done(nil, "%s.", summary)
}
