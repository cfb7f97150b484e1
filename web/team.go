package web

import (
	"cmp"
	"time"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/web/view"
)

func (r *request) role() core.Role { return core.Role(r.text("role")) }

func (d *dashboard) membersPage(r *request) error {
	members, err := d.Accounts.Members(r.ctx, r.Actor)
	var invitations []core.Invitation
	if err == nil && r.Can(core.Admin) {
		invitations, err = d.Accounts.Invitations(r.ctx, r.Actor)
	}
	return r.render(view.Members(r.Page, members, invitations), err)
}

func (d *dashboard) setRole(r *request) error {
	member, err := d.Accounts.SetRole(r.ctx, r.Actor, r.id, r.role())
	return r.done(err, "%s now has the %s role.", member.User.Name, member.Role)
}

func (d *dashboard) removeMember(r *request) error {
	err := d.Accounts.RemoveMember(r.ctx, r.Actor, r.id)
	if r.id == r.Actor.UserID {
		return r.goTo("/", err)
	}
	return r.done(err, "Removed.")
}

func (d *dashboard) invite(r *request) error {
	invitation, token, err := d.Accounts.Invite(r.ctx, r.Actor, core.InvitationSpec{Role: r.role(), Email: r.text("email")})
	return r.render(view.Invited(invitation, accounts.Link(r.Origin, token)), err)
}

func (d *dashboard) revokeInvitation(r *request) error {
	return r.done(d.Accounts.RevokeInvitation(r.ctx, r.Actor, r.id), "Invitation revoked.")
}

func (d *dashboard) quotasPage(r *request) error {
	teams, err := d.Accounts.Teams(r.ctx, r.Actor)
	used := make([]core.Quota, len(teams))
	for i := 0; i < len(teams) && err == nil; i++ {
		used[i], err = d.Service.QuotaUsed(r.ctx, teams[i])
	}
	return r.render(view.Quotas(r.Page, teams, used, d.Accounts.RequireOperator(r.ctx, r.Actor, core.Owner) == nil), err)
}

func (d *dashboard) createTeam(r *request) error {
	team, _, err := d.Accounts.CreateTeam(r.ctx, r.Actor, r.text("name"))
	return r.done(err, "Added %s, with you as its owner.", team.Name)
}

func (d *dashboard) saveTeam(r *request) error {
	form, update := fields{request: r}, core.TeamUpdate{Name: new(r.text("name"))}
	if r.flag("quota") {
		update.Quota = &core.Quota{
			Sandboxes: form.numberOr("sandboxes", 0), VCPU: form.numberOr("vcpu", 0), MemoryMiB: form.numberOr("memory", 0), Snapshots: form.numberOr("snapshots", 0),
		}
	}
	if form.err != nil {
		return form.err
	}
	_, err := d.Accounts.UpdateTeam(r.ctx, r.Actor, r.id, update)
	return r.done(err, "Saved.")
}

func (d *dashboard) auditPage(r *request) error {
	filter := core.EventFilter{
		Page: core.Page{Limit: view.PageSize}, BeforeID: r.cursor("before"), Query: r.text("q"), Category: r.text("category"), ActorID: r.text("actor"),
	}
	if r.flag("failed") {
		filter.Failed = new(true)
	}
	if day, err := time.Parse(time.DateOnly, r.text("until")); err == nil {
		filter.End = day.AddDate(0, 0, 1)
	}
	var log view.AuditLog
	var errs [3]error
	log.Events, log.Next, errs[0] = d.Service.BrowseEvents(r.ctx, r.Actor, filter)
	log.Members, errs[1] = d.Accounts.Members(r.ctx, r.Actor)
	if r.Can(core.Admin) {
		log.Keys, errs[2] = d.Accounts.Keys(r.ctx, r.Actor)
	}
	return r.render(view.Audit(r.Page, log), cmp.Or(errs[:]...))
}
