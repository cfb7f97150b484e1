package show

import (
	"cmp"

	"emberbox/core"
	"emberbox/secrets"
	"emberbox/server/api"
)

// Network renders rules with both of their lists as arrays, even if they are empty.
func Network(network core.Network) core.Network {
	return core.Network{
		AllowOut: append([]string{}, network.AllowOut...),
		DenyOut:  append([]string{}, network.DenyOut...),
	}
}

// NetworkEvent renders a row of the network log.
func NetworkEvent(e core.NetworkEvent) api.NetworkEvent {
	return api.NetworkEvent{NetworkEvent: e, At: api.Time{Time: e.Time()}}
}

func auth(config core.Auth) api.Auth {
	kind := cmp.Or(config.Type, secrets.PerHost)
	config.Type = ""
	return api.Auth{Type: kind, Config: config}
}

// Secret renders a secret, without its value.
func Secret(secret core.Secret) api.Secret {
	shown := api.Secret{
		ID:         secret.ID,
		Name:       secret.Name,
		Auth:       auth(secret.Auth),
		Provider:   secret.Provider,
		Hosts:      secret.Hosts,
		Endpoint:   secret.Endpoint,
		Default:    secret.Default,
		CreatedAt:  api.Time{Time: secret.CreatedAt},
		UpdatedAt:  api.Time{Time: secret.UpdatedAt},
		LastUsedAt: api.Time{Time: secret.LastUsedAt},
	}
	if secret.Revoked {
		shown.Default = false
		shown.RevokedAt = shown.UpdatedAt
	}
	return shown
}

// Binding renders a secret that a sandbox has.
func Binding(b core.Binding) api.Binding {
	return api.Binding{
		Bind:     api.Bind{EnvKey: b.EnvKey, SecretName: b.Secret.Name},
		SecretID: b.Secret.ID,
		Revoked:  b.Secret.Revoked,
		Inline:   b.Secret.Inline,
	}
}

// Provider renders a service whose hosts and headers are known.
func Provider(p secrets.Provider) api.Provider {
	return api.Provider{
		Name:       p.Name,
		Display:    p.Display,
		Auth:       auth(p.Auth),
		Hosts:      p.Hosts,
		TokenShape: p.TokenShape(),
		Variables:  p.Variables,
	}
}
