package server

import (
	"emberbox/accounts"
	"emberbox/core"
	"emberbox/sandbox/quota"
	"emberbox/server/api"
	"emberbox/server/show"
)

// teamHandlers serve teams, their members and their invitations.
type teamHandlers struct {
	accounts *accounts.Service
	quotas   *quota.Service
	// dashboard is the origin that invitations lead to.
	dashboard string
}

// teamID is the route's team, where "current" is the caller's own.
func (c call) teamID() string {
	if id := core.CleanID(c.param("team")); id != "current" {
		return id
	}
	return c.actor.TeamID
}

// inTeam makes the handler of a route under a team, which must be the caller's.
func inTeam(handle jsonHandler) jsonHandler {
	return func(c call) error {
		if c.teamID() != c.actor.TeamID {
			return core.Errorf(core.NotFound,
				"there is no team %q; use current, or the id that GET /teams gives first", c.teamID())
		}
		return handle(c)
	}
}

func (h teamHandlers) list(c call) error {
	teams, err := h.accounts.Teams(c.ctx, c.actor)
	if err != nil {
		return err
	}
	shown := make([]api.Team, len(teams))
	for i, team := range teams {
		used, err := h.quotas.Used(c.ctx, team)
		if err != nil {
			return err
		}
		shown[i] = show.Team(team, used)
	}
	return c.JSON(shown)
}

func (h teamHandlers) create(c call) error {
	var body api.NewTeam
	if err := c.decode(&body); err != nil {
		return err
	}
	team, key, err := h.accounts.CreateTeam(c.ctx, c.actor, body.Name)
	return c.created(api.Team{ID: team.ID, Name: team.Name, CreatedAt: api.Time{Time: team.CreatedAt}, APIKey: key}, err)
}

func (h teamHandlers) update(c call) error {
	var update core.TeamUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	team, err := h.accounts.UpdateTeam(c.ctx, c.actor, c.teamID(), update)
	if err != nil {
		return err
	}
	used, err := h.quotas.Used(c.ctx, team)
	return c.send(show.Team(team, used), err)
}

func (h teamHandlers) delete(c call) error {
	return c.done(h.accounts.DeleteTeam(c.ctx, c.actor, c.teamID()))
}

func (h teamHandlers) listMembers(c call) error {
	members, err := h.accounts.Members(c.ctx, c.actor)
	return c.send(api.Members{Members: show.All(members, show.Member)}, err)
}

func (h teamHandlers) updateMember(c call) error {
	var body api.MemberUpdate
	if err := c.decode(&body); err != nil {
		return err
	}
	member, err := h.accounts.SetRole(c.ctx, c.actor, c.id, body.Role)
	return c.send(show.Member(member), err)
}

func (h teamHandlers) listInvitations(c call) error {
	invitations, err := h.accounts.Invitations(c.ctx, c.actor)
	return c.send(show.All(invitations, show.Invitation), err)
}

func (h teamHandlers) invite(c call) error {
	var spec core.InvitationSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	invitation, token, err := h.accounts.Invite(c.ctx, c.actor, spec)
	shown := show.Invitation(invitation)
	shown.URL = accounts.Link(h.dashboard, token)
	return c.created(shown, err)
}
