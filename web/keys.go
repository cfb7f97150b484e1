package web

import (
	"emberbox/core"
	"emberbox/web/view"
)

func (d *dashboard) keysPage(r *request) (err error) {
	page := view.KeyList{Dependents: map[string]core.Dependents{}}
	if page.Keys, err = d.Accounts.Keys(r.ctx, r.Actor); err != nil {
		return err
	}
	for _, key := range page.Keys {
		// A key may have been revoked since it was listed.
		if _, page.Dependents[key.ID], err = d.Accounts.Key(r.ctx, r.Actor, key.ID); err != nil && !core.IsNotFound(err) {
			return err
		}
	}
	if page.Members, err = d.Accounts.Members(r.ctx, r.Actor); err != nil {
		return err
	}
	if page.Vault, _, err = d.Service.Secrets(r.ctx, r.Actor, core.Page{}); err != nil {
		return err
	}
	own := core.TemplateFilter{Owners: []core.TemplateOwner{core.TeamTemplate}, Sort: "name", Ascending: true}
	page.Templates, _, err = d.Service.Templates(r.ctx, r.Actor, own)
	return r.render(view.Keys(r.Page, page), err)
}

func (d *dashboard) createKey(r *request) error {
	form := fields{request: r}
	spec := core.KeySpec{Name: r.text("name"), Role: r.role(), ExpiresIn: form.seconds("expiry")}
	if form.err != nil {
		return form.err
	}
	if r.flag("restricted") {
		spec.Ceiling = r.ceiling()
	}
	_, text, err := d.Accounts.CreateKey(r.ctx, r.Actor, spec)
	return r.render(view.NewKey(r.Page, text), err)
}

func (r *request) ceiling() *core.Ceiling {
	ceiling := &core.Ceiling{Templates: r.all("template"), Secrets: r.all("secret"), ModelSecrets: r.flag("model_secrets")}
	switch r.text("egress") {
	case "list":
		ceiling.AllowOut = r.lines("allow")
	case "open":
		ceiling.AllowOut, ceiling.Images = []string{core.PublicNetwork}, r.flag("images")
	}
	return ceiling
}

func (d *dashboard) rotateKey(r *request) error {
	_, text, err := d.Accounts.RotateKey(r.ctx, r.Actor, r.id)
	return r.render(view.NewKey(r.Page, text), err)
}

func (d *dashboard) revokeKey(r *request) error {
	ended, err := d.Accounts.RevokeKey(r.ctx, r.Actor, r.id)
	return r.done(err, "Key revoked.%s", view.AlsoEnds(" With it went ", ended))
}
