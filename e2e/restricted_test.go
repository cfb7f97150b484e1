package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func (b box) share(key apiKey) { b.call("POST", b.path("/shares"), object{"key": key.ID}).is(200) }

// holds says what a sandbox may reach, and which variables have secrets.
func (b box) holds() string {
	var variables []string
	for _, bound := range b.Secrets {
		variables = append(variables, bound.EnvKey)
	}
	return fmt.Sprint(b.Network.AllowOut, variables)
}

func TestARestrictedKeyGetsNoMoreThanASharedSandboxHasNow(t *testing.T) {
	s := alongside(t)
	c, v := s.client(t), s.visitor(t, false)
	agent, key := c.newKey(object{"ceiling": object{"allow_out": []string{"all"}}})
	bound := c.secret(object{"name": "restricted", "value": newKey(), "provider": "openai"})
	ours := c.create(object{"key": "restricted-test", "secrets": object{"KEPT": bound.Name, "GONE": c.secret(object{"name": "unbound", "value": newKey(), "provider": "openai"}).Name}})
	ours.serveApp("127.0.0.1:3000")
	open := ours.snapshot(nil)
	ours.setRules("good.test", "extra.test")
	ours.call("DELETE", ours.path("/secrets/GONE"), nil).is(204)
	ours.publish(object{"port": 3001, "access": "public"})
	agent.call("POST", "/sandboxes", object{"key": "restricted-test"}).fails(409, "conflict", "not shared")
	agent.call("POST", "/sandboxes", object{"from_snapshot": open.ID}).fails(404, "not_found", "snapshot")

	ours.share(key)
	b := agent.find(ours.ID)
	for _, refused := range []answer{
		b.call("POST", b.path("/network/allow"), object{"rules": []string{"other.test"}}), b.call("POST", b.path("/network/allow"), object{"rules": []string{"all"}}),
		b.call("PATCH", b.path(""), allowing()), b.call("POST", "/sandboxes", object{"from_snapshot": open.ID, "network": rules{}}),
		b.call("POST", b.path("/secrets"), object{"env_key": "MORE", "secret_name": bound.Name}), b.call("POST", "/sandboxes", object{"secrets": object{"KEY": bound.Name}}),
		b.call("POST", "/sandboxes", object{"credentials": object{"OPENAI_API_KEY": newKey()}}), b.call("POST", "/sandboxes", object{"image": "registry.test/none"}),
		b.call("POST", b.path("/preview-ports"), object{"port": 3000, "access": "public"}), b.call("POST", b.path("/preview-ports"), object{"port": 3001, "wake": true}),
		b.call("PATCH", b.path(""), object{"preview_access": "public"}), b.call("POST", "/sandboxes", object{"preview_access": "public"}),
		b.call("POST", b.path("/shares"), object{"key": key.ID}),
	} {
		refused.fails(403, "forbidden", "restricted")
	}
	b.call("POST", b.path("/network/deny"), object{"rules": []string{"extra.test"}}).is(200)
	fork := agent.forkOf(open.path(), 1)[0]
	t.Cleanup(func() { c.call("DELETE", fork.path(""), nil) })
	if fork.holds() != "[good.test] [KEPT]" {
		t.Errorf("the fork of an open snapshot has %s", fork.holds())
	}
	fork.fetches("https://other.test/restricted", "Could not resolve")
	fork.call("PATCH", fork.path(""), allowing()).fails(403, "forbidden", "restricted")

	// The sandbox's own default does not make the key's port public.
	ours.call("PATCH", ours.path(""), object{"preview_access": "public"}).is(204)
	address, token := b.publish(object{"port": 3000}).URL, b.previewToken("token", nil).Token
	v.get(address).is(401)
	awaitPreviewCut, command := v.streams(address, tokenHeader, token), b.stream(script("echo began; sleep 999"))
	command.next()
	if listed := agent.list(""); len(listed) != 2 {
		t.Errorf("it lists %+v", listed)
	}

	ours.call("DELETE", ours.path("/shares/"+key.ID), nil).is(204)
	awaitPreviewCut()
	v.get(address, tokenHeader, token).is(401)
	if end := command.rest(); end.Code != "sandbox_interrupted" {
		t.Errorf("the command ended with %+v", end)
	}
	for _, lost := range []box{b, fork} {
		lost.call("GET", lost.path(""), nil).fails(404, "not_found", "no sandbox")
		lost.call("POST", "/exec", script("true")).fails(401, "", "no longer shared")
	}
	if log := string(agent.call("GET", "/activity", nil).is(200).body); log != "[]" {
		t.Errorf("it still reads %.300s", log)
	}
}

func TestARestrictedKeyWorksUpToItsCeiling(t *testing.T) {
	c := alongside(t).client(t)
	value := newKey()
	own := c.secret(object{"name": "in-the-ceiling", "value": value, "hosts": []string{"good.test"}, "auth": object{"type": "bearer"}})
	agent, _ := c.newKey(object{"ceiling": object{"allow_out": []string{"good.test"}, "secrets": []string{own.ID}}})
	if listed := as[[]secret](agent.call("GET", "/secrets", nil).is(200)); len(listed) != 1 || listed[0].ID != own.ID {
		t.Errorf("it lists %+v", listed)
	}
	agent.call("POST", "/sandboxes", allowing("other.test")).fails(403, "forbidden", "good.test")
	b := agent.create(object{"secrets": object{"KEY": own.Name}})
	b.fetches(`-H "Authorization: Bearer $KEY" https://good.test/ceiling`, "hello")
	sharedWorld(t).gotKey(t, "/ceiling", value)
	b.setRules("GET https://good.test/")
	b.setRules("good.test")

	// Once a member has closed it, it stays closed.
	c.call("POST", b.path("/network/deny"), object{"rules": []string{"all"}}).is(200)
	b.call("PATCH", b.path(""), allowing("good.test")).fails(403, "forbidden", "refuses now")
}

func TestCLIKeysAndShares(t *testing.T) {
	cli := newOperator(t)
	b := cli.create("to-share")
	admin, agent := cli, cli
	admin.env = []string{"EMBERBOX_API_KEY=" + cli.run("key", "create", "cli-admin", "--role", "Admin", "--expires", "1h")}
	agent.env = []string{"EMBERBOX_API_KEY=" + admin.run("key", "create", "cli-agent", "--allow", "good.test")}
	cli.prints("member, restricted", "key", "ls")
	agent.fails(1, "no sandbox", "inspect", b.ID)
	cli.prints("cli-agent", "share", "to-share", "CLI-Agent")
	agent.prints("to-share", "ls")

	rotated := admin.run("key", "rotate", "cli-agent")
	agent.fails(1, "does not know", "ls")
	agent.env = []string{"EMBERBOX_API_KEY=" + rotated}
	agent.prints("hello", "exec", "to-share", "echo hello")
	cli.run("unshare", "to-share", "cli-agent")
	if listed := cli.run("share", "to-share"); strings.Contains(listed, "cli-agent") {
		t.Errorf("it is still shared: %s", listed)
	}

	cli.fails(1, `the member key "cli-agent"`, "key", "rm", "cli-admin")
	agent.run("ls")
	cli.prints("revoked cli-admin", "key", "rm", "cli-admin", "--yes")
	agent.fails(1, "does not know", "ls")

	// The CLI goes on working when it rotates its own key.
	before := cli.server.config(t).APIKey
	for _, key := range jsonOf[[]struct {
		ID   string
		Self bool
	}](cli, "key", "ls") {
		if key.Self {
			cli.run("key", "rotate", key.ID)
		}
	}
	if cli.run("ls"); cli.server.config(t).APIKey == before {
		t.Error("the saved key was not rotated")
	}
}
