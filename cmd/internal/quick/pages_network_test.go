package quick

import (
	"slices"
	"testing"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/testenv/apitest"
)

func (s *server) hasRules(b apitest.Sandbox, allowed, denied []string) {
	s.t.Helper()
	if got := s.row(b).Network; !slices.Equal(got.AllowOut, allowed) || !slices.Equal(got.DenyOut, denied) {
		s.t.Errorf("the rules are %+v, want %q and %q", got, allowed, denied)
	}
}

func TestAnyRuleCanBeRemoved(t *testing.T) {
	s := start(t)
	member, c, b := s.person("member"), s.cli(), s.paused(nil)
	c.Run("network", "deny", b.Name, deniedRange, "198.51.100.7")
	member.Page(b.Path("/network")).Says(200, `aria-label="Remove `+deniedRange)
	member.Submit(b.Path("/network/remove"), "rule", deniedRange).Says(200, "Removed")
	c.Run("network", "remove", b.Name, "198.51.100.7")
	s.hasRules(b, nil, nil)

	c.Run("network", "allow", b.Name, "*.a.test", "x.a.test")
	member.Submit(b.Path("/network/remove"), "rule", "x.a.test").Says(200, "The rule *.a.test still allows it")
	c.Fails(1, "not among the sandbox's rules", "network", "remove", b.Name, "*.a.test", "x.a.test")
	s.hasRules(b, []string{"*.a.test"}, nil)
	member.Submit(b.Path("/network/remove"), "rule", "*.a.test").Is(200)
	s.hasRules(b, nil, []string{rules.Everywhere})

	c.Run("network", "allow", b.Name, "a.test")
	c.Run("network", "deny", b.Name, deniedRange)
	page := member.Page(b.Path("/network"))
	page.Says(200, `aria-label="Remove `+deniedRange)
	omits(page, rules.Everywhere)
	member.Submit(b.Path("/network/remove"), "rule", deniedRange).Says(200, "Removed")
	omits(member.Page(b.Path("/network")), "Not "+deniedRange)
}

func TestAWideRuleIsAskedAboutFirst(t *testing.T) {
	s := start(t)
	member, b := s.person("member"), s.paused(nil)
	const narrow = "GET https://api.test/v1/"
	member.Submit(b.Path("/network/allow"), "rule", narrow).Is(200)
	now := s.clock.Now().UnixMicro()
	must(t, s.db.Traffic.Save(t.Context(), []core.NetworkEvent{
		{
			ID: now, SandboxID: b.ID, Kind: core.Request, Verdict: core.Blocked, MatchRule: rules.ImplicitDeny,
			Host: "api.test", DstPort: 443, Method: "GET", Path: "/v2/x",
		},
		{
			ID: now + 1, SandboxID: b.ID, Kind: core.Connection, Verdict: core.Blocked, MatchRule: rules.ByCIDR,
			Host: "203.0.113.9", Rule: deniedRange,
		},
	}))
	page := member.Page(b.Path("/network"))
	reads(page, "GET https://api.test/v2/x 1 time Allow", "Allow the whole host", "its address is denied")
	page.Says(200, "can then send any request to api.test")
	s.cli().Prints("(its address is denied)", "network", "log", b.Name)

	reads(member.Submit(b.Path("/network/allow"), "rule", " ALL "), "Open everything?")
	s.hasRules(b, []string{narrow}, nil)
	member.Submit(b.Path("/network/allow"), "rule", "all", "confirmed", "1").Is(200)
	s.hasRules(b, nil, nil)
}

func TestABindingSaysWhatKeepsItFromWorking(t *testing.T) {
	s := start(t)
	member := s.person("member")
	acme := object{"name": "acme", "value": apitest.SecretValue(), "hosts": []string{"api.test"}}
	s.Secret(acme)
	b := s.paused(object{"secrets": object{"KEY": "acme"}})
	reads(member.Page(b.Path("/secrets")), "api.test Bound")
	member.Submit(b.Path("/network/allow"), "rule", "other.test").Is(200)
	reads(member.Page(b.Path("/secrets")), "Host not allowed Allow")
	member.Submit(b.Path("/network/allow"), "rule", "api.test").Is(200)
	member.Submit(b.Path("/secrets"), "secret", "acme", "variable", "KEY").Says(409, "is bound already")

	s.Call("DELETE", "/secrets/acme", nil).Is(204)
	s.Secret(acme)
	reads(member.Page(b.Path("/secrets")), "Revoked Bind the new one")
	member.Submit(b.Path("/secrets"), "secret", "acme", "variable", "KEY").Says(200, "Bound")
	reads(member.Page(b.Path("/secrets")), "KEY acme api.test Bound")
}

func TestNoSecretIsBoundToASystemVariable(t *testing.T) {
	s := start(t)
	const cause = "would break them"
	s.Secret(object{"name": "acme", "value": apitest.SecretValue(), "hosts": []string{"api.test"}})
	member, b := s.person("member"), s.paused(nil)
	member.Submit(b.Path("/secrets"), "secret", "acme", "variable", "PATH").Says(400, cause)
	s.cli().Fails(1, cause, "create", "--secret", "HOME=acme")
	inline := object{"LD_PRELOAD": object{"value": apitest.SecretValue(), "hosts": []string{"api.test"}}}
	s.Call("POST", "/sandboxes", object{"credentials": inline}).Fails(400, "bad_request", cause)
	submitTemplateForm(member, "/templates/new", "name", "t", "image", absentImage, "secret", "acme", "variable.acme", "PATH").
		Says(400, cause)
	member.Submit(b.Path("/secrets"), "secret", "acme", "variable", "LD_API_KEY").Is(200)
}

func TestASecretsHeaderIsShownAndCanBeCorrected(t *testing.T) {
	s := start(t)
	admin, c := s.person("admin"), s.cli()
	value := apitest.SecretValue()
	admin.Submit("/secrets", "name", "acme", "hosts", "api.test", "header", "Authorization: Tokn", "value", value).Is(200)
	reads(admin.Page("/secrets"), "api.test · in Authorization: Tokn")
	id := apitest.Get[struct{ ID string }](s.Client, "/secrets/acme").ID

	admin.Submit("/secrets/"+id+"/header", "header", "Host").Says(400, "not a header that can carry a key")
	admin.Submit("/secrets/"+id+"/header", "header", "X-Api-Key").Says(200, "sent in X-Api-Key")
	reads(admin.Page("/secrets/"+id), "api.test · in X-Api-Key · updated")
	c.Run("secret", "header", "acme", "Authorization: Token")
	s.Call("PATCH", "/secrets/acme", object{"auth": object{"type": "bearer"}, "value": "two\nlines"}).Is(400)
	c.Prints("Authorization: Token", "secret", "header", "acme")
	if kept, err := s.all.Secrets.Value(t.Context(), id); err != nil || kept.Value != value {
		t.Errorf("the value has changed: %v", err)
	}
	s.Call("GET", "/activity", nil).Says(200, "secret_header_changed")

	s.Secret(object{"name": "OPENAI_API_KEY", "value": value})
	c.Fails(1, "no header of its own", "secret", "header", "OPENAI_API_KEY", "X-Key")
}
