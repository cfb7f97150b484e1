package web

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/sandbox/process"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// processPages serve a sandbox's terminals and durable processes.
type processPages struct {
	processes *process.Service
}

func isTerminal(p core.Process) bool { return p.Command.Terminal != nil }

// terminal gives each person a shell of their own, under a name by which a reload finds it again.
func (p processPages) terminal(r *request, sb core.Sandbox) (templ.Component, error) {
	r.c.Set(fiber.HeaderContentSecurityPolicy, terminalPolicy)
	all, err := p.processes.List(r.ctx, r.Actor, sb.ID)
	open := slices.DeleteFunc(all, func(one core.Process) bool { return !isTerminal(one) || one.Ended() || one.Transient })
	return sandboxview.Terminal(r.Page, sb, cmp.Or(r.text("name"), r.OwnTerminal()), open), err
}

func (p processPages) list(r *request, sb core.Sandbox) (templ.Component, error) {
	all, err := p.processes.List(r.ctx, r.Actor, sb.ID)
	all = slices.DeleteFunc(all, isTerminal)
	slices.Reverse(all)
	isNamed := func(one core.Process) bool { return one.ID == r.text("process") || one.Name == r.text("process") }
	chosen := max(slices.IndexFunc(all, isNamed), 0)
	return sandboxview.Processes(r.Page, sb, all, chosen), err
}

func (p processPages) start(r *request) error {
	restart := core.RestartPolicy(r.text("restart"))
	if restart != core.RestartOnFailure && restart != core.RestartAlways {
		restart = core.RestartNever
	}
	if r.text("command") == "" {
		return core.Errorf(core.BadRequest, "give a command to run")
	}
	command := core.Command{Stdin: true, Argv: []string{"/bin/sh", "-c", r.text("command")}, Dir: r.text("dir")}
	wanted := core.Process{Name: r.text("name"), Command: command, Restart: restart}
	started, err := p.processes.Start(r.ctx, r.Actor, r.id, wanted)
	return r.goTo(view.With(r.To("sandboxes", r.id, "processes"), "process", started.ID), err)
}

func (p processPages) stop(r *request) error {
	stopped, err := p.processes.Stop(r.ctx, r.Actor, r.id, r.text("process"))
	if !stopped.Ended() {
		return r.done(err, "%s is being stopped.", stopped.Name)
	}
	if stopped.StoppedBy == nil {
		return r.done(err, "%s had already ended.", stopped.Name)
	}
	return r.done(err, "Stopped %s.", stopped.Name)
}

func (p processPages) remove(r *request) error {
	return r.done(p.processes.Remove(r.ctx, r.Actor, r.id, r.text("process")), "Removed, with its log.")
}
