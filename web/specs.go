package web

import (
	"cmp"
	"encoding/json"
	"maps"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/labels"
)

// This file reads the forms that describe a sandbox, and the fields that a template's form shares with them.
// Both a route's target and its handler read them.

func (r *request) sandboxSpec() (core.SandboxSpec, error) {
	form := fields{request: r}
	secrets, secretsErr := r.chosenSecrets()
	image, template, sourceErr := r.source()
	agent, agentErr := r.editedAgent(r.offeredAgent())
	repo, repoErr := r.repoSpec()
	metadata, labelsErr := labels.Parse(r.text("labels"))
	spec := core.SandboxSpec{
		Name:         r.optionalName(),
		SizeRequest:  form.chosenSize(),
		TimersUpdate: form.timers(),
		Image:        image,
		FromTemplate: template,
		Agent:        agent,
		Repo:         repo,
		Network:      r.chosenRules(),
		Secrets:      secrets,
		Metadata:     metadata,
	}
	return spec, cmp.Or(labelsErr, secretsErr, sourceErr, agentErr, repoErr, form.err)
}

// repoSpec returns nil if the form names no repository.
func (r *request) repoSpec() (*core.RepoSpec, error) {
	spec := core.RepoSpec{URL: r.text("repo"), Branch: r.text("branch")}
	switch {
	case spec.URL != "":
		return &spec, nil
	case spec.Branch != "":
		return nil, core.Errorf(core.BadRequest, "a branch needs its repository; give the repository's URL, or clear the branch")
	}
	return nil, nil
}

// sandboxUpdate leaves out the labels, which editedLabels lays over those that the sandbox has.
func (r *request) sandboxUpdate() (core.SandboxUpdate, error) {
	form := fields{request: r}
	update := core.SandboxUpdate{TimersUpdate: form.timers()}
	if r.edited("name") {
		update.Name = new(r.text("name"))
	}
	return update, form.err
}

// editedLabels returns a sandbox's present labels with the form's changes to them, or nil if it has made none.
func (r *request) editedLabels(present map[string]string) (map[string]string, error) {
	before, beforeErr := labels.Parse(r.text("was.labels"))
	after, afterErr := labels.Parse(r.text("labels"))
	if err := cmp.Or(afterErr, beforeErr); err != nil || maps.Equal(before, after) {
		return nil, err
	}
	return labels.Merge(present, before, after), nil
}

func (r *request) forkSpec() (core.ForkSpec, error) {
	form := fields{request: r}
	count := form.numberOr("count", 1)
	return core.ForkSpec{Count: &count, KeepRun: r.flag("keep_run"), Name: r.optionalName()}, form.err
}

// chosenSecrets returns the names of the secrets that are ticked, by their variables. A secret may have several.
func (r *request) chosenSecrets() (map[string]string, error) {
	secrets := map[string]string{}
	for _, name := range r.all("secret") {
		variables := r.words("variable." + name)
		if len(variables) == 0 {
			return nil, core.Errorf(core.BadRequest, "give the secret %s a variable, or untick it", name)
		}
		for _, variable := range variables {
			if other, taken := secrets[variable]; taken && other != name {
				return nil, core.Errorf(core.BadRequest,
					"%s and %s would both be in %s; give one another variable", other, name, variable)
			}
			secrets[variable] = name
		}
	}
	return secrets, nil
}

// agentSpec returns nil if the form names no agent.
// A custom agent's command is run by a shell, and gets the prompt as its last argument.
func (r *request) agentSpec() (*core.AgentSpec, error) {
	name := r.text("agent")
	command := r.script("agent_command")
	switch {
	case name == "":
		return nil, nil
	case name != core.CustomAgent:
		return &core.AgentSpec{Name: name}, nil
	case command == "":
		return nil, core.Errorf(core.BadRequest, "give the command of your own agent, or choose another")
	default:
		return &core.AgentSpec{Name: name, Command: []string{"/bin/sh", "-c", command + ` "$@"`, "agent"}}, nil
	}
}

// offeredAgent returns the agent that the form for a new sandbox began with, or nil.
func (r *request) offeredAgent() *core.AgentSpec {
	var agent core.AgentSpec
	if err := json.Unmarshal([]byte(r.text("was.agent")), &agent); err != nil || len(agent.Command) == 0 {
		return nil
	}
	return &agent
}

// editedAgent is agentSpec, but keeps the old agent if the form names it again and gives no new command.
func (r *request) editedAgent(old *core.AgentSpec) (*core.AgentSpec, error) {
	if old != nil && old.Name == r.text("agent") && r.text("agent_command") == "" {
		return old, nil
	}
	return r.agentSpec()
}

// chosenRules returns nil if the form leaves the rules to the template.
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

// source returns an image or a template, but never both. The other field was hidden, and may hold anything.
func (r *request) source() (image, template string, err error) {
	if r.text("source") != "image" {
		return "", r.text("template"), nil
	}
	if r.text("image") == "" {
		return "", "", core.Errorf(core.BadRequest, "name an image, such as ubuntu:24.04, or start from a template")
	}
	return r.text("image"), "", nil
}
