package web

import (
	"emberbox/core"
	"emberbox/web/view/teamview"
	"emberbox/webhook"
)

// webhookPages serve a team's webhooks and their deliveries.
type webhookPages struct {
	webhooks *webhook.Service
}

func (p webhookPages) list(r *request) error {
	hooks, err := p.webhooks.List(r.ctx, r.Actor)
	return r.render(teamview.Webhooks(r.Page, hooks), err)
}

func (p webhookPages) show(r *request) error {
	hook, err := p.webhooks.Get(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	deliveries, total, err := p.webhooks.Deliveries(r.ctx, r.Actor, r.id, core.DeliveryStatus(r.text("status")), r.page())
	return r.render(teamview.Webhook(r.Page, hook, deliveries, total), err)
}

func (p webhookPages) create(r *request) error {
	if err := r.Actor.Require(core.Admin); err != nil {
		return err
	}
	spec := core.WebhookSpec{
		Name:   r.text("name"),
		URL:    r.text("url"),
		Format: core.WebhookFormat(r.text("format")),
		Events: append(r.all("event"), r.words("more_events")...),
	}
	// In the API no events mean the usual ones, but here somebody has unticked those.
	if len(spec.Events) == 0 {
		return core.Errorf(core.BadRequest, "choose at least one event")
	}
	hook, secret, err := p.webhooks.Create(r.ctx, r.Actor, spec)
	if hook.Format == core.SlackFormat {
		return r.done(err, "Added %s. Send it a test to see how it looks.", hook.Name)
	}
	return r.render(teamview.NewWebhook(secret), err)
}

func (p webhookPages) test(r *request) error {
	return r.attempted(p.webhooks.Test(r.ctx, r.Actor, r.id))
}

func (p webhookPages) resend(r *request) error {
	return r.attempted(p.webhooks.Resend(r.ctx, r.Actor, r.id, r.text("delivery")))
}

// attempted answers with how an attempt at a delivery went.
func (r *request) attempted(delivery core.Delivery, err error) error {
	if err == nil && delivery.Error != "" {
		return r.render(teamview.NotDelivered(delivery), nil)
	}
	return r.done(err, "Delivered. The receiver answered %d.", delivery.ResponseStatus)
}

func (p webhookPages) remove(r *request) error {
	return r.doneOrGone("team/webhooks", p.webhooks.Delete(r.ctx, r.Actor, r.id), "Webhook removed.")
}
