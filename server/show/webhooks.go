package show

import (
	"emberbox/core"
	"emberbox/server/api"
)

// Webhook renders a webhook, without its signing secret.
func Webhook(w core.Webhook) api.Webhook {
	shown := api.Webhook{
		ID: w.ID, Name: w.Name, Origin: w.Origin, Format: w.Format, Events: w.Events, Disabled: w.Disabled,
		CreatedAt: api.Time{Time: w.CreatedAt},
	}
	if w.Latest != nil {
		shown.Latest = new(Delivery(*w.Latest))
	}
	return shown
}

// Delivery renders a delivery with its event.
func Delivery(d core.Delivery) api.Delivery {
	return api.Delivery{
		ID: d.ID, WebhookID: d.WebhookID, Type: d.Event.Action.Type(), Event: Event(d.Event), Status: d.Status,
		Attempts: d.Attempts, LastAttemptAt: api.Time{Time: d.LastAttemptAt}, NextAttemptAt: api.Time{Time: d.NextAttemptAt},
		ResponseStatus: d.ResponseStatus, Error: d.Error,
	}
}
