package web

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/web/view"
)

// agent shows one run, or a page of them. The first page has all that are open, however many.
func (d *dashboard) agent(r *request, sb core.Sandbox) (templ.Component, error) {
	var talk view.Conversation
	var errs [3]error
	talk.Cost, errs[0] = d.Service.RunsCost(r.ctx, sb)
	if err := d.Service.CheckAgent(r.ctx, sb); core.CodeOf(err) == core.MissingCredential {
		talk.Keyless = core.Public(err)
	}
	if ref := r.text("run"); ref != "" {
		run, err := d.Service.Run(r.ctx, r.Actor, sb.ID, ref)
		talk.Runs = []core.Run{run}
		return view.Agent(r.Page, sb, talk), cmp.Or(errs[0], err)
	}
	page := core.Page{Limit: view.ShownRuns, Offset: int(r.cursor("offset"))}
	var open []core.Run
	if page.Offset == 0 {
		open, errs[1] = d.Service.OpenRuns(r.ctx, sb)
		page.Limit += len(open)
	}
	talk.Runs, talk.Total, errs[2] = d.Service.Runs(r.ctx, r.Actor, sb.ID, page)
	talk.Next = page.Offset + len(talk.Runs)
	for _, run := range slices.Backward(open) {
		if !slices.ContainsFunc(talk.Runs, func(listed core.Run) bool { return listed.ID == run.ID }) {
			talk.Runs = append(talk.Runs, run)
		}
	}
	slices.Reverse(talk.Runs)
	return view.Agent(r.Page, sb, talk), cmp.Or(errs[:]...)
}

// ask answers with no line, since the run is about to appear.
func (d *dashboard) ask(r *request) error {
	form := fields{request: r}
	spec := core.RunSpec{
		Prompt: r.script("prompt"), Model: r.text("model"), PauseWhenDone: r.flag("pause_when_done"), NewConversation: r.flag("new_conversation"),
		Budget: core.Budget{
			CostUSD: *cmp.Or(form.dollars("cost_limit"), new(0.0)), Tokens: int64(form.numberOr("token_limit", 0)), Seconds: *cmp.Or(form.seconds("time_limit"), new(0)),
		},
	}
	if form.err != nil {
		return form.err
	}
	_, err := d.Service.StartRun(r.ctx, r.Actor, r.id, spec)
	return r.done(reworded(err), "")
}

// reworded gives a missing key the cure that the dashboard has for it.
func reworded(err error) error {
	if core.CodeOf(err) != core.MissingCredential {
		return err
	}
	return core.Errorf(core.MissingCredential, "%s Bind one under this sandbox's Secrets, and try again.", view.MissingKey(core.Public(err)))
}

func (d *dashboard) cancelRun(r *request) error {
	run, err := d.Service.CancelRun(r.ctx, r.Actor, r.id, r.text("run"))
	if !run.Ended() {
		return r.done(err, "The run is being stopped.")
	}
	return r.done(err, "The run has ended: %s.", run.Status)
}

func (d *dashboard) continueRun(r *request) error {
	_, err := d.Service.ContinueRun(r.ctx, r.Actor, r.id, r.text("run"))
	return r.done(reworded(err), "Continuing, in a new run.")
}

// agentSpec is nil if the form names none. A command of one's own is for a shell, and gets the prompt as its last argument.
func (r *request) agentSpec() (*core.AgentSpec, error) {
	switch name, command := r.text("agent"), r.script("agent_command"); {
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

// efforts has, for each sandbox, its last run and what all of its runs have cost.
func (d *dashboard) efforts(r *request, sandboxes []core.Sandbox) ([]view.Effort, error) {
	efforts := make([]view.Effort, len(sandboxes))
	for i, sb := range sandboxes {
		var err, costErr error
		if efforts[i].Last, err = d.Service.Run(r.ctx, r.Actor, sb.ID, core.Latest); core.IsNotFound(err) {
			continue
		}
		efforts[i].Cost, costErr = d.Service.RunsCost(r.ctx, sb)
		if err := cmp.Or(err, costErr); err != nil {
			return nil, err
		}
	}
	return efforts, nil
}
