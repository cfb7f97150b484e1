package server

import (
	"cmp"

	"emberbox/core"
	"emberbox/server/edge"
	"emberbox/server/show"
	"emberbox/webhook"
)

// webhookHandlers serve a team's webhooks and their deliveries.
type webhookHandlers struct {
	webhooks *webhook.Service
}

func (h webhookHandlers) create(c call) error {
	var spec core.WebhookSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	hook, secret, err := h.webhooks.Create(c.ctx, c.actor, spec)
	shown := show.Webhook(hook)
	shown.Secret = secret
	return c.created(shown, err)
}

func (h webhookHandlers) list(c call) error {
	hooks, err := h.webhooks.List(c.ctx, c.actor)
	return c.send(show.All(hooks, show.Webhook), err)
}

func (h webhookHandlers) get(c call) error {
	hook, err := h.webhooks.Get(c.ctx, c.actor, c.param("webhook"))
	return c.send(show.Webhook(hook), err)
}

func (h webhookHandlers) delete(c call) error {
	return c.done(h.webhooks.Delete(c.ctx, c.actor, c.param("webhook")))
}

func (h webhookHandlers) test(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	delivery, err := h.webhooks.Test(c.ctx, c.actor, c.param("webhook"))
	return c.send(show.Delivery(delivery), err)
}

func (h webhookHandlers) deliveries(c call) error {
	page, pageErr := c.query.Page()
	status, statusErr := edge.OneOf("status", c.query("status"), "", core.DeliveryPending, core.Delivered, core.DeliveryFailed)
	if err := cmp.Or(pageErr, statusErr); err != nil {
		return err
	}
	page.Limit = cmp.Or(page.Limit, core.MaxPageSize)
	list, total, err := h.webhooks.Deliveries(c.ctx, c.actor, c.param("webhook"), status, page)
	if err != nil {
		return err
	}
	return sendList(c, list, total, show.Delivery)
}

func (h webhookHandlers) resend(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	delivery, err := h.webhooks.Resend(c.ctx, c.actor, c.param("webhook"), c.param("delivery"))
	return c.send(show.Delivery(delivery), err)
}
