package server

import (
	"context"

	"emberbox/core"
	"emberbox/sandbox/run"
	"emberbox/server/show"
)

// runHandlers serve the runs of a sandbox's agent.
type runHandlers struct {
	runs *run.Service
}

func (h runHandlers) start(c call) error {
	var spec core.RunSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	started, err := h.runs.Start(c.ctx, c.actor, c.id, spec)
	return c.created(show.Run(started), err)
}

func (h runHandlers) list(c call) error {
	page, err := c.query.Page()
	if err != nil {
		return err
	}
	beforeFork, err := c.query.Flag("before_fork")
	if err != nil {
		return err
	}
	list := h.runs.List
	if beforeFork {
		list = h.runs.ListInherited
	}
	runs, total, err := list(c.ctx, c.actor, c.id, page)
	if err != nil {
		return err
	}
	return sendList(c, runs, total, show.Run)
}

func (h runHandlers) get(c call) error { return onRun(c, h.runs.Get) }

func (h runHandlers) cancel(c call) error { return onRun(c, h.runs.Cancel) }

func (h runHandlers) continueRun(c call) error {
	var change core.ContinueSpec
	if err := c.decode(&change); err != nil {
		return err
	}
	next, err := h.runs.Continue(c.ctx, c.actor, c.id, c.param("run"), change)
	return c.created(show.Run(next), err)
}

// onRun serves an action on the route's run that takes no fields.
func onRun(c call, act func(context.Context, core.Actor, string, string) (core.Run, error)) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	result, err := act(c.ctx, c.actor, c.id, c.param("run"))
	return c.send(show.Run(result), err)
}

func (h runHandlers) wait(c call) error {
	timeout, leave, err := c.beginWait()
	if err != nil {
		return err
	}
	defer leave()
	result, err := h.runs.Wait(c.ctx, c.actor, c.id, c.param("run"), timeout)
	return c.send(show.Run(result), err)
}
