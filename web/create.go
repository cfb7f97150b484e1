package web

import (
	"context"
	"slices"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/sandbox/create"
	"emberbox/secrets/keyring"
	"emberbox/template"
	"emberbox/web/view/sandboxview"
)

// createPages serve the form for a new sandbox.
type createPages struct {
	creator   *create.Service
	sandboxes *sandbox.Service
	keyring   *keyring.Service
	templates *template.Service
}

func (p createPages) form(r *request) error {
	vault, _, err := p.keyring.List(r.ctx, r.Actor, core.Page{})
	if err != nil {
		return err
	}
	templates, err := allTemplates(r, p.templates)
	if err != nil {
		return err
	}
	agent, err := p.agentToOffer(r, templates)
	return r.render(sandboxview.Create(r.Page, vault, templates, agent), err)
}

// agentToOffer returns the agent that the form begins with. That is none, unless the address names a cached image for
// a custom agent. Such an image has no command, so the form offers that of the newest sandbox which was made from it.
func (p createPages) agentToOffer(r *request, templates []core.Template) (core.AgentSpec, error) {
	at := slices.IndexFunc(templates, func(t core.Template) bool { return t.ID == r.text("template") })
	if at < 0 {
		return core.AgentSpec{}, nil
	}
	agent := template.AgentOf(templates[at])
	if agent.Name != core.CustomAgent || len(agent.Command) > 0 {
		return core.AgentSpec{}, nil
	}
	all, _, err := p.sandboxes.List(r.ctx, r.Actor, core.SandboxFilter{})
	for _, sb := range all {
		if sb.Origin.TemplateID == templates[at].ID && len(sb.Agent.Spec.Command) > 0 {
			return sb.Agent.Spec, nil
		}
	}
	return agent, err
}

func (p createPages) sandbox(r *request) error {
	spec, err := r.sandboxSpec()
	if err != nil {
		return err
	}
	sb, _, err := p.creator.Create(r.ctx, r.Actor, spec, true)
	if sb.Agent.Spec.Name != "" {
		return r.goTo(r.To("sandboxes", sb.ID, "agent"), err)
	}
	return r.goTo(r.To("sandboxes", sb.ID), err)
}

// forkWith makes the handler of a fork of a sandbox or of a snapshot.
// It leads to the tree of branches, where the forks can be seen, unless the form is on that page already.
func forkWith(fork func(context.Context, core.Actor, string, core.ForkSpec) ([]core.Sandbox, error)) handler {
	return func(r *request) error {
		spec, err := r.forkSpec()
		if err != nil {
			return err
		}
		forks, err := fork(r.ctx, r.Actor, r.id, spec)
		if err != nil {
			return err
		}
		if r.flag("stay") {
			return r.done(nil, "Forked as %s.", forks[0].Name)
		}
		return r.goTo(r.To("sandboxes", forks[0].ParentID, "branches"), nil)
	}
}
