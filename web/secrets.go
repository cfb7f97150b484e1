package web

import (
	"cmp"
	"io"
	"strings"

	"emberbox/core"
	"emberbox/secrets"
	"emberbox/secrets/keyring"
	"emberbox/web/view/teamview"
)

// secretPages serve the secrets of a team's vault.
type secretPages struct {
	keyring *keyring.Service
}

func (p secretPages) list(r *request) error {
	if r.flag("revoked") {
		list, total, err := p.keyring.Revoked(r.ctx, r.Actor, r.page())
		return r.render(teamview.RevokedSecrets(r.Page, list, total), err)
	}
	list, total, err := p.keyring.List(r.ctx, r.Actor, r.page())
	return r.render(teamview.Secrets(r.Page, list, total), err)
}

func (p secretPages) show(r *request) error {
	users, err := p.keyring.Users(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	secret, err := p.keyring.Audited(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	audit, err := logPage(r, core.NetworkFilter{}, func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
		return p.keyring.Audit(r.ctx, r.Actor, r.id, filter)
	})
	return r.render(teamview.Secret(r.Page, secret, users, audit), err)
}

func (r *request) secretValue() core.SecretValue {
	return core.SecretValue{Value: r.text("value"), AccessKeyID: r.text("access_key_id")}
}

// keyHeader returns the header that the form names for the key, or nil.
func (r *request) keyHeader() *core.Auth {
	if header := r.text("header"); header != "" {
		return &core.Auth{AuthRule: secrets.InHeader(header)}
	}
	return nil
}

// endpointSpec reads the form for a model endpoint. It leaves out the fields that were hidden for the chosen type.
func (r *request) endpointSpec() core.SecretSpec {
	endpoint := core.Endpoint{Type: core.EndpointType(r.text("type")), URL: r.text("url"), Model: r.text("model")}
	spec := core.SecretSpec{Name: r.text("name"), Default: r.flag("default")}
	spec.SecretValue = r.secretValue()
	spec.Endpoint = &endpoint
	if endpoint.Type == core.BedrockEndpoint {
		endpoint.Region = r.text("region")
		return spec
	}
	endpoint.NoKey = r.flag("no_key")
	spec.AccessKeyID = ""
	spec.Auth = r.keyHeader()
	return spec
}

func (p secretPages) create(r *request) error {
	if r.flag("endpoint") {
		secret, err := p.keyring.Create(r.ctx, r.Actor, r.endpointSpec())
		return r.done(err, "Added %s.", secret.Name)
	}
	credential := core.Credential{SecretValue: r.secretValue(), Provider: r.text("provider")}
	spec := core.SecretSpec{Name: r.text("name"), Credential: credential}
	// The form's other fields were hidden, and may hold what was typed for another provider.
	if spec.Provider != "aws" {
		spec.AccessKeyID = ""
	}
	if spec.Provider == "" {
		spec.Hosts = r.words("hosts")
		spec.Auth = cmp.Or(r.keyHeader(), &core.Auth{AuthRule: core.AuthRule{Type: secrets.Bearer}})
	}
	spec.Name = cmp.Or(spec.Name, secrets.UsualVariable(spec.Provider))
	secret, err := p.keyring.Create(r.ctx, r.Actor, spec)
	return r.done(err, "Added %s.", secret.Name)
}

func (p secretPages) importFile(r *request) error {
	var text io.Reader = strings.NewReader(r.exact("text"))
	if header, err := r.c.FormFile("file"); err == nil && header.Size > 0 {
		file, err := header.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		text = file
	}
	result, err := p.keyring.Import(r.ctx, r.Actor, text, r.flag("replace"))
	return r.render(teamview.Imported(result), err)
}

func (p secretPages) rotate(r *request) error {
	secret, err := p.keyring.Rotate(r.ctx, r.Actor, r.id, r.secretValue())
	return r.done(err, "Rotated %s. Every request from now on gets the new value.", secret.Name)
}

func (p secretPages) setHeader(r *request) error {
	auth := core.Auth{AuthRule: secrets.InHeader(r.text("header"))}
	secret, err := p.keyring.Update(r.ctx, r.Actor, r.id, core.SecretUpdate{Auth: &auth})
	return r.done(err, "From now on %s is sent in %s.", secret.Name, secrets.DescribeAuth(secret.Auth))
}

func (p secretPages) setDefault(r *request) error {
	secret, err := p.keyring.Update(r.ctx, r.Actor, r.id, core.SecretUpdate{Default: new(r.flag("default"))})
	if !secret.Default {
		return r.done(err, "%s is no longer the default.", secret.Name)
	}
	return r.done(err, "The agents of new sandboxes get %s.", secret.Name)
}

func (p secretPages) revoke(r *request) error {
	return r.done(p.keyring.Revoke(r.ctx, r.Actor, r.id), "Secret revoked. Its audit trail is kept.")
}
