package core

import (
	"slices"
	"time"
)

// WebhookFormat is the shape of the bodies that a webhook is sent.
type WebhookFormat string

// The formats.
const (
	StandardFormat WebhookFormat = "standard"
	SlackFormat    WebhookFormat = "slack"
)

// AllEvents stands for every type of event that the whole team may read, including those of later releases.
const AllEvents = "all"

// DidTestWebhook is the action of a test's delivery. No history has it.
const DidTestWebhook Action = "webhook_test"

// DefaultWebhookActions are what a webhook is sent if it names no events: work has ended, or a sandbox needs help.
var DefaultWebhookActions = []Action{DidEndRun, DidEndTry, DidEndBuild, DidCrash, DidGoSilent}

// WebhookSpec asks for a webhook.
type WebhookSpec struct {
	Name   string        `json:"name"`
	URL    string        `json:"url"`
	Events []string      `json:"events,omitempty"`
	Format WebhookFormat `json:"format,omitempty"`
}

// Webhook is a URL to which some of a team's events are sent. The URL and the signing secret are in the vault.
type Webhook struct {
	ID, TeamID, Name string
	// Origin is the URL's scheme, host and port. The rest may be a secret.
	Origin string
	Format WebhookFormat
	// Events has types. Beside AllEvents, it has only those of AccessCategory.
	Events []string
	// Disabled is set from when the receiver says that it is gone, until it takes a delivery again.
	Disabled  bool
	CreatedAt time.Time
	// Latest is the newest delivery, if there is one and the caller has asked for it.
	Latest *Delivery
}

// Wants reports whether the webhook is to be sent an action's events.
func (w Webhook) Wants(action Action) bool {
	amongAll := action.Category() != AccessCategory && slices.Contains(w.Events, AllEvents)
	return !w.Disabled && (amongAll || slices.Contains(w.Events, action.Type()))
}

// DeliveryStatus is how far a delivery has come.
type DeliveryStatus string

// The statuses. Only a pending delivery is sent without being asked for.
const (
	DeliveryPending DeliveryStatus = "pending"
	Delivered       DeliveryStatus = "delivered"
	DeliveryFailed  DeliveryStatus = "failed"
)

// Delivery is one event on its way to one webhook.
type Delivery struct {
	ID, WebhookID string
	Event         Event
	Status        DeliveryStatus
	Attempts      int
	// NextAttemptAt is zero unless the delivery is pending.
	LastAttemptAt, NextAttemptAt time.Time
	// ResponseStatus and Error are of the last attempt. The status is zero if there was no answer.
	ResponseStatus int
	Error          string
}
