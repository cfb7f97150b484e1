package e2e

import (
	"strings"
	"testing"
)

func TestAnAuditTrailOutlivesItsSecret(t *testing.T) {
	cli := newOperator(t)
	c := cli.server.client(t)
	b, leaked, _ := c.brokered(object{"credentials": object{"OWN": object{"value": newKey(), "hosts": []string{"good.test"}}}})
	b.fetches(withKey+`https://good.test/first --next -H "Authorization: Bearer $OWN" https://good.test/own`, "hello")
	trail := func(ref string) (paths string) {
		for _, row := range as[[]traffic](c.call("GET", "/secrets/"+ref+"/audit", nil).is(200)) {
			paths += row.Path
		}
		return paths
	}
	c.call("DELETE", leaked.path(""), nil).is(204)
	c.call("GET", leaked.path(""), nil).is(404)
	if users := as[[]object](c.call("GET", leaked.path("/sandboxes"), nil).is(200)); trail(leaked.Name) != "/first" || len(users) != 1 {
		t.Errorf("once revoked, its trail is %q and its sandboxes are %v", trail(leaked.Name), users)
	}

	successor := c.secret(object{"name": leaked.Name, "value": newKey(), "hosts": []string{"good.test"}})
	b.call("POST", b.path("/secrets"), object{"env_key": "NEXT", "secret_name": leaked.Name}).is(201)
	b.fetches(`-H "Authorization: Bearer $NEXT" https://good.test/second`, "hello")
	own := b.Secrets[1].SecretID
	b.remove()
	for ref, want := range map[string]string{leaked.Name: "/second/first", leaked.ID: "/first", successor.ID: "/second", own: "/own"} {
		if got := trail(ref); got != want {
			t.Errorf("the trail of %s is %q, want %q", ref, got, want)
		}
		c.otherTeam().call("GET", "/secrets/"+ref+"/audit", nil).is(404)
	}
	c.call("GET", "/secrets/never/audit", nil).is(404)
	cli.prints(leaked.ID, "secret", "ls", "--revoked")
	cli.prints("GET good.test/first", "secret", "audit", leaked.ID, "--all")

	admin := cli.server.person(t, c.invite("admin"), "Auditor Ames")
	for path, want := range map[string]string{"/secrets?revoked=1": leaked.ID, "/secrets/" + leaked.ID: "good.test/first"} {
		if page := admin.page(path).is(200); !strings.Contains(string(page.body), want) {
			t.Errorf("the page %s lacks %s", path, want)
		}
	}
}

func TestAnImportReplacesASecretOnlyWhenAsked(t *testing.T) {
	cli := newOperator(t)
	c := cli.server.client(t)
	t.Cleanup(func() { cli.try("secret", "rm", "XAI_API_KEY", "RESEND_API_KEY", "LINEAR_API_KEY") })
	live := c.secret(object{"name": "EXA_API_KEY", "value": newKey()})
	rotations := func() (n int) {
		for _, event := range as[[]object](c.call("GET", "/activity?category=secret", nil).is(200)) {
			if event["action"] == "secret_rotated" && event["secret_name"] == live.Name {
				n++
			}
		}
		return n
	}

	cli.stdin = "EXA_API_KEY=stale\nXAI_API_KEY=new"
	stdout, stderr, code := cli.try("secret", "import", "-")
	if code != 1 || !strings.Contains(stderr, "not replaced: EXA_API_KEY;") || !strings.Contains(stdout, "XAI_API_KEY") || rotations() != 0 {
		t.Errorf("exit %d: %s%s", code, stdout, stderr)
	}
	cli.stdin = "EXA_API_KEY=fresh\nRESEND_API_KEY=new"
	type result struct{ Name, Result string }
	got := jsonOf[[]result](cli, "secret", "import", "-", "--replace")
	if len(got) != 2 || got[0] != (result{"RESEND_API_KEY", "added"}) || got[1] != (result{"EXA_API_KEY", "replaced"}) || rotations() != 1 {
		t.Errorf("with --replace: %v", got)
	}

	admin := cli.server.person(t, c.invite("admin"), "Importer Ives")
	page := string(admin.post(admin.root+"/secrets/import", "text", "EXA_API_KEY=stale\nLINEAR_API_KEY=new").is(200).body)
	if !strings.Contains(page, "Not replaced: EXA_API_KEY.") || !strings.Contains(page, "Added:</strong> LINEAR_API_KEY<") || rotations() != 1 {
		t.Errorf("the dashboard answered %s", page)
	}
	page = string(admin.post(admin.root+"/secrets/import", "text", "EXA_API_KEY=fresher", "replace", "on").is(200).body)
	if !strings.Contains(page, "Replaced:</strong> EXA_API_KEY<") || strings.Contains(page, "Added") || rotations() != 2 {
		t.Errorf("asked to replace, the dashboard answered %s", page)
	}
}
