package server

import (
	"net/http"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/server/api"
)

// teamID is the route's team, where "current" is the caller's own.
func (c call) teamID() string {
	if id := core.CleanID(c.param("team")); id != "current" {
		return id
	}
	return c.actor.TeamID
}

// inTeam makes the handler of a route under a team, which must be the caller's.
func inTeam(handle handler) handler {
	return func(c call) error {
		if c.teamID() != c.actor.TeamID {
			return core.Errorf(core.NotFound, "there is no team %q; use current, or the id that GET /teams gives first", c.teamID())
		}
		return handle(c)
	}
}

func (s *server) showTeam(c call, team core.Team) (api.Team, error) {
	used, err := s.service.QuotaUsed(c.ctx, team)
	return api.Team{ID: team.ID, Name: team.Name, Quota: team.Quota, Used: used, CreatedAt: api.Time{Time: team.CreatedAt}}, err
}

func (s *server) listTeams(c call) error {
	teams, err := s.accounts.Teams(c.ctx, c.actor)
	shown := make([]api.Team, len(teams))
	for i := 0; i < len(teams) && err == nil; i++ {
		shown[i], err = s.showTeam(c, teams[i])
	}
	return c.send(shown, err)
}

func (s *server) createTeam(c call) error {
	var body api.NewTeam
	if err := c.decode(&body); err != nil {
		return err
	}
	team, key, err := s.accounts.CreateTeam(c.ctx, c.actor, body.Name)
	c.Status(http.StatusCreated)
	return c.send(api.Team{ID: team.ID, Name: team.Name, CreatedAt: api.Time{Time: team.CreatedAt}, APIKey: key}, err)
}

func (s *server) updateTeam(c call) error {
	var update core.TeamUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	team, err := s.accounts.UpdateTeam(c.ctx, c.actor, c.teamID(), update)
	if err != nil {
		return err
	}
	return c.send(s.showTeam(c, team))
}

func showMember(m core.Membership) api.Member {
	return api.Member{
		UserID: m.User.ID, Email: m.User.Email, FullName: m.User.Name, Status: "active", Role: m.Role,
		CreatedAt: api.Time{Time: m.CreatedAt}, UpdatedAt: api.Time{Time: m.UpdatedAt},
	}
}

func (s *server) listMembers(c call) error {
	members, err := s.accounts.Members(c.ctx, c.actor)
	return c.send(api.Members{Members: ShowAll(members, showMember)}, err)
}

func (s *server) updateMember(c call) error {
	var body api.MemberUpdate
	if err := c.decode(&body); err != nil {
		return err
	}
	member, err := s.accounts.SetRole(c.ctx, c.actor, c.id, body.Role)
	return c.send(showMember(member), err)
}

func showInvitation(i core.Invitation) api.Invitation {
	return api.Invitation{ID: i.ID, Role: i.Role, Email: i.Email, CreatedAt: api.Time{Time: i.CreatedAt}, ExpiresAt: api.Time{Time: i.ExpiresAt}}
}

func (s *server) listInvitations(c call) error {
	invitations, err := s.accounts.Invitations(c.ctx, c.actor)
	return c.send(ShowAll(invitations, showInvitation), err)
}

func (s *server) invite(c call) error {
	var spec core.InvitationSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	invitation, token, err := s.accounts.Invite(c.ctx, c.actor, spec)
	shown := showInvitation(invitation)
	shown.URL = accounts.Link(s.Dashboard, token)
	c.Status(http.StatusCreated)
	return c.send(shown, err)
}
