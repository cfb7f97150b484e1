package web

import (
	"strconv"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/sandbox/quota"
	"emberbox/web/view/teamview"
)

// quotaPages serve what teams use of their quotas, and add, rename and delete teams.
type quotaPages struct {
	accounts *accounts.Service
	quotas   *quota.Service
}

func (p quotaPages) list(r *request) error {
	teams, err := p.accounts.Teams(r.ctx, r.Actor)
	if err != nil {
		return err
	}
	used := make([]core.Used, len(teams))
	for i, team := range teams {
		if used[i], err = p.quotas.Used(r.ctx, team); err != nil {
			return err
		}
	}
	mayEdit := p.accounts.RequireOperator(r.ctx, r.Actor, core.Owner) == nil
	return r.render(teamview.Quotas(r.Page, teams, used, mayEdit), nil)
}

func (p quotaPages) createTeam(r *request) error {
	team, _, err := p.accounts.CreateTeam(r.ctx, r.Actor, r.text("name"))
	return r.done(err, "Added %s, with you as its owner.", team.Name)
}

func (p quotaPages) renameTeam(r *request) error {
	_, err := p.accounts.UpdateTeam(r.ctx, r.Actor, r.id, core.TeamUpdate{Name: new(r.text("name"))})
	return r.done(err, "Saved.")
}

func (p quotaPages) deleteTeam(r *request) error {
	return r.done(p.accounts.DeleteTeam(r.ctx, r.Actor, r.id), "Team deleted.")
}

func (p quotaPages) save(r *request) error {
	var limits core.Quota
	for _, field := range []struct {
		name, label string
		into        *int
	}{
		{"sandboxes", "running sandboxes", &limits.Sandboxes},
		{"vcpu", "vCPUs", &limits.VCPU},
		{"memory", "memory", &limits.MemoryMiB},
		{"snapshots", "snapshots", &limits.Snapshots},
		{"disk", "disk", &limits.DiskMiB},
	} {
		typed := r.text(field.name)
		if typed == "" {
			continue
		}
		// Zero is stored for no limit, which is the opposite of what somebody who types it means.
		limit, err := strconv.Atoi(typed)
		if err != nil || limit < 1 {
			return core.Errorf(core.BadRequest,
				"the quota of %s must be a whole number from 1 up, not %.40q; for no limit, leave it empty", field.label, typed)
		}
		*field.into = limit
	}
	_, err := p.accounts.UpdateTeam(r.ctx, r.Actor, r.id, core.TeamUpdate{Quota: &limits})
	return r.done(err, "Saved.")
}
