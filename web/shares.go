package web

import (
	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/web/view"
)

// settings is a sandbox's own, and below them the restricted keys that have it.
func (d *dashboard) settings(r *request, sb core.Sandbox) (templ.Component, error) {
	shares, err := d.Accounts.Shares(r.ctx, r.Actor, sb.ID)
	if err != nil {
		return nil, err
	}
	keys, err := d.Accounts.RestrictedKeys(r.ctx, r.Actor)
	return templ.Join(view.Settings(r.Page, sb), view.Shares(r.Page, sb, shares, keys)), err
}

func (d *dashboard) share(r *request) error {
	share, err := d.Accounts.Share(r.ctx, r.Actor, r.id, r.text("key"))
	return r.done(err, "Shared with %s.", share.Key.Name)
}

func (d *dashboard) unshare(r *request) error {
	return r.done(d.Accounts.Unshare(r.ctx, r.Actor, r.id, r.text("key")), "No longer shared.")
}
