package quick

import (
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

func TestTeamsHaveDistinctNames(t *testing.T) {
	s := start(t)
	s.Call("POST", "/teams", object{"name": "Équipe"}).Is(201)
	s.Call("POST", "/teams", object{"name": " éQUIPE "}).Fails(409, "conflict", "another team is named")
	other, team := s.NewTeam()
	other.Call("PATCH", apitest.OurTeam, object{"name": "équipe"}).Fails(409, "conflict", "choose a different name")
	other.Call("PATCH", apitest.OurTeam, object{"name": "ours"}).Is(200)
	other.Call("PATCH", apitest.OurTeam, object{"name": "Ours"}).Is(200)
	other.Call("GET", "/activity", nil).Says(200, `"old_name":"ours"`)

	// An earlier release stored such a namesake.
	twin, err := s.db.Teams.Create(t.Context(), "Ours")
	must(t, err)
	s.Call("PATCH", "/teams/"+twin.ID, object{"name": "Ours", "quota": object{"vcpu": 2}}).Is(200)
	owner := s.person("owner")
	owner.Page("/team/quotas").Says(200, "Ours ("+team.ID[:4])
	owner.Submit("/teams/"+twin.ID, "name", "Theirs").Is(200)
}

func TestTheQuotaFormSavesOnlyWhatItMeans(t *testing.T) {
	s := start(t)
	other, team := s.NewTeam()
	owner, form := s.person("owner"), "/teams/"+team.ID+"/quota"
	other.Call("PATCH", apitest.OurTeam, object{"name": "renamed meanwhile"}).Is(200)
	owner.Submit(form, "name", "as the page had it", "vcpu", "4", "disk", " 2048 ").Is(200)
	for _, field := range []string{"sandboxes", "vcpu", "memory", "snapshots", "disk"} {
		owner.Submit(form, field, "0").Says(400, "for no limit, leave it empty")
	}
	owner.Submit(form, "disk", "9999999999999999").Says(400, "at most")
	now, err := s.db.Teams.Get(t.Context(), team.ID)
	if err != nil || now.Name != "renamed meanwhile" || now.Quota != (core.Quota{VCPU: 4, DiskMiB: 2048}) {
		t.Errorf("the team is %+v: %v", now, err)
	}
	other.Call("GET", "/activity", nil).Says(200, `"old_quota":"no limits","quota":"4 vCPU, 2048 MiB of disk"`)
}

func TestOnlyAnEmptyTeamIsDeleted(t *testing.T) {
	s := start(t)
	other, team := s.NewTeam()
	path := "/teams/" + team.ID
	b := s.seed(other, core.Paused, nil)
	other.Secret(object{"name": "OPENAI_API_KEY", "value": apitest.SecretValue()})
	member, invitation := other.Person(other.Invite("member"), "member"), other.Invite("viewer")

	s.Call("DELETE", apitest.OurTeam, nil).Fails(409, "conflict", "first team")
	other.Call("DELETE", apitest.OurTeam, nil).Fails(403, "forbidden", "first team")
	s.Call("DELETE", path, nil).Fails(409, "conflict", "still has sandboxes, secrets; delete those first")
	other.Call("DELETE", b.Path(""), nil).Is(204)
	other.Call("DELETE", "/secrets/OPENAI_API_KEY", nil).Is(204)
	member.Page("/sandboxes").Is(200)
	other.Call("PATCH", apitest.OurTeam, object{"name": "brief"}).Is(200)

	s.Call("DELETE", path, nil).Is(204)
	s.Call("DELETE", path, nil).Is(404)
	s.Call("PATCH", path, object{"name": "back"}).Is(404)
	other.Call("GET", "/sandboxes", nil).Is(401)
	if page := member.Page("/sandboxes"); page.Status == 200 {
		t.Error("its member is still let in")
	}
	if joined := member.Redeem(invitation); joined.Status < 400 {
		t.Errorf("its invitation gave %d", joined.Status)
	}
	s.Call("GET", "/activity", nil).Says(200, `"action":"team_deleted"`)

	owner := s.person("owner")
	reads(owner.Page("/team/audit"), "members removed: "+member.Email)
	owner.Submit("/teams", "name", "brief").Is(200)
	teams := apitest.Get[[]apitest.Team](s.Client, "/teams")
	if len(teams) != 2 {
		t.Fatalf("the teams are %+v", teams)
	}
	owner.Page("/team/quotas").Says(200, "Its audit log stays in the database")
	owner.Submit("/teams/"+teams[1].ID+"/delete").Says(200, "Team deleted")
	owner.Page("/team/quotas").Is(200)
}
