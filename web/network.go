package web

import (
	"cmp"
	"context"
	"strings"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/web/view"
)

// logPage reads a page of a network log or an audit, with where the next begins.
func logPage(r *request, filter core.NetworkFilter, read func(core.NetworkFilter) ([]core.NetworkEvent, error)) (view.Traffic, error) {
	filter.Limit, filter.BeforeID = view.PageSize+1, r.cursor("before")
	rows, err := read(filter)
	if len(rows) > view.PageSize {
		return view.Traffic{Rows: rows[:view.PageSize], Next: rows[view.PageSize-1].ID}, err
	}
	return view.Traffic{Rows: rows}, err
}

func (d *dashboard) network(r *request, sb core.Sandbox) (templ.Component, error) {
	read := func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
		return d.Service.NetworkLog(r.ctx, r.Actor, filter)
	}
	log, logErr := logPage(r, core.NetworkFilter{SandboxID: sb.ID, Verdict: core.Verdict(r.text("verdict"))}, read)
	refusals, err := read(core.NetworkFilter{SandboxID: sb.ID, Verdict: core.Blocked, Limit: core.MaxPageSize})
	return view.Network(r.Page, sb, log, rules.Suggest(sb.Network, refusals)), cmp.Or(logErr, err)
}

func editRules(edit func(context.Context, core.Actor, string, []string) (core.Network, error), format string) handler {
	return func(r *request) error {
		_, err := edit(r.ctx, r.Actor, r.id, r.lines("rule"))
		return r.done(err, format, strings.Join(r.lines("rule"), ", "))
	}
}
