package server

import (
	"cmp"
	"net/http"

	"emberbox/core"
	"emberbox/secrets"
	"emberbox/server/api"
)

func showAuth(auth core.Auth) api.Auth {
	kind := cmp.Or(auth.Type, secrets.PerHost)
	auth.Type = ""
	return api.Auth{Type: kind, Config: auth}
}

// ShowSecret renders a secret, which never has its value.
func ShowSecret(secret core.Secret) api.Secret {
	shown := api.Secret{
		ID: secret.ID, Name: secret.Name, Auth: showAuth(secret.Auth), Provider: secret.Provider, Hosts: secret.Hosts, Default: secret.Default,
		CreatedAt: api.Time{Time: secret.CreatedAt}, UpdatedAt: api.Time{Time: secret.UpdatedAt}, LastUsedAt: api.Time{Time: secret.LastUsedAt},
	}
	if secret.Revoked {
		shown.Default = false
		shown.RevokedAt = shown.UpdatedAt
	}
	return shown
}

// ShowBinding renders a secret that a sandbox has.
func ShowBinding(b core.Binding) api.Binding {
	return api.Binding{Bind: api.Bind{EnvKey: b.EnvKey, SecretName: b.Secret.Name}, SecretID: b.Secret.ID, Revoked: b.Secret.Revoked, Inline: b.Secret.Inline}
}

func listProviders(c call) error {
	return c.JSON(ShowAll(secrets.Providers, func(p secrets.Provider) api.Provider {
		return api.Provider{Name: p.Name, Display: p.Display, Auth: showAuth(p.Auth), Hosts: p.Hosts, TokenShape: p.TokenShape(), Variables: p.Variables}
	}))
}

func (s *server) createSecret(c call) error {
	var spec core.SecretSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	secret, err := s.service.CreateSecret(c.ctx, c.actor, spec)
	c.Status(http.StatusCreated)
	return c.send(ShowSecret(secret), err)
}

func (s *server) listSecrets(c call) error {
	page, pageErr := c.page()
	revoked, revokedErr := queryFlag(c.Query("revoked"), "revoked")
	if err := cmp.Or(pageErr, revokedErr); err != nil {
		return err
	}
	read := s.service.Secrets
	if revoked {
		read = s.service.RevokedSecrets
	}
	list, total, err := read(c.ctx, c.actor, page)
	if err != nil {
		return err
	}
	return sendList(c, list, total, ShowSecret)
}

func (s *server) getSecret(c call) error {
	secret, err := s.service.Secret(c.ctx, c.actor, c.param("name"))
	return c.send(ShowSecret(secret), err)
}

func (s *server) updateSecret(c call) error {
	var update core.SecretUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	secret, err := s.service.UpdateSecret(c.ctx, c.actor, c.param("name"), update)
	return c.send(ShowSecret(secret), err)
}

func (s *server) revokeSecret(c call) error {
	return c.done(s.service.RevokeSecret(c.ctx, c.actor, c.param("name")))
}

func (s *server) secretUsers(c call) error {
	return c.send(s.service.SecretUsers(c.ctx, c.actor, c.param("name")))
}

var statusClasses = map[string][2]int{"2xx": {200, 299}, "3xx": {300, 399}, "4xx": {400, 499}, "5xx": {500, 599}, "errors": {400, 999}}

func (s *server) secretAudit(c call) error {
	filter, windowErr := c.logWindow()
	class, classErr := OneOf("status", c.Query("status"), "any", "2xx", "3xx", "4xx", "5xx", "errors")
	if err := cmp.Or(windowErr, classErr); err != nil {
		return err
	}
	filter.MinStatus, filter.MaxStatus = statusClasses[class][0], statusClasses[class][1]
	events, err := s.service.SecretAudit(c.ctx, c.actor, c.param("name"), filter)
	return c.send(ShowAll(events, ShowNetworkEvent), err)
}

func (s *server) bind(c call) error {
	var body api.Bind
	if err := c.decode(&body); err != nil {
		return err
	}
	binding, err := s.service.Bind(c.ctx, c.actor, c.id, body.EnvKey, body.SecretName)
	c.Status(http.StatusCreated)
	return c.send(ShowBinding(binding), err)
}

func (s *server) unbind(c call) error {
	return c.done(s.service.Unbind(c.ctx, c.actor, c.id, c.param("variable")))
}
