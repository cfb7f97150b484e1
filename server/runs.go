package server

import (
	"context"
	"net/http"

	"emberbox/core"
	"emberbox/server/api"
)

// ShowRun renders a run.
func ShowRun(r core.Run) api.Run {
	shown := api.Run{
		ID: r.ID, SandboxID: r.SandboxID, Agent: r.Agent, Prompt: r.Spec.Prompt, Model: r.Spec.Model, Budget: r.Spec.Budget, PauseWhenDone: r.Spec.PauseWhenDone,
		Inherited: r.Inherited, Status: r.Status, Message: r.Tally.Message, ExitCode: r.ExitCode, Usage: r.Tally.Spending,
		CreatedAt: api.Time{Time: r.CreatedAt}, StartedAt: api.Time{Time: r.StartedAt}, EndedAt: api.Time{Time: r.EndedAt},
	}
	if r.Ended() {
		shown.Error = r.Error
	}
	return shown
}

func (s *server) startRun(c call) error {
	var spec core.RunSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	run, err := s.service.StartRun(c.ctx, c.actor, c.id, spec)
	c.Status(http.StatusCreated)
	return c.send(ShowRun(run), err)
}

func (s *server) listRuns(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	runs, total, err := s.service.Runs(c.ctx, c.actor, c.id, page)
	if err != nil {
		return err
	}
	return sendList(c, runs, total, ShowRun)
}

func onRun(status int, act func(context.Context, core.Actor, string, string) (core.Run, error)) handler {
	return func(c call) error {
		if err := c.decode(&struct{}{}); err != nil {
			return err
		}
		run, err := act(c.ctx, c.actor, c.id, c.param("run"))
		c.Status(status)
		return c.send(ShowRun(run), err)
	}
}

func (s *server) waitRun(c call) error {
	patience, err := c.patience()
	if err != nil {
		return err
	}
	run, err := s.service.WaitRun(c.ctx, c.actor, c.id, c.param("run"), patience)
	return c.send(ShowRun(run), err)
}
