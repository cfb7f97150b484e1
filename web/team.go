package web

import (
	"time"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/history"
	"emberbox/services"
	"emberbox/web/view"
	"emberbox/web/view/teamview"
)

// teamPages serve a team's members and audit log, and what operators see of the nodes.
type teamPages struct {
	accounts *accounts.Service
	history  *history.Feed
	cluster  services.Cluster
}

func (r *request) role() core.Role { return core.Role(r.text("role")) }

func (p teamPages) members(r *request) error {
	members, err := p.accounts.Members(r.ctx, r.Actor)
	if err != nil {
		return err
	}
	var invitations []core.Invitation
	if r.Can(core.Admin) {
		invitations, err = p.accounts.Invitations(r.ctx, r.Actor)
	}
	return r.render(teamview.Members(r.Page, members, invitations), err)
}

func (p teamPages) setRole(r *request) error {
	member, err := p.accounts.SetRole(r.ctx, r.Actor, r.id, r.role())
	return r.done(err, "%s now has the %s role.", member.User.Name, member.Role)
}

func (p teamPages) removeMember(r *request) error {
	err := p.accounts.RemoveMember(r.ctx, r.Actor, r.id)
	if r.id == r.Actor.UserID {
		return r.goTo("/", err)
	}
	return r.done(err, "Removed.")
}

func (p teamPages) invite(r *request) error {
	invitation, token, err := p.accounts.Invite(r.ctx, r.Actor, core.InvitationSpec{Role: r.role(), Email: r.text("email")})
	return r.render(teamview.Invited(invitation, accounts.Link(r.Origin, token)), err)
}

func (p teamPages) revokeInvitation(r *request) error {
	return r.done(p.accounts.RevokeInvitation(r.ctx, r.Actor, r.id), "Invitation revoked.")
}

func (p teamPages) audit(r *request) (err error) {
	filter := core.EventFilter{
		Page:     core.Page{Limit: view.PageSize},
		BeforeID: r.cursor("before"),
		Query:    r.text("q"),
		Category: r.text("category"),
		ActorID:  r.text("actor"),
	}
	if r.flag("failed") {
		filter.Failed = new(true)
	}
	if day, err := time.Parse(time.DateOnly, r.text("until")); err == nil {
		filter.End = day.AddDate(0, 0, 1)
	}
	var log teamview.AuditLog
	if log.Events, log.Next, err = p.history.BrowseEvents(r.ctx, r.Actor, filter); err != nil {
		return err
	}
	log.Doers, err = p.history.Doers(r.ctx, r.Actor)
	return r.render(teamview.Audit(r.Page, log), err)
}

func (p teamPages) nodes(r *request) error {
	nodes, err := p.cluster.Nodes(r.ctx, r.Actor)
	return r.render(teamview.Nodes(r.Page, nodes), err)
}
