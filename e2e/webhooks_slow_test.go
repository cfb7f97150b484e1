//go:build slow

package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/testenv/internet"
	"emberbox/testenv/services"
	"emberbox/vm/tool"
)

func TestSlowAWebhookIsToldWhenWorkEndsOrNeedsHelp(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	t.Cleanup(c.deleteEverything)
	h, b := c.hook(), c.create(object{"agent": shellAgent})
	defer c.Call("DELETE", h.path(""), nil)
	told := func(eventType string, metadata ...string) {
		t.Helper()
		got := h.AwaitType(t, eventType)
		must(t, got.Verify(h.Secret))
		for i := 0; i < len(metadata); i += 2 {
			if got.Data.Metadata[metadata[i]] != metadata[i+1] {
				t.Errorf("got %s, want %q in it", got.Body, metadata)
			}
		}
	}

	told("sandbox.run_ended", "run_id", b.ask("exit 3", nil).ID, "status", "failed")
	b.Call("POST", b.Path("/tries"), object{"prompts": []string{"touch good", "exit 1"}, "check": "test -e good"}).Is(201)
	told("sandbox.try_ended", "attempts", "2", "succeeded", "1", "passed", "1")
	b.mute()
	told("sandbox.guest_unresponsive")
	s.signalVMM(t, b, syscall.SIGKILL)
	told("sandbox.crashed")

	// An agent's sandbox has built a template of the system's already.
	builds := c.hook("template.build_ended")
	defer c.Call("DELETE", builds.path(""), nil)
	c.template("announced", object{"from": tinyImage(t, "announced:1", v1.Config{})}).ready()
	if got := builds.AwaitType(t, "template.build_ended"); got.Data.Metadata["name"] != "announced" || got.Data.Error != "" {
		t.Errorf("got %s", got.Body)
	}
}

func TestSlowAWebhookOutlastsABackupAndANewMasterKey(t *testing.T) {
	s, file := private(t, 8*core.GiB), filepath.Join(t.TempDir(), "all.backup")
	h := s.client(t).hook("team.key_created")
	h.Hang()
	s.client(t).newKey(object{})
	pending := h.Await(t, 1)[0]
	s.operator(t).Run("backup", file)
	s.client(t).Call("DELETE", h.path(""), nil).Is(204)

	restored := unstarted(t, tool.MkfsXFS)
	restored.Run("restore", file)
	restored.Run("rotate-key")
	h.Answer(200)
	before := len(h.Requests())
	restored.serve()
	got := h.Await(t, before+1)[before]
	if must(t, got.Verify(h.Secret)); got.ID() != pending.ID() {
		t.Errorf("the restored server sent %s", got.Body)
	}
}

func TestSlowOneNodeOfAFleetSendsEachDelivery(t *testing.T) {
	testenv.NeedVMs(t)
	f := newFleetWithoutBucket(t)
	f.bucket = services.StartMemoryS3(t, internet.OnLAN)
	f.start(t, 2)
	h, events := f.client(t).hook("team.key_created"), 0
	happenOn := func(nodes ...*node) {
		for range 10 {
			for _, n := range nodes {
				n.client(t).newKey(object{})
				events++
			}
		}
		eventually(t, "all are delivered", func() bool { return len(h.deliveries(nodes[0].client(t), "delivered")) == events })
	}
	happenOn(f.nodes...)
	// One of the two leads, so the other must take over at some point.
	for _, n := range f.nodes {
		n.kill()
		happenOn(f.other(n))
		n.join(t)
	}
	if got := len(h.Requests()); got != events {
		t.Errorf("%d events made %d requests", events, got)
	}
}

func TestSlowAnAdminAddsTestsAndRemovesAWebhook(t *testing.T) {
	cli := newOperator(t)
	c, b := cli.server.client(t), signedIn(cli, "admin", "Wes Watcher")
	b.follow("Team")
	b.follow("Webhooks")
	b.inspect("team-webhooks-empty")
	b.click("Add a webhook")
	b.fill("Name", "alerts", "URL", "https://good.test/from-the-dashboard", "Other events", "team.key_created")
	b.click("A sandbox was refused a host")
	b.inspect("dialog-add-a-webhook")
	b.click("Add the webhook")
	b.revealed()
	b.shows("table", "network.refused")
	c.newKey(object{})
	b.shows("table", "Delivered")
	b.inspect("team-webhooks")

	b.follow("alerts")
	b.click("Send again team.key_created")
	b.shows("#toasts", "Delivered")
	c.Call("POST", "/webhooks", object{"name": "absent", "url": "https://absent.invalid"}).Is(201)
	defer c.Call("DELETE", "/webhooks/absent", nil)
	b.click("Send a test")
	b.shows("#deliveries", "team.webhook_test")
	b.inspect("team-webhook")
	b.click("Remove")
	b.clickOne("#confirm button", "Remove")
	b.shows("table", "absent")
	c.Call("GET", "/webhooks/alerts", nil).Is(404)

	b.follow("absent")
	b.click("Send a test")
	b.shows("dialog[open]", "no IPv4 address")
	b.inspect("dialog-not-delivered")
}
