package accounts

import (
	"context"
	"slices"
	"strings"

	"emberbox/core"
)

// RequireOperator returns core.Forbidden unless the actor has a role in the first team, which runs the host.
func (s *Service) RequireOperator(ctx context.Context, actor core.Actor, role core.Role) error {
	first, err := s.db.Teams.First(ctx)
	if err != nil {
		return err
	}
	if actor.TeamID != first {
		err := core.Errorf(core.Forbidden, "only the host's first team may do this, because it affects every team")
		return &refusal{error: err, caller: actor, reason: notFirstTeam}
	}
	return actor.Require(role)
}

// Teams returns the actor's team, and after it, for an owner of the first team, all the others.
func (s *Service) Teams(ctx context.Context, actor core.Actor) ([]core.Team, error) {
	if s.RequireOperator(ctx, actor, core.Owner) == nil {
		return s.db.Teams.List(ctx)
	}
	team, err := s.db.Teams.Get(ctx, actor.TeamID)
	return []core.Team{team}, err
}

// CreateTeam adds a team, for an owner of the first team. If the actor is a member, they become the new team's
// owner. If it is a key, it gets a child key that is.
func (s *Service) CreateTeam(
	ctx context.Context, actor core.Actor, name string,
) (team core.Team, key string, err error) {
	if err := s.RequireOperator(ctx, actor, core.Owner); err != nil {
		return team, "", err
	}
	name, err = core.CleanName(name)
	if err != nil {
		return team, "", err
	}
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) (err error) {
		if err := e.checkTeamNameIsFree(ctx, "", name); err != nil {
			return err
		}
		team, err = e.Teams.Create(ctx, name)
		if err != nil {
			return err
		}
		e.note(actor, core.DidCreateTeam, "team_id", team.ID, "name", name)
		if actor.MemberID != "" {
			return e.Members.Add(ctx, team.ID, actor.UserID, core.Owner)
		}
		first := newKey(actor, core.KeySpec{Name: "first", Role: core.Owner})
		first.TeamID = team.ID
		first.UserID = ""
		key, err = e.issueKey(ctx, core.Server(team.ID, core.ByHost), &first)
		return err
	})
	return team, key, err
}

// checkTeamNameIsFree refuses a name that a team other than the given one has, in any letter case.
func (e *edit) checkTeamNameIsFree(ctx context.Context, id, name string) error {
	teams, err := e.Teams.List(ctx)
	if err != nil {
		return err
	}
	hasIt := func(other core.Team) bool { return other.ID != id && strings.EqualFold(other.Name, name) }
	if slices.ContainsFunc(teams, hasIt) {
		return core.Errorf(core.Conflict, "another team is named %q; choose a different name", name)
	}
	return nil
}

// UpdateTeam lets an owner rename their team. An owner of the first team may rename any, and set its quota.
func (s *Service) UpdateTeam(
	ctx context.Context, actor core.Actor, id string, update core.TeamUpdate,
) (team core.Team, err error) {
	notOperator := s.RequireOperator(ctx, actor, core.Owner)
	switch {
	case notOperator != nil && id != actor.TeamID:
		return team, core.Errorf(core.NotFound, "there is no team %q", id)
	case notOperator != nil && update.Quota != nil:
		return team, notOperator
	}
	if err := actor.Require(core.Owner); err != nil {
		return team, err
	}
	if err := update.Clean(); err != nil {
		return team, err
	}
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) (err error) {
		team, err = e.Teams.Get(ctx, id)
		if err != nil {
			return err
		}
		var changes []string
		// Teams that an earlier release let share a name may keep it.
		if update.Name != nil && *update.Name != team.Name {
			if err := e.checkTeamNameIsFree(ctx, id, *update.Name); err != nil {
				return err
			}
			changes = append(changes, "old_name", team.Name)
			team.Name = *update.Name
		}
		if update.Quota != nil {
			changes = append(changes, "old_quota", team.Quota.String())
			team.Quota = *update.Quota
		}
		// The line goes in the log of the team that it concerns.
		actor.TeamID = id
		e.note(actor, core.DidChangeTeam, append(changes, "name", team.Name, "quota", team.Quota.String())...)
		return e.Teams.Save(ctx, team)
	})
	return team, err
}

// DeleteTeam lets an owner of the first team delete another team that has no sandbox, snapshot, template, secret or webhook.
// The team's keys and invitations end, and its members are removed as by RemoveMember.
func (s *Service) DeleteTeam(ctx context.Context, actor core.Actor, id string) error {
	notOperator := s.RequireOperator(ctx, actor, core.Owner)
	switch {
	case notOperator != nil && id != actor.TeamID:
		return core.Errorf(core.NotFound, "there is no team %q", id)
	case notOperator != nil:
		return notOperator
	case id == actor.TeamID:
		return core.Errorf(core.Conflict, "the first team runs the host, so it cannot be deleted")
	}
	return s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		team, err := e.Teams.Get(ctx, id)
		if err != nil {
			return err
		}
		belongings, err := e.Teams.Belongings(ctx, id)
		if err != nil {
			return err
		}
		if len(belongings) > 0 {
			return core.Errorf(core.Conflict,
				"team %q still has %s; delete those first", team.Name, strings.Join(belongings, ", "))
		}
		members, err := e.Members.List(ctx, id)
		if err != nil {
			return err
		}
		var emails []string
		for _, member := range members {
			if err := e.Members.Remove(ctx, member); err != nil {
				return err
			}
			emails = append(emails, member.User.Email)
		}
		// Nobody can read the deleted team's log, so the operator's names its members.
		e.note(actor, core.DidDeleteTeam, "team_id", id, "name", team.Name, "members", strings.Join(emails, ", "))
		return e.Teams.Delete(ctx, id)
	})
}
