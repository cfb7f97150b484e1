package daemon

import (
	"context"
	"fmt"
	"strings"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
)

// Members returns the members of every team.
func (d Data) Members(ctx context.Context) (all []core.Membership, err error) {
	err = d.WithDatabase(func(database *db.DB) error {
		teams, err := database.Teams.List(ctx)
		if err != nil {
			return err
		}
		for _, team := range teams {
			members, err := database.Members.List(ctx, team.ID)
			if err != nil {
				return err
			}
			all = append(all, members...)
		}
		return nil
	})
	return all, err
}

// ResetPassword returns a link that sets an account's password.
func (d Data) ResetPassword(ctx context.Context, email string) (string, error) {
	return d.link(ctx, func(database *db.DB) (string, error) { return accounts.New(database).ResetPassword(ctx, email) })
}

// AddOwner returns a link that makes an owner of the team with a name or id, or else of the first team.
func (d Data) AddOwner(ctx context.Context, ref string) (string, error) {
	return d.link(ctx, func(database *db.DB) (string, error) {
		teams, err := database.Teams.List(ctx)
		if err != nil {
			return "", err
		}
		team, err := chooseTeam(teams, strings.TrimSpace(ref))
		if err != nil {
			return "", err
		}
		return accounts.New(database).InviteOwner(ctx, team.ID)
	})
}

func chooseTeam(teams []core.Team, ref string) (core.Team, error) {
	var known []string
	var matches []core.Team
	for _, team := range teams {
		known = append(known, team.Name+" ("+team.ID+")")
		if ref == "" || team.ID == core.CleanID(ref) || strings.EqualFold(team.Name, ref) {
			matches = append(matches, team)
		}
	}
	if len(matches) == 0 || len(matches) > 1 && ref != "" {
		return core.Team{}, fmt.Errorf("%d teams are named %q; give the id of one of: %s",
			len(matches), ref, strings.Join(known, ", "))
	}
	return matches[0], nil
}

// link returns the address at which the dashboard takes a new token.
func (d Data) link(ctx context.Context, makeToken func(*db.DB) (string, error)) (link string, err error) {
	err = d.WithDatabase(func(database *db.DB) error {
		origin, err := database.Settings.Get(ctx, db.DashboardSetting)
		if err != nil {
			return err
		}
		token, err := makeToken(database)
		if err != nil {
			return err
		}
		link = accounts.Link(origin, token)
		return nil
	})
	return link, err
}
