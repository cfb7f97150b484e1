package server

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/sandbox/create"
	"emberbox/sandbox/policy"
	"emberbox/sandbox/repo"
	"emberbox/sandbox/tokens"
	"emberbox/sandbox/usage"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
)

// sandboxDetails renders a sandbox with what lists leave out: its secrets and its access token.
type sandboxDetails struct {
	policies *policy.Service
	tokens   *tokens.Signer
}

func (d sandboxDetails) render(ctx context.Context, actor core.Actor, sb core.Sandbox) (api.Sandbox, error) {
	bindings, err := d.policies.Bindings(ctx, sb)
	shown := show.Sandbox(sb)
	shown.Secrets = show.All(bindings, show.Binding)
	shown.AccessToken = d.tokens.AccessToken(actor, sb.ID)
	return shown, err
}

// send answers with a sandbox, unless there is an error.
func (d sandboxDetails) send(c call, sb core.Sandbox, err error) error {
	if err != nil {
		return err
	}
	return c.send(d.render(c.ctx, c.actor, sb))
}

// sandboxHandlers serve sandboxes and their lifecycle.
type sandboxHandlers struct {
	sandboxes *sandbox.Service
	creator   *create.Service
	policies  *policy.Service
	usage     *usage.Service
	repos     *repo.Service
	details   sandboxDetails
}

func (h sandboxHandlers) create(c call) error {
	var spec core.SandboxSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	sb, created, err := h.creator.Create(c.ctx, c.actor, spec, c.prefersAsync())
	switch {
	case err != nil:
		return err
	case sb.Status == core.Starting:
		c.Status(http.StatusAccepted)
		c.Set(fiber.HeaderRetryAfter, "1")
	case created:
		c.Status(http.StatusCreated)
	}
	c.Location("/sandboxes/" + sb.ID)
	return h.details.send(c, sb, nil)
}

func (h sandboxHandlers) list(c call) error {
	filter, err := sandboxFilter(c)
	if err != nil {
		return err
	}
	sandboxes, total, err := h.sandboxes.List(c.ctx, c.actor, filter)
	if err != nil {
		return err
	}
	return sendList(c, sandboxes, total, show.Sandbox)
}

func sandboxFilter(c call) (core.SandboxFilter, error) {
	query, err := url.ParseQuery(string(c.Request().URI().QueryString()))
	if err != nil {
		return core.SandboxFilter{}, core.Errorf(core.BadRequest, "the query string is malformed: %v", err)
	}
	page, pageErr := c.query.Page()
	sort, sortErr := edge.OneOf("sort", query.Get("sort"), core.SandboxSorts...)
	order, orderErr := edge.OneOf("order", query.Get("order"), "desc", "asc")
	statuses, statusErr := edge.AnyOf("status", query["status"], core.Statuses...)
	filter := core.SandboxFilter{
		Page:      page,
		Query:     strings.TrimSpace(query.Get("q")),
		Sort:      sort,
		Ascending: order == "asc",
		Statuses:  statuses,
		Metadata:  map[string]string{},
	}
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

func (h sandboxHandlers) get(c call) error {
	sb, err := h.sandboxes.Get(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	sb, err = h.sandboxes.WithReclaimable(c.ctx, sb)
	return h.details.send(c, sb, err)
}

func (h sandboxHandlers) update(c call) error {
	var update core.SandboxUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	if reflect.ValueOf(update).IsZero() {
		return core.Errorf(core.BadRequest, "nothing to change; give name, metadata, network, preview_access or a timer")
	}
	return c.done(h.policies.Update(c.ctx, c.actor, c.id, update))
}

func (h sandboxHandlers) resume(c call) error { return h.wake(c, h.sandboxes.Resume) }

func (h sandboxHandlers) activate(c call) error { return h.wake(c, h.sandboxes.Activate) }

func (h sandboxHandlers) wake(c call, act func(context.Context, core.Actor, string) (core.Sandbox, error)) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	sb, err := act(c.ctx, c.actor, c.id)
	return h.details.send(c, sb, err)
}

func (h sandboxHandlers) restart(c call) error {
	var size core.SizeRequest
	if err := c.decode(&size); err != nil {
		return err
	}
	sb, err := h.sandboxes.Restart(c.ctx, c.actor, c.id, size)
	return h.details.send(c, sb, err)
}

func (h sandboxHandlers) adoptRepo(c call) error {
	var body api.AdoptRepo
	if err := c.decode(&body); err != nil {
		return err
	}
	sb, err := h.repos.Adopt(c.ctx, c.actor, c.id, body.Path)
	return h.details.send(c, sb, err)
}

func (h sandboxHandlers) fork(c call) error { return h.sendForks(c, h.creator.Fork) }

func (h sandboxHandlers) forkSnapshot(c call) error { return h.sendForks(c, h.creator.ForkSnapshot) }

// forker makes forks of the sandbox or the snapshot that has an id.
type forker func(ctx context.Context, actor core.Actor, id string, spec core.ForkSpec) ([]core.Sandbox, error)

func (h sandboxHandlers) sendForks(c call, fork forker) error {
	var spec core.ForkSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	forks, err := fork(c.ctx, c.actor, c.id, spec)
	if err != nil {
		return err
	}
	shown := make([]api.Sandbox, len(forks))
	for i, sb := range forks {
		if shown[i], err = h.details.render(c.ctx, c.actor, sb); err != nil {
			return err
		}
	}
	return c.created(shown, nil)
}

func (h sandboxHandlers) currentUsage(c call) error { return c.send(h.usage.Now(c.ctx, c.actor, c.id)) }

func (h sandboxHandlers) console(c call) error {
	text, err := h.sandboxes.Console(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	return c.SendString(text)
}
