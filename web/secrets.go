package web

import (
	"cmp"
	"io"
	"strings"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/secrets"
	"emberbox/web/view"
)

func (d *dashboard) secretsPage(r *request) error {
	if r.flag("revoked") {
		list, total, err := d.Service.RevokedSecrets(r.ctx, r.Actor, r.page())
		return r.render(view.RevokedSecrets(r.Page, list, total), err)
	}
	list, total, err := d.Service.Secrets(r.ctx, r.Actor, r.page())
	return r.render(view.Secrets(r.Page, list, total), err)
}

func (d *dashboard) secretPage(r *request) error {
	users, usersErr := d.Service.SecretUsers(r.ctx, r.Actor, r.id)
	secret, secretErr := d.Service.AuditedSecret(r.ctx, r.Actor, r.id)
	audit, err := logPage(r, core.NetworkFilter{}, func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
		return d.Service.SecretAudit(r.ctx, r.Actor, r.id, filter)
	})
	return r.render(view.Secret(r.Page, secret, users, audit), cmp.Or(usersErr, secretErr, err))
}

func (r *request) secretValue() core.SecretValue {
	return core.SecretValue{Value: r.text("value"), AccessKeyID: r.text("access_key_id")}
}

func (d *dashboard) createSecret(r *request) error {
	spec := core.SecretSpec{Name: r.text("name"), Credential: core.Credential{SecretValue: r.secretValue(), Provider: r.text("provider")}}
	// The form's other fields were hidden, and may hold what was typed for another provider.
	if spec.Provider != "aws" {
		spec.AccessKeyID = ""
	}
	if spec.Provider == "" {
		spec.Hosts, spec.Auth = r.words("hosts"), &core.Auth{AuthRule: core.AuthRule{Type: secrets.Bearer}}
		if header := r.text("header"); header != "" {
			spec.Auth.AuthRule = secrets.InHeader(header)
		}
	}
	spec.Name = cmp.Or(spec.Name, secrets.UsualVariable(spec.Provider))
	secret, err := d.Service.CreateSecret(r.ctx, r.Actor, spec)
	return r.done(err, "Added %s.", secret.Name)
}

func (d *dashboard) importSecrets(r *request) error {
	var text io.Reader = strings.NewReader(r.exact("text"))
	if header, err := r.c.FormFile("file"); err == nil && header.Size > 0 {
		file, err := header.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		text = file
	}
	result, err := d.Service.ImportSecrets(r.ctx, r.Actor, text, r.flag("replace"))
	return r.render(view.Imported(result), err)
}

func (d *dashboard) rotateSecret(r *request) error {
	secret, err := d.Service.RotateSecret(r.ctx, r.Actor, r.id, r.secretValue())
	return r.done(err, "Rotated %s. Every request from now on gets the new value.", secret.Name)
}

func (d *dashboard) chooseSecret(r *request) error {
	secret, err := d.Service.UpdateSecret(r.ctx, r.Actor, r.id, core.SecretUpdate{Default: new(r.flag("default"))})
	if !secret.Default {
		return r.done(err, "%s is no longer the default.", secret.Name)
	}
	return r.done(err, "The agents of new sandboxes get %s.", secret.Name)
}

func (d *dashboard) revokeSecret(r *request) error {
	return r.done(d.Service.RevokeSecret(r.ctx, r.Actor, r.id), "Secret revoked. Its audit trail is kept.")
}

func (d *dashboard) bindings(r *request, sb core.Sandbox) (templ.Component, error) {
	bindings, err := d.Service.Bindings(r.ctx, sb)
	var vault []core.Secret
	if err == nil && r.Can(core.Member) {
		vault, _, err = d.Service.Secrets(r.ctx, r.Actor, core.Page{})
	}
	return view.Bindings(r.Page, sb, bindings, vault), err
}

func (d *dashboard) bind(r *request) error {
	secret, err := d.Service.Secret(r.ctx, r.Actor, r.text("secret"))
	if err != nil {
		return err
	}
	binding, err := d.Service.Bind(r.ctx, r.Actor, r.id, cmp.Or(r.text("variable"), view.DefaultVariable(secret)), secret.Name)
	return r.done(err, "Bound. Processes that start from now on have $%s.", binding.EnvKey)
}

func (d *dashboard) unbind(r *request) error {
	return r.done(d.Service.Unbind(r.ctx, r.Actor, r.id, r.text("variable")), "Unbound.")
}
