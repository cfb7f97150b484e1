package eventtext

import (
	"strings"
	"testing"

	"emberbox/core"
)

func event(action core.Action, details ...string) core.Event {
	return core.NewEvent(core.Actor{}, action, details...)
}

func failed(e core.Event, why string) core.Event {
	e.Error = why
	return e
}

// The rows that have no old_name, title or old rules are as the last release stored them.
func TestEventsReadAsPlainWords(t *testing.T) {
	const cached = core.CachedPrefix + "44fc0123456789ab"
	for _, c := range []struct {
		event core.Event
		want  string
	}{
		{event(core.DidUpdate, "timers", `{"idle_timeout_seconds":20}`), "Settings changed: pause when idle for 20s"},
		{
			event(core.DidUpdate, "timers", `{"timeout_seconds":null,"checkpoints":{"interval_seconds":3600,"keep":3}}`),
			"Settings changed: no limit on running time · checkpoint every 1h, keep 3",
		},
		{
			event(core.DidUpdate, "name", "b", "preview_access", "public"),
			"Settings changed: named b · previews are public by default",
		},
		{event(core.DidUpdate, "name", "100%", "old_name", "50%"), "Settings changed: renamed from 50% to 100%"},
		{event(core.DidChangeNetwork), "Network changed: allows every public host"},
		{event(core.DidChangeNetwork, "deny_out", "0.0.0.0/0"), "Network changed: allows no host"},
		{
			event(core.DidChangeNetwork, "deny_out", "192.0.2.0/24", "old_allow_out", "a.test, b.test"),
			"Network changed: allows every public host, and denies 192.0.2.0/24 · before: allows only a.test, b.test",
		},
		{
			event(core.DidRefuseHost, "host", "192.0.2.1", "port", "443", "kind", "connection", "reason", "cidr"),
			"Host refused: 192.0.2.1 · port 443 · its address is denied",
		},
		{
			event(core.DidChangeTeam, "name", "ops", "quota", "0 sandboxes, 0 vCPU, 0 MiB, 0 snapshots"),
			"Team changed: ops · quota: no limits",
		},
		{
			event(core.DidChangeTeam, "name", "ops", "old_name", "dev", "quota", "10 sandboxes, 0 vCPU, 0 MiB, 20 snapshots"),
			"Team changed: ops · renamed from dev · quota: 10 sandboxes, 20 snapshots, and no other limit",
		},
		{event(core.DidEndBuild, "name", cached, "template_id", "t"), "Template built: a cached image"},
		{event(core.DidEndBuild, "name", cached, "title", "alpine + codex"), "Template built: the cached image alpine + codex"},
		{
			failed(event(core.DidEndBuild, "name", "web"), "image_pull_failed: no such image"),
			"Template build failed: web · no such image",
		},
		{failed(event(core.DidEndBuild, "name", "web"), "start_cmd_failed"), "Template build failed: web · start command failed"},
		{failed(event(core.DidCreate), `template "`+cached+`" did not build`), "Not created: a cached image did not build"},
		{event(core.DidBindSecret, "secret_name", "openai", "secret_id", "s", "env_key", "KEY"), "Secret bound: openai · as KEY"},
		{event(core.DidPublishPort, "port", "3000", "access", "private"), "Port published: port 3000 · private"},
		{event(core.DidEndTry, "attempts", "3", "succeeded", "2"), "Try ended: 3 attempts · 2 succeeded"},
		{
			event(core.DidRecover, "node", "n1", "checkpoint_at", "2026-03-02T09:41:07Z", "age_seconds", "120",
				"node_seen_at", "2026-03-02T09:42:00Z"),
			"Recovered: node n1 was lost · went back to the checkpoint of 2 Mar 2026, 09:41 UTC, which was 2m old",
		},
		{event(core.DidChangeRole, "email", "a@example.com", "role", "admin"), "Member role changed: a@example.com · now admin"},
		{event(core.DidEndProcess, "name", "web", "status", "stopped"), "Process stopped: web"},
		{event(core.DidEndProcess, "name", "web", "status", "exited", "exit_code", "3"), "Process ended: web · exit code 3"},
		{event("later_action", "some_detail", "x"), "Later action: some detail: x"},
	} {
		if got := Headline(c.event) + ": " + Details(c.event); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestEveryActionReadsWithoutDetails(t *testing.T) {
	for _, action := range core.Actions {
		e := core.Event{Action: action, Cause: core.ByIdle}
		if text := Headline(e) + Details(e) + Who(e); Headline(e) == "" || strings.ContainsAny(text, "_%{") {
			t.Errorf("%s reads %q", action, text)
		}
	}
}
