package server

import (
	"cmp"
	"context"
	"net/url"
	"reflect"
	"strings"

	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// ShowSandbox renders a sandbox as lists have it, with no access token.
func ShowSandbox(sb core.Sandbox) api.Sandbox {
	if sb.Metadata == nil {
		sb.Metadata = map[string]string{}
	}
	var network *core.Network
	if len(sb.Network.AllowOut)+len(sb.Network.DenyOut) > 0 {
		network = new(showNetwork(sb.Network))
	}
	var agent *api.Agent
	if sb.Agent.Spec.Name != "" {
		agent = &api.Agent{AgentSpec: api.AgentSpec(sb.Agent.Spec), AllowOut: append([]string{}, sandbox.AgentRules(sb)...)}
	}
	return api.Sandbox{
		ID: sb.ID, Name: sb.Name, Status: sb.Status, Size: sb.Size, Timers: sb.Timers, AutoDeleteAt: api.Time{Time: sb.AutoDeleteAt()}, Metadata: sb.Metadata,
		PreviewAccess: sb.PreviewAccess, CreatedAt: api.Time{Time: sb.CreatedAt}, Key: sb.Key, ParentID: sb.ParentID, SourceSnapshotID: sb.SourceSnapshotID,
		Network: network, DiskBoots: sb.DiskBoots, Progress: sb.Progress, LastError: sb.LastError,
		TemplateID: sb.Origin.TemplateID, Template: cmp.Or(sb.Origin.Template, core.BaseTemplate), Image: sb.Origin.Image, Agent: agent,
		Node: sb.NodeName, Stored: sb.Stored, StoredAt: api.Time{Time: sb.StoredAt},
		User: cmp.Or(sb.Origin.User, "root"), WorkingDir: cmp.Or(sb.Origin.Dir, core.Workspace),
	}
}

// showWhole is a sandbox with what lists leave out.
func (s *server) showWhole(c call, sb core.Sandbox) (api.Sandbox, error) {
	bindings, err := s.service.Bindings(c.ctx, sb)
	shown := ShowSandbox(sb)
	shown.AccessToken, shown.Secrets = s.service.AccessToken(c.actor, sb.ID), ShowAll(bindings, ShowBinding)
	return shown, err
}

// sendSandbox answers with a sandbox, unless there is an error.
func (s *server) sendSandbox(c call, sb core.Sandbox, err error) error {
	if err != nil {
		return err
	}
	return c.send(s.showWhole(c, sb))
}

func (s *server) createSandbox(c call) error {
	var spec core.SandboxSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	sb, created, err := s.service.Create(c.ctx, c.actor, spec, c.prefersAsync())
	switch {
	case err != nil:
		return err
	case sb.Status == core.Starting:
		c.Status(fiber.StatusAccepted).Set(fiber.HeaderRetryAfter, "1")
	case created:
		c.Status(fiber.StatusCreated)
	}
	c.Location("/sandboxes/" + sb.ID)
	return s.sendSandbox(c, sb, nil)
}

func (s *server) listSandboxes(c call) error {
	filter, err := sandboxFilter(c)
	if err != nil {
		return err
	}
	sandboxes, total, err := s.service.Sandboxes(c.ctx, c.actor, filter)
	if err != nil {
		return err
	}
	return sendList(c, sandboxes, total, ShowSandbox)
}

func sandboxFilter(c call) (core.SandboxFilter, error) {
	query, err := url.ParseQuery(string(c.Request().URI().QueryString()))
	if err != nil {
		return core.SandboxFilter{}, core.Errorf(core.BadRequest, "the query string is malformed: %v", err)
	}
	page, pageErr := c.page()
	sort, sortErr := OneOf("sort", query.Get("sort"), core.SandboxSorts...)
	order, orderErr := OneOf("order", query.Get("order"), "desc", "asc")
	filter := core.SandboxFilter{Page: page, Query: strings.TrimSpace(query.Get("q")), Sort: sort, Ascending: order == "asc", Metadata: map[string]string{}}
	statuses, statusErr := anyOf("status", query["status"], core.Statuses...)
	filter.Statuses = statuses
	for name, values := range query {
		if key, ok := strings.CutPrefix(name, "metadata."); ok {
			if len(values) > 1 {
				return filter, core.Errorf(core.BadRequest, "%s is given twice, and a key has one value", name)
			}
			filter.Metadata[key] = values[0]
		}
	}
	return filter, cmp.Or(pageErr, sortErr, orderErr, statusErr, core.CheckMetadata(filter.Metadata))
}

func (s *server) getSandbox(c call) error {
	sb, err := s.service.Watch(c.ctx, c.actor, c.id)
	return s.sendSandbox(c, sb, err)
}

func (s *server) updateSandbox(c call) error {
	var update core.SandboxUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	if reflect.ValueOf(update).IsZero() {
		return core.Errorf(core.BadRequest, "nothing to change; give name, metadata, network, preview_access or a timer")
	}
	return c.done(s.service.Update(c.ctx, c.actor, c.id, update))
}

func (s *server) wake(act func(context.Context, core.Actor, string) (core.Sandbox, error)) handler {
	return func(c call) error {
		if err := c.decode(&struct{}{}); err != nil {
			return err
		}
		sb, err := act(c.ctx, c.actor, c.id)
		return s.sendSandbox(c, sb, err)
	}
}

func (s *server) restart(c call) error {
	var size core.SizeRequest
	if err := c.decode(&size); err != nil {
		return err
	}
	sb, err := s.service.Restart(c.ctx, c.actor, c.id, size)
	return s.sendSandbox(c, sb, err)
}

func (s *server) rollback(c call) error {
	var body api.Rollback
	if err := c.decode(&body); err != nil {
		return err
	}
	sb, err := s.service.Rollback(c.ctx, c.actor, c.id, body.SnapshotID)
	return s.sendSandbox(c, sb, err)
}

func (s *server) drain(c call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	paused, err := s.service.Drain(c.ctx, c.actor)
	return c.send(api.Drained{Paused: paused}, err)
}

func (s *server) undrain(c call) error { return c.done(s.service.Undrain(c.ctx, c.actor)) }

func (s *server) fork(act func(context.Context, core.Actor, string, core.ForkSpec) ([]*core.Sandbox, error)) handler {
	return func(c call) error {
		var body core.ForkSpec
		if err := c.decode(&body); err != nil {
			return err
		}
		forks, err := act(c.ctx, c.actor, c.id, body)
		if err != nil {
			return err
		}
		shown := make([]api.Sandbox, len(forks))
		for i, fork := range forks {
			if shown[i], err = s.showWhole(c, *fork); err != nil {
				return err
			}
		}
		return c.Status(fiber.StatusCreated).JSON(shown)
	}
}

func (s *server) listFiles(c call) error {
	// A bad path must not cost a resume.
	path, err := core.CleanPath(c.Query("path", "/"))
	if err != nil {
		return err
	}
	session, err := s.service.Enter(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	defer session.Close()
	listing, err := session.List(c.ctx, path)
	return c.send(showListing(listing), err)
}
