package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/sandbox/policy"
	"emberbox/secrets/keyring"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// networkPages serve a sandbox's rules, its network log and the secrets that are bound to it.
type networkPages struct {
	policies *policy.Service
	keyring  *keyring.Service
}

// logReader reads rows of a network log, or of a secret's audit.
type logReader func(core.NetworkFilter) ([]core.NetworkEvent, error)

// logPage reads the page of a log that the address asks for, and finds where the next page begins.
func logPage(r *request, filter core.NetworkFilter, read logReader) (view.Traffic, error) {
	filter.Limit = view.PageSize + 1
	filter.BeforeID = r.cursor("before")
	rows, err := read(filter)
	if len(rows) > view.PageSize {
		return view.Traffic{Rows: rows[:view.PageSize], Next: rows[view.PageSize-1].ID}, err
	}
	return view.Traffic{Rows: rows}, err
}

func (p networkPages) show(r *request, sb core.Sandbox) (templ.Component, error) {
	read := func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
		filter.SandboxID = sb.ID
		return p.policies.NetworkLog(r.ctx, r.Actor, filter)
	}
	log, err := logPage(r, core.NetworkFilter{Verdict: core.Verdict(r.text("verdict"))}, read)
	if err != nil {
		return nil, err
	}
	refusals, err := read(core.NetworkFilter{Verdict: core.Blocked, Limit: core.MaxPageSize})
	return sandboxview.Network(r.Page, sb, log, rules.Suggest(sb.Network, refusals)), err
}

// allow asks before it takes "all", which drops every rule.
func (p networkPages) allow(r *request) error {
	texts := r.lines("rule")
	if slices.ContainsFunc(texts, rules.IsAll) && !r.flag("confirmed") {
		return r.render(sandboxview.AskToOpen(r.Page, r.id), r.Actor.Require(core.Member))
	}
	_, err := p.policies.Allow(r.ctx, r.Actor, r.id, texts)
	return r.done(err, "Allowed %s.", strings.Join(texts, ", "))
}

func (p networkPages) deny(r *request) error {
	_, err := p.policies.Deny(r.ctx, r.Actor, r.id, r.lines("rule"))
	return r.done(err, "Closed %s.", strings.Join(r.lines("rule"), ", "))
}

func (p networkPages) remove(r *request) error {
	rule := r.text("rule")
	left, err := p.policies.Remove(r.ctx, r.Actor, r.id, []string{rule})
	if wider := rules.Covering(left, rule); wider != "" {
		return r.done(err, "Removed %s. The rule %s still allows it.", rule, wider)
	}
	return r.done(err, "Removed %s.", rule)
}

func (p networkPages) bindings(r *request, sb core.Sandbox) (templ.Component, error) {
	bindings, err := p.policies.Bindings(r.ctx, sb)
	if err != nil {
		return nil, err
	}
	var vault []core.Secret
	if r.Can(core.Member) {
		vault, _, err = p.keyring.List(r.ctx, r.Actor, core.Page{})
	}
	return sandboxview.Bindings(r.Page, sb, bindings, vault), err
}

func (p networkPages) bind(r *request) error {
	secret, err := p.keyring.Get(r.ctx, r.Actor, r.text("secret"))
	if err != nil {
		return err
	}
	variable := cmp.Or(r.text("variable"), view.DefaultVariable(secret))
	binding, err := p.policies.Bind(r.ctx, r.Actor, r.id, variable, secret.Name)
	return r.done(err, "Bound. Processes that start from now on have $%s.", binding.EnvKey)
}

func (p networkPages) unbind(r *request) error {
	return r.done(p.policies.Unbind(r.ctx, r.Actor, r.id, r.text("variable")), "Unbound.")
}
