package server

import (
	"cmp"
	"net/http"
	"strings"

	"emberbox/core"
	"emberbox/server/api"
)

func showEvent(e core.Event) api.Event {
	return api.Event{
		ID: e.ID, Category: e.Action.Category(), Action: e.Action, Cause: e.Cause, Status: map[bool]string{true: "success", false: "error"}[e.Error == ""],
		SandboxID: orNull(e.SandboxID), SandboxName: orNull(e.SandboxName), SecretID: orNull(e.Details["secret_id"]), SecretName: orNull(e.Details["secret_name"]),
		TemplateID: orNull(e.Details["template_id"]), ActorID: orNull(e.ActorID), ActorName: orNull(e.ActorName), Metadata: e.Details, Error: orNull(e.Error), CreatedAt: api.Time{Time: e.CreatedAt},
	}
}

func (s *server) listEvents(c call) error {
	page, pageErr := c.page()
	category, categoryErr := OneOf("category", c.Query("category"), append([]string{""}, core.Categories...)...)
	status, statusErr := OneOf("status", c.Query("status"), "any", "success", "error")
	start, startErr := c.queryTime("start")
	end, endErr := c.queryTime("end")
	if err := cmp.Or(pageErr, categoryErr, statusErr, startErr, endErr); err != nil {
		return err
	}
	page.Limit = cmp.Or(page.Limit, core.MaxPageSize)
	filter := core.EventFilter{Page: page, SandboxID: c.id, Category: category, ActorID: core.CleanID(c.Query("actor_id")), Query: strings.TrimSpace(c.Query("q")), Start: start, End: end}
	if status != "any" {
		filter.Failed = new(status == "error")
	}
	events, total, err := s.service.Events(c.ctx, c.actor, filter)
	if err != nil {
		return err
	}
	return sendList(c, events, total, showEvent)
}

func (s *server) followEvents(w http.ResponseWriter, r *http.Request, actor core.Actor, _ string) error {
	after, given, err := position(r, "after")
	if err == nil && !given {
		after, err = s.service.LastEventID(r.Context())
	}
	if err != nil {
		return err
	}
	events, stop := startEvents(w, r)
	defer stop()
	// However it ends, the client reconnects with the last id.
	_ = s.service.FollowEvents(r.Context(), actor, after, func(e core.Event) error { return events.sendWithID(e.ID, showEvent(e)) })
	return nil
}

func (s *server) usage(c call) error { return c.send(s.service.Usage(c.ctx, c.actor, c.id)) }

func (s *server) console(c call) error {
	text, err := s.service.Console(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	return c.SendString(text)
}
