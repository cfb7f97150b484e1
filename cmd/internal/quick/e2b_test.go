package quick

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/testenv/apitest"
)

// e2bCaller calls E2B's REST API with one key.
type e2bCaller struct {
	s       *server
	visitor apitest.Visitor
	key     string
}

type e2bSandbox struct {
	SandboxID, Domain, State, EnvdAccessToken string
	PausedRetentionSeconds                    *int
	ExpiresAt                                 *time.Time
	Network                                   struct{ AllowOut, DenyOut []string }
}

func (s *server) e2b(key string) e2bCaller {
	return e2bCaller{s: s, visitor: apitest.NewVisitor(s.t, "127.0.0.1", s.ca, false), key: ident.Key(key)}
}

func (c e2bCaller) call(method, path, body string) apitest.Answer {
	c.s.t.Helper()
	return c.visitor.Send(method, c.s.site.Origin("api")+path, strings.NewReader(body), "X-API-Key", c.key)
}

func (c e2bCaller) get(b apitest.Sandbox) e2bSandbox {
	c.s.t.Helper()
	return apitest.As[e2bSandbox](c.call("GET", b.Path(""), "").Is(200))
}

// list returns Emberbox's ids of a page of sandboxes, and the token of the next.
func (c e2bCaller) list(query string) (ids []string, next string) {
	c.s.t.Helper()
	answer := c.call("GET", "/v2/sandboxes?"+query, "").Is(200)
	for _, sb := range apitest.As[[]e2bSandbox](answer) {
		id, _ := ident.ParseSandboxID(sb.SandboxID)
		ids = append(ids, id)
	}
	return ids, answer.Header.Get("X-Next-Token")
}

// withAddress gives the first team a paused sandbox as E2B's clients make them.
func (s *server) withAddress(access core.Access) apitest.Sandbox {
	b := s.paused(nil)
	_, err := s.all.Ports.OpenAddress(s.t.Context(), core.Server(s.Team().ID, ""), b.ID, core.AddressSpec{Access: access})
	must(s.t, err)
	return b
}

func TestE2BRefusalsHaveItsShapeAndNameTheCause(t *testing.T) {
	s := start(t)
	b := s.paused(nil)
	_, viewer := s.NewKey(object{"name": "viewer", "role": "viewer"})
	other, _ := s.NewTeam()
	_, stranger := other.NewKey(object{"name": "stranger"})
	for _, c := range []struct {
		key, route, body string
		status           int
		cause            string
	}{
		{"wrong", "GET /v2/sandboxes", "", 401, "key"},
		{stranger.Key, "GET " + b.Path(""), "", 404, ""},
		{stranger.Key, "DELETE " + b.Path(""), "", 404, ""},
		{viewer.Key, "DELETE " + b.Path(""), "", 403, "member"},
		{viewer.Key, "POST /v2" + b.Path("/connect"), "", 403, "member"},
		{"", "GET /sandboxes/i7x2nope", "", 404, ""},
		{"", "GET /volumes", "", 400, "does not support"},
		{"", "POST /v2/sandboxes", `{"templateID": "desktop"}`, 404, "template build"},
		{"", "POST /v2/sandboxes", `{"gpu": 1}`, 400, `"gpu"`},
		{"", "POST /v2/sandboxes", `{"timeout": -1}`, 400, "timeout"},
		{"", "POST /v2/sandboxes", `{"iam": {"tokens": {}}}`, 400, "iam"},
		{"", "POST /v2/sandboxes", `{"volumeMounts": [{}]}`, 400, "volumes"},
		{"", "POST /v2/sandboxes", `{"autoResume": {"enabled": true}}`, 400, "autoPause"},
		{"", "POST /v2/sandboxes", `{"network": {"httpsPorts": [443]}}`, 400, "httpsPorts"},
		{"", "POST /v2/sandboxes", `{"network": {"maskRequestHost": "a\r\nb: c"}}`, 400, "maskRequestHost"},
		{"", "PUT " + b.Path("/network"), `{"rules": {"a.test": []}}`, 400, "secret"},
		{"", "PUT " + b.Path("/paused-retention"), `{"pausedRetentionSeconds": 5}`, 400, "pausedRetentionSeconds"},
		{"", "POST " + b.Path("/pause"), "", 409, "paused"},
		{"", "POST " + b.Path("/timeout"), `{}`, 400, "timeout"},
		{"", "POST /v2" + b.Path("/connect"), `{"cpuCount": 7}`, 400, "boots"},
		{"", "GET /v2/sandboxes?limit=101", "", 400, "limit"},
		{"", "GET /v2/sandboxes?nextToken=x", "", 400, "nextToken"},
		{"", "GET /v2/sandboxes?state=asleep", "", 400, "state"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		answer := s.e2b(cmp.Or(c.key, bootstrapKey)).call(method, path, c.body)
		var failure struct {
			Code    int
			Message string
		}
		must(t, json.Unmarshal(answer.Body, &failure))
		if answer.Status != c.status || failure.Code != c.status || !strings.Contains(failure.Message, c.cause) {
			t.Errorf("%s %s: got %d %s", c.route, c.body, answer.Status, answer.Body)
		}
	}
}

func TestAnE2BClientIsToldToWaitAtItsQuota(t *testing.T) {
	s := start(t)
	s.Call("PATCH", apitest.OurTeam, object{"quota": object{"vcpu": 1}}).Is(200)
	s.e2b(bootstrapKey).call("POST", "/v2/sandboxes", `{"cpuCount": 2}`).Says(429, "maximum number of concurrent")
}

func TestAnE2BListSkipsNothingWhileItsSandboxesAreKilled(t *testing.T) {
	s, _ := startFrozen(t) // so that all are of one age
	e2b := s.e2b(bootstrapKey)
	labels := map[string]string{"who & why": "Zoé = 100%+"}
	var want []string
	for range 5 {
		want = append(want, s.paused(object{"metadata": labels}).ID)
	}
	s.paused(nil)
	inner := url.Values{url.PathEscape("who & why"): {url.PathEscape(labels["who & why"])}}
	query := "limit=2&order=asc&metadata=" + url.QueryEscape(inner.Encode())
	if ids, _ := e2b.list(query + "&state=running"); ids != nil {
		t.Errorf("these are listed as running: %v", ids)
	}
	if ids, _ := e2b.list(query + "&template=other"); ids != nil {
		t.Errorf("these are listed for another template: %v", ids)
	}
	var got []string
	for next, pages := "", 0; pages == 0 || next != "" && pages < 5; pages++ {
		var ids []string
		ids, next = e2b.list(query + "&nextToken=" + next)
		for _, id := range ids {
			e2b.call("DELETE", "/sandboxes/"+ident.SandboxID(id, ""), "").Is(204)
		}
		got = append(got, ids...)
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	e2b.call("DELETE", "/sandboxes/"+want[0], "").Is(404)
}

func TestTheCLIAndTheDashboardGiveE2BsVariables(t *testing.T) {
	s := start(t)
	domain := "E2B_DOMAIN=" + s.site.Authority()
	s.cli().Prints(domain+"\nE2B_API_KEY="+ident.Key(bootstrapKey), "key", "e2b")
	admin := s.person("admin")
	admin.Page("/connect?with=e2b").Says(200, domain)
	admin.Submit("/team/keys", "name", "e2b", "role", "member").Says(200, "E2B_API_KEY=e2b_")
}

func TestE2BChangesRulesRetentionAndSnapshots(t *testing.T) {
	s := start(t)
	e2b, b := s.e2b(bootstrapKey), s.paused(nil)
	e2b.call("PUT", b.Path("/network"), `{"allowOut": ["good.test"], "allow_internet_access": false}`).Is(204)
	e2b.call("PUT", b.Path("/paused-retention"), `{"pausedRetentionSeconds": 7200}`).Is(204)
	got := e2b.get(b)
	if fmt.Sprint(got.Network) != "{[good.test] [0.0.0.0/0]}" || got.ExpiresAt == nil || got.Domain != s.site.Authority() {
		t.Errorf("got %+v", got)
	}
	e2b.call("PUT", b.Path("/network"), `{}`).Is(204)
	e2b.call("PUT", b.Path("/paused-retention"), `{"pausedRetentionSeconds": null}`).Is(204)
	if got := e2b.get(b); fmt.Sprint(got.Network) != "{[] []}" || got.ExpiresAt != nil {
		t.Errorf("got %+v", got)
	}

	older, newer := s.snapshot(b), s.snapshot(b)
	s.Call("PATCH", older.Path(), object{"name": "Ready"}).Is(200)
	first := e2b.call("GET", "/snapshots?limit=1", "").Is(200)
	second := e2b.call("GET", "/snapshots?limit=1&nextToken="+first.Header.Get("X-Next-Token"), "").Is(200)
	if !first.Has(newer.ID) || !second.Has(older.ID) || second.Header.Get("X-Next-Token") != "" {
		t.Errorf("the pages are %s and %s", first.Body, second.Body)
	}
	e2b.call("DELETE", "/templates/:default", "").Is(404)
	e2b.call("POST", b.Path("/snapshots"), `{"name": "codex"}`).Says(400, "would hide")
	e2b.call("DELETE", "/templates/ready:default", "").Is(204)
	e2b.call("DELETE", "/templates/"+older.ID, "").Is(404)
	s.Call("GET", newer.Path(), nil).Is(200)
}

func TestOnlyASandboxsSecretAddressOpensItsPorts(t *testing.T) {
	s := start(t)
	e2b, b, plain := s.e2b(bootstrapKey), s.withAddress(core.PublicAccess), s.paused(nil)
	made := e2b.get(b)
	if !regexp.MustCompile(`^[a-z0-9]{57}$`).MatchString(made.SandboxID) {
		t.Fatalf("the id is %q", made.SandboxID)
	}
	_, secret := ident.ParseSandboxID(made.SandboxID)
	visit := func(port int, id string, headers ...string) apitest.Answer {
		return e2b.visitor.Get(s.site.Origin(fmt.Sprint(port, "-", id)), headers...)
	}
	// Only a visitor who is let in learns that the sandbox is paused.
	visit(80, made.SandboxID).Says(503, "paused")
	visit(49999, made.SandboxID, "X-Access-Token", made.EnvdAccessToken).Says(503, "paused")
	visit(49999, made.SandboxID).Is(401)
	visit(8888, made.SandboxID).Is(401)
	visit(0, made.SandboxID).Is(404)
	visit(0, b.ID).Is(404)
	for _, id := range []string{b.ID, made.SandboxID[:32], made.SandboxID[:56], ident.SandboxID(plain.ID, secret)} {
		visit(3000, id).Is(404)
	}
	visit(3000, e2b.get(s.withAddress(core.PrivateAccess)).SandboxID).Says(403, "E2B-Traffic-Access-Token")

	_, viewer := s.NewKey(object{"name": "viewer", "role": "viewer"})
	for _, path := range []string{b.Path(""), "/v2/sandboxes"} {
		if answer := s.e2b(viewer.Key).call("GET", path, "").Is(200); answer.Has(secret) || answer.Has("envdAccessToken") {
			t.Errorf("a viewer is shown %s", answer.Body)
		}
	}
	e2b.call("POST", "/sandboxes/"+made.SandboxID+"/pause", "").Is(409)
	s.Call("GET", "/sandboxes/"+made.SandboxID, nil).Is(404)
	if log := linesWith(serverLog.String(), b.ID+"/pause"); log == "" || strings.Contains(serverLog.String(), secret) {
		t.Errorf("the log has the secret, or lacks the request: %s", log)
	}

	s.cli().Run("preview", b.ID, "--rotate")
	s.cli().Fails(1, "no secret address", "preview", plain.ID, "--rotate")
	visit(3000, made.SandboxID).Is(404)
	s.stop()
	s.startServices()
	visit(3000, made.SandboxID).Is(404)
	renewed := e2b.get(b).SandboxID
	visit(3000, renewed).Says(503, "paused")

	member := s.person("member")
	member.Page(b.Path("/previews")).Says(200, "Revoke the address")
	member.Submit(b.Path("/address/rotate")).Says(200, "stopped working")
	visit(3000, renewed).Is(404)
}
