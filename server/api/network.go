package api

import "emberbox/core"

// JSONLines is the media type of an exported network log.
const JSONLines = "application/x-ndjson"

// Rules are the rules that a request allows or denies.
type Rules struct {
	Rules []string `json:"rules"`
}

// NetworkEvent is a row of the network log.
type NetworkEvent struct {
	core.NetworkEvent
	At Time `json:"ts"`
}

// NetworkPage is part of a network log, newest first.
type NetworkPage struct {
	Data       []NetworkEvent `json:"data"`
	NextCursor *string        `json:"next_cursor"`
	HasMore    bool           `json:"has_more"`
}

// Auth is how a key is sent, as Superserve's clients read it.
type Auth struct {
	Type   string    `json:"auth_type"`
	Config core.Auth `json:"auth_config"`
}

// Secret is a secret as callers see it.
type Secret struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Auth
	Provider   string         `json:"provider_shortcut,omitempty"`
	Hosts      []string       `json:"hosts"`
	Endpoint   *core.Endpoint `json:"endpoint,omitempty"`
	Default    bool           `json:"default,omitempty"`
	CreatedAt  Time           `json:"created_at"`
	UpdatedAt  Time           `json:"updated_at"`
	LastUsedAt Time           `json:"last_used_at,omitzero"`
	RevokedAt  Time           `json:"revoked_at,omitzero"`
}

// Provider is a service whose hosts and headers are known.
type Provider struct {
	Name    string `json:"name"`
	Display string `json:"display"`
	Auth
	Hosts      []string `json:"hosts"`
	TokenShape string   `json:"token_shape"`
	Variables  []string `json:"variables"`
}

// Bind asks for a secret in a variable.
type Bind struct {
	EnvKey     string `json:"env_key"`
	SecretName string `json:"secret_name"`
}

// Binding is a secret that a sandbox has.
type Binding struct {
	Bind
	SecretID string `json:"secret_id"`
	Revoked  bool   `json:"revoked"`
	Inline   bool   `json:"inline,omitempty"`
}
