package server

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/server/api"
)

const defaultReadySeconds = 60

// ShowProcess renders a process.
func ShowProcess(p core.Process) api.Process {
	return api.Process{
		ID: p.ID, Name: p.Name, Argv: p.Command.Argv, Terminal: p.Command.Terminal != nil, Status: p.Status, Restart: p.Restart, Restarts: p.Restarts,
		Exit: p.Exit, Reason: p.Reason, CreatedAt: api.Time{Time: p.CreatedAt}, EndedAt: api.Time{Time: p.EndedAt},
	}
}

// RestartPolicyOf reads a policy, which may be written with a dash.
func RestartPolicyOf(word string) (core.RestartPolicy, error) {
	return OneOf("restart", strings.ReplaceAll(word, "-", "_"), core.RestartNever, core.RestartOnFailure, core.RestartAlways)
}

func (s *server) startProcess(c call) error {
	var body api.StartProcess
	if err := c.decode(&body); err != nil {
		return err
	}
	command, commandErr := CommandOf(body.Exec)
	command.Stdin = *cmp.Or(body.Stdin, new(true))
	restart, restartErr := RestartPolicyOf(body.Restart)
	ready := cmp.Or(body.Ready, &api.Ready{Port: 1})
	if err := cmp.Or(commandErr, restartErr, core.CheckRange("ready.port", ready.Port, 1, 65535), core.CheckSeconds("ready.timeout_seconds", ready.TimeoutSeconds, 1, 86400)); err != nil {
		return err
	}
	p, err := s.service.StartProcess(c.ctx, c.actor, c.id, core.Process{Name: body.Name, Command: command, Restart: restart})
	if err == nil && body.Ready != nil {
		err = s.service.AwaitPort(c.ctx, p, ready.Port, time.Duration(*cmp.Or(ready.TimeoutSeconds, new(defaultReadySeconds)))*time.Second)
	}
	c.Status(fiber.StatusCreated)
	return c.send(ShowProcess(p), err)
}

func (s *server) listProcesses(c call) error {
	processes, err := s.service.Processes(c.ctx, c.actor, c.id)
	return c.send(ShowAll(processes, ShowProcess), err)
}

func (c call) process() string { return c.param("process") }

func onProcess(act func(context.Context, core.Actor, string, string) (core.Process, error)) handler {
	return func(c call) error {
		if err := c.decode(&struct{}{}); err != nil {
			return err
		}
		p, err := act(c.ctx, c.actor, c.id, c.process())
		return c.send(ShowProcess(p), err)
	}
}

func (s *server) waitProcess(c call) error {
	patience, err := c.patience()
	if err != nil {
		return err
	}
	p, err := s.service.WaitProcess(c.ctx, c.actor, c.id, c.process(), patience)
	return c.send(ShowProcess(p), err)
}

func (s *server) removeProcess(c call) error {
	return c.done(s.service.RemoveProcess(c.ctx, c.actor, c.id, c.process()))
}

func (s *server) writeStdin(c call) error {
	end, err := queryFlag(c.Query("close"), "close")
	if err != nil {
		return err
	}
	return c.done(s.service.WriteStdin(c.ctx, c.actor, c.id, c.process(), c.BodyRaw(), end))
}

func (s *server) signalProcess(c call) error {
	var body api.Signal
	if err := c.decode(&body); err != nil {
		return err
	}
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(body.Name)), "SIG"))
	if signal == 0 {
		return core.Errorf(core.BadRequest, "name must be a signal, such as SIGTERM, not %q", body.Name)
	}
	return c.done(s.service.SignalProcess(c.ctx, c.actor, c.id, c.process(), signal))
}
