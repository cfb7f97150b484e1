package api

import "emberbox/core"

// Webhook is a URL to which some of a team's events are sent.
type Webhook struct {
	ID        string             `json:"id"`
	Name      string             `json:"name"`
	Origin    string             `json:"origin"`
	Format    core.WebhookFormat `json:"format"`
	Events    []string           `json:"events"`
	Disabled  bool               `json:"disabled"`
	CreatedAt Time               `json:"created_at"`
	Latest    *Delivery          `json:"latest_delivery,omitempty"`
	// Secret is only in the answer that adds the webhook.
	Secret string `json:"secret,omitempty"`
}

// Delivery is one event on its way to one webhook.
type Delivery struct {
	ID             string              `json:"id"`
	WebhookID      string              `json:"webhook_id"`
	Type           string              `json:"type"`
	Event          Event               `json:"event"`
	Status         core.DeliveryStatus `json:"status"`
	Attempts       int                 `json:"attempts"`
	LastAttemptAt  Time                `json:"last_attempt_at,omitzero"`
	NextAttemptAt  Time                `json:"next_attempt_at,omitzero"`
	ResponseStatus int                 `json:"response_status,omitempty"`
	Error          string              `json:"error,omitempty"`
}
