package web

import (
	"github.com/a-h/templ"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/sandbox/policy"
	"emberbox/web/view/sandboxview"
)

// settingsPages serve a sandbox's settings, and below them the restricted keys that it is shared with.
type settingsPages struct {
	sandboxes *sandbox.Service
	policies  *policy.Service
	accounts  *accounts.Service
}

func (p settingsPages) show(r *request, sb core.Sandbox) (templ.Component, error) {
	shares, err := p.accounts.Shares(r.ctx, r.Actor, sb.ID)
	if err != nil {
		return nil, err
	}
	keys, err := p.accounts.RestrictedKeys(r.ctx, r.Actor)
	return templ.Join(sandboxview.Settings(r.Page, sb), sandboxview.Shares(r.Page, sb, shares, keys)), err
}

func (p settingsPages) save(r *request) error {
	update, err := r.sandboxUpdate()
	if err != nil {
		return err
	}
	sb, err := p.sandboxes.Get(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	if update.Metadata, err = r.editedLabels(sb.Metadata); err != nil {
		return err
	}
	return r.done(p.policies.Update(r.ctx, r.Actor, r.id, update), "Saved.")
}

func (p settingsPages) share(r *request) error {
	share, err := p.accounts.Share(r.ctx, r.Actor, r.id, r.text("key"))
	return r.done(err, "Shared with %s.", share.Key.Name)
}

func (p settingsPages) unshare(r *request) error {
	return r.done(p.accounts.Unshare(r.ctx, r.Actor, r.id, r.text("key")), "No longer shared.")
}
