package quick

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/testenv/apitest"
)

func searchAudit(p apitest.Person, text string) apitest.Answer {
	p.T.Helper()
	return p.Page("/team/audit?q=" + url.QueryEscape(text))
}

// awaitAccess waits until the team has so many events of an action. Refusals are stored after they are answered.
func (s *server) awaitAccess(action core.Action, count int) (events []api.Event) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(count, " events of ", action), func() bool {
		events = apitest.Get[[]api.Event](s.Client, "/activity?category=access&q="+string(action))
		return len(events) >= count
	})
	return events
}

func TestTheAuditLogSaysWhatChanged(t *testing.T) {
	s := start(t)
	admin, b := s.person("admin"), s.paused(object{"name": "first"})
	s.Call("PATCH", b.Path(""), object{"name": "second", "idle_timeout_seconds": 20}).Is(204)
	admin.Submit(b.Path("/network/allow"), "rule", "good.test").Is(200)
	s.Call("POST", b.Path("/network/allow"), object{"rules": []string{"all"}}).Is(200)
	s.NewKey(object{"name": "agent", "expires_in_seconds": 60, "ceiling": object{"allow_out": []string{"pkg.test"}}})

	const renamed = "renamed from first to second · pause when idle for 20s"
	reads(admin.Page("/team/audit"), renamed, "allows every public host · before: allows only good.test",
		"agent · member role · expires ", "UTC · restricted · Network: pkg.test · Secrets: none")
	s.cli().Prints(renamed, "events", "second")
	s.Call("GET", b.Path("/events"), nil).Says(200, `"timers":"{\"idle_timeout_seconds\":20}"`)
	for _, text := range []string{"Good.Test", "settings  CHANGED", "pause when idle"} {
		reads(searchAudit(admin, text), "second")
		omits(searchAudit(admin, text), "Key created")
	}
}

func TestTheAuditLogFollowsAMemberOutOfTheTeam(t *testing.T) {
	s := start(t)
	owner, leaver := s.person("owner"), s.Person(s.Invite("admin"), "Zoe Müller")
	id := s.UserID(leaver.Email)
	leaver.Submit("/team/keys", "name", "deploy", "role", "admin").Is(200)
	leaver.Submit("/team/invitations", "role", "viewer", "email", "friend@example.com").Is(200)
	reads(searchAudit(owner, "müller"), "Key created deploy")

	owner.Submit("/team/members/"+id+"/role", "role", "member").Is(200)
	owner.Submit("/team/members/" + id + "/remove").Is(200)
	const with = " · along with the member zoe@example.com"
	reads(owner.Page("/team/audit"), "Key's role lowered deploy · was admin, now member"+with,
		"Invitation revoked friend@example.com · viewer role"+with, "zoe@example.com, not in the team")
	reads(searchAudit(owner, "Key revoked"), "Key revoked deploy"+with)
	for _, text := range []string{"Member removed", "zoe müller"} {
		reads(searchAudit(owner, text), "Member removed Zoe Müller (zoe@example.com)")
	}
	reads(owner.Page("/team/audit?actor="+id), "Key created deploy")
}

func TestSignInsAreLoggedForAdminsAlone(t *testing.T) {
	s := start(t).openLoopback()
	everything, watching := s.hook("everything", "all"), s.hook("watching", "all", "access.sign_in_failed")
	viewersKey, _ := s.NewKey(object{"role": "viewer"})
	admin, member := s.person("admin"), s.person("member")
	next, leave := apitest.Follow[api.Event](viewersKey, "/events")
	defer leave()

	const guess, newPassword = "a guess at it", "quite another one"
	s.Stranger().Post("/login", "email", "nobody@example.com", "password", guess).Is(400)
	s.Stranger().Post("/login", "email", member.Email, "password", guess).Is(400)
	member.Post("/login", "email", member.Email, "password", apitest.Password).Is(200)
	member.Submit("/account/password", "password", apitest.Password, "new_password", newPassword).Is(200)
	watching.AwaitType(t, "access.sign_in_failed")

	reads(admin.Page("/team/audit?category=access"), "member@example.com Signed in from 127.0.0.1",
		"member@example.com Password changed", "member@example.com Sign-in failed from 127.0.0.1 · the password was wrong")
	omits(s.Call("GET", "/activity", nil), guess, newPassword, apitest.Password, "nobody@")
	omits(viewersKey.Call("GET", "/activity", nil), "127.0.0.1")
	for _, query := range []string{"", "?category=access", "?q=sign", "?failed=1"} {
		omits(member.Page("/team/audit"+query), "from 127.0.0.1")
	}
	s.rename(s.paused(nil), "later")
	if event, _ := next(); event.Action != core.DidUpdate {
		t.Errorf("a viewer's stream has %+v", event)
	}
	everything.AwaitType(t, "sandbox.updated")
	omits(s.Call("GET", everything.path("/deliveries"), nil), "access.")
}

func TestRefusedCallsAreLoggedFromEveryFrontEnd(t *testing.T) {
	s := start(t)
	admin, viewer, b := s.person("admin"), s.person("viewer"), s.paused(object{"name": "box"})
	reader, readersKey := s.NewKey(object{"name": "reader", "role": "viewer"})
	agent, _ := s.NewKey(object{"name": "agent", "restricted": true})
	revoked, revokedKey := s.NewKey(object{"name": "leaked"})
	rotated, rotatedKey := s.NewKey(object{"name": "turned"})
	expiring, _ := s.NewKey(object{"name": "brief", "expires_in_seconds": 1})
	token := revoked.Inside(apitest.Get[apitest.Sandbox](revoked, b.Path("")))
	s.Call("DELETE", apitest.OurTeam+"/keys/"+revokedKey.ID, nil)
	s.Call("POST", apitest.OurTeam+"/keys/"+rotatedKey.ID+"/rotate", nil)

	// The first two are no refusals of anybody known.
	s.WithKey("ss_live_unknown").Call("GET", "/sandboxes", nil).Is(401)
	agent.Call("GET", "/sandboxes/00000000-0000-4000-8000-000000000000", nil).Is(404)
	for range 30 {
		reader.Call("DELETE", b.Path(""), nil).Is(403)
		revoked.Call("GET", "/sandboxes", nil).Is(401)
	}
	viewer.Submit(b.Path("/delete")).Is(403)
	kill := object{"name": "sandbox_kill", "arguments": object{"sandbox_id": b.ID}}
	message := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": kill}
	reader.ForMCP().Call("POST", "/mcp?unrestricted=true", message).Says(200, "forbidden")
	revoked.ForMCP().Call("POST", "/mcp", message).Is(401)
	s.e2b(readersKey.Key).call("DELETE", b.Path(""), "").Is(403)
	agent.Call("GET", apitest.OurTeam+"/members", nil).Is(403)
	agent.Call("GET", b.Path(""), nil).Is(404)
	token.Call("GET", apitest.Files("/etc/hostname"), nil).Is(401)
	rotated.Call("GET", "/sandboxes", nil).Is(401)
	eventually(t, "the key has expired", func() bool { return expiring.Call("GET", "/sandboxes", nil).Status == 401 })

	want := []string{
		"reader (key) role api DELETE /sandboxes/{id}",
		"leaked (key) key_revoked api GET /sandboxes",
		"viewer@example.com role dashboard POST /sandboxes/:id/delete",
		"reader (key) role mcp sandbox_kill",
		"leaked (key) key_revoked mcp",
		"reader (key) role e2b DELETE /sandboxes/{id}",
		"agent (key) restricted api GET /teams/{team}/members",
		"agent (key) not_shared api GET /sandboxes/{id}",
		"leaked (key) key_revoked api GET /files",
		"turned (key) key_rotated api GET /sandboxes",
		"brief (key) key_expired api GET /sandboxes",
	}
	var got []string
	for _, e := range slices.Backward(s.awaitAccess(core.DidRefuseCall, len(want))) {
		row := []string{*e.ActorName, e.Metadata["reason"], e.Metadata["via"], e.Metadata["call"]}
		got = append(got, strings.TrimSpace(strings.Join(row, " ")))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the refusals are:\n%s", strings.Join(got, "\n"))
	}
	reads(admin.Page("/team/audit"), "leaked (key), revoked", "29 more before this were not logged",
		"GET /sandboxes through the API · from 127.0.0.1 · the key has been revoked", "Call refused box DELETE")
	omits(s.Call("GET", "/activity", nil), revokedKey.Key, rotatedKey.Key)
	omits(viewer.Page(b.Path("/events")), "Call refused")
	omits(s.otherTeam().Call("GET", "/activity", nil), "call_refused")
}

func TestAnOperatorsCallFromAnotherTeamIsNotBlamedOnTheRole(t *testing.T) {
	other := start(t).otherTeam()
	other.Call("POST", "/teams", object{"name": "third"}).Fails(403, "forbidden", "first team")
	eventually(t, "the refusal is logged", func() bool { return other.Call("GET", "/activity", nil).Has("call_refused") })
	other.Call("GET", "/activity", nil).Says(200, `"reason":"not_first_team"`)
	other.Call("GET", "/activity", nil).Says(200, "first team may do that")
}

func TestLeavingSaysWhenItDeletesTheAccount(t *testing.T) {
	s := start(t)
	const warning = "your account is deleted"
	owner := s.person("owner")
	owner.Page("/team").Says(200, warning)
	owner.Submit("/teams", "name", "second").Is(200)
	omits(owner.Page("/team"), warning)
}
