package web

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/sandbox/run"
	"emberbox/web/view/sandboxview"
)

// agentPages serve the conversation with a sandbox's agent.
type agentPages struct {
	runs *run.Service
}

// show has the run that the address names, or else a page of runs.
func (p agentPages) show(r *request, sb core.Sandbox) (templ.Component, error) {
	talk, err := p.conversation(r, sb)
	if err != nil {
		return nil, err
	}
	if talk.Cost, err = p.runs.Cost(r.ctx, sb); err != nil {
		return nil, err
	}
	// A sandbox that failed to start has lost its secrets, and can take no prompt anyway.
	if err := p.runs.CheckAgent(r.ctx, sb); core.CodeOf(err) == core.MissingCredential && sb.Status != core.Failed {
		talk.Keyless = core.Public(err)
	}
	return sandboxview.Agent(r.Page, sb, talk), nil
}

// conversation reads the runs to show. The sandbox's own come after those that it inherited, and are paged as one list.
// The first page has all the runs that are open, however many they are.
func (p agentPages) conversation(r *request, sb core.Sandbox) (talk sandboxview.Conversation, err error) {
	inherited, err := p.runs.Inherited(r.ctx, r.Actor, sb.ID)
	if err != nil {
		return talk, err
	}
	talk.Sources = inherited.Sources
	if ref := r.text("run"); ref != "" {
		named, err := p.named(r, sb, ref, inherited.Runs)
		talk.Runs = []core.Run{named}
		return talk, err
	}
	page := core.Page{Limit: sandboxview.ShownRuns, Offset: int(r.cursor("offset"))}
	var open []core.Run
	if page.Offset == 0 {
		if open, err = p.runs.Open(r.ctx, sb); err != nil {
			return talk, err
		}
		page.Limit += len(open)
	}
	if talk.Runs, talk.Own, err = p.runs.List(r.ctx, r.Actor, sb.ID, page); err != nil {
		return talk, err
	}
	talk.Inherited = len(inherited.Runs)
	if room := page.Limit - len(talk.Runs); room > 0 {
		rest := core.Page{Limit: room, Offset: max(page.Offset-talk.Own, 0)}
		talk.Runs = append(talk.Runs, core.PageOf(inherited.Runs, rest)...)
	}
	talk.Next = page.Offset + len(talk.Runs)
	for _, waiting := range slices.Backward(open) {
		if !slices.ContainsFunc(talk.Runs, func(listed core.Run) bool { return listed.ID == waiting.ID }) {
			talk.Runs = append(talk.Runs, waiting)
		}
	}
	slices.Reverse(talk.Runs)
	return talk, nil
}

// named finds one of a sandbox's own runs, or else one that it inherited.
func (p agentPages) named(r *request, sb core.Sandbox, ref string, inherited []core.Run) (core.Run, error) {
	own, err := p.runs.Get(r.ctx, r.Actor, sb.ID, ref)
	at := slices.IndexFunc(inherited, func(run core.Run) bool { return run.ID == ref })
	if core.IsNotFound(err) && at >= 0 {
		return inherited[at], nil
	}
	return own, err
}

// ask answers with an empty line, since the run is about to appear.
func (p agentPages) ask(r *request) error {
	form := fields{request: r}
	spec := core.RunSpec{
		Prompt:          r.script("prompt"),
		Model:           r.text("model"),
		PauseWhenDone:   r.flag("pause_when_done"),
		NewConversation: r.flag("new_conversation"),
		Budget:          form.budget(),
	}
	if form.err != nil {
		return form.err
	}
	_, err := p.runs.Start(r.ctx, r.Actor, r.id, spec)
	return r.done(reworded(err), "")
}

// reworded gives the error of a missing key the cure that the dashboard has for it.
func reworded(err error) error {
	if core.CodeOf(err) != core.MissingCredential {
		return err
	}
	cause := sandboxview.MissingKey(core.Public(err))
	return core.Errorf(core.MissingCredential, "%s Bind one under this sandbox's Secrets, and try again.", cause)
}

func (p agentPages) cancel(r *request) error {
	cancelled, err := p.runs.Cancel(r.ctx, r.Actor, r.id, r.text("run"))
	if !cancelled.Ended() {
		return r.done(err, "The run is being stopped.")
	}
	return r.done(err, "The run has ended: %s.", cancelled.Status)
}

// continueRun takes the limits that are filled in under the prompt box. The run keeps its own for the rest.
func (p agentPages) continueRun(r *request) error {
	form := fields{request: r}
	typed := form.budget()
	if form.err != nil {
		return form.err
	}
	var change core.ContinueSpec
	if r.text("cost_limit") != "" {
		change.Budget.CostUSD = &typed.CostUSD
	}
	if r.text("token_limit") != "" {
		change.Budget.Tokens = &typed.Tokens
	}
	if r.text("time_limit") != "" {
		change.Budget.Seconds = &typed.Seconds
	}
	next, err := p.runs.Continue(r.ctx, r.Actor, r.id, r.text("run"), change)
	return r.done(reworded(err), "Continuing in a new run, with %s.", cmp.Or(sandboxview.Limits(next.Spec.Budget), "no limits"))
}
