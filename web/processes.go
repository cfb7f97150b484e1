package web

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/web/view"
)

func isTerminal(p core.Process) bool { return p.Command.Terminal != nil }

// terminal gives each person a shell of their own, by a name that a reload finds again.
func (d *dashboard) terminal(r *request, sb core.Sandbox) (templ.Component, error) {
	r.c.Set(fiber.HeaderContentSecurityPolicy, terminalPolicy)
	processes, err := d.Service.Processes(r.ctx, r.Actor, sb.ID)
	open := slices.DeleteFunc(processes, func(p core.Process) bool { return !isTerminal(p) || p.Ended() || p.Transient })
	return view.Terminal(r.Page, sb, cmp.Or(r.text("name"), r.OwnTerminal()), open), err
}

func (d *dashboard) processes(r *request, sb core.Sandbox) (templ.Component, error) {
	processes, err := d.Service.Processes(r.ctx, r.Actor, sb.ID)
	processes = slices.DeleteFunc(processes, isTerminal)
	slices.Reverse(processes)
	return view.Processes(r.Page, sb, processes, max(slices.IndexFunc(processes, func(p core.Process) bool { return p.ID == r.text("process") }), 0)), err
}

func (d *dashboard) startProcess(r *request) error {
	restart := core.RestartPolicy(r.text("restart"))
	if restart != core.RestartOnFailure && restart != core.RestartAlways {
		restart = core.RestartNever
	}
	if r.text("command") == "" {
		return core.Errorf(core.BadRequest, "give a command to run")
	}
	command := core.Command{Stdin: true, Argv: []string{"/bin/sh", "-c", r.text("command")}, Dir: r.text("dir")}
	p, err := d.Service.StartProcess(r.ctx, r.Actor, r.id, core.Process{Name: r.text("name"), Command: command, Restart: restart})
	return r.goTo(view.With(r.To("sandboxes", r.id, "processes"), "process", p.ID), err)
}

func (d *dashboard) stopProcess(r *request) error {
	p, err := d.Service.StopProcess(r.ctx, r.Actor, r.id, r.text("process"))
	return r.done(err, "Stopped %s.", p.Name)
}

func (d *dashboard) removeProcess(r *request) error {
	return r.done(d.Service.RemoveProcess(r.ctx, r.Actor, r.id, r.text("process")), "Removed, with its log.")
}
