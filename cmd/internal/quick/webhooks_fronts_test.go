package quick

import (
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"emberbox/cmd/internal/cli"
	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
)

func TestCLIWebhooks(t *testing.T) {
	s := start(t).openLoopback()
	c, far := s.cli(), listen(t)
	c.Prints("network.refused\n", "webhook", "types")
	secret := piped(far.url+"\r\n", c).Run("webhook", "add", "ci", "--event", "sandbox.updated,paused")
	c.Prints("the receiver answered 200", "webhook", "test", "CI")
	must(t, far.Requests()[0].Verify(strings.TrimSpace(secret)))

	s.rename(s.paused(nil), "news")
	sent := far.AwaitType(t, "sandbox.updated")
	c.Prints(sent.ID(), "webhook", "deliveries", "ci")
	c.Prints("sandbox.updated,sandbox.paused", "webhook", "ls")
	c.Prints("delivered", "webhook", "resend", "ci", sent.ID())
	far.Answer(503)
	c.Fails(1, "503 Service Unavailable", "webhook", "test", "ci")
	if failed := apitest.JSONOf[[]api.Delivery](c, "webhook", "deliveries", "ci", "--status", "failed"); len(failed) != 1 {
		t.Errorf("the failed deliveries are %+v", failed)
	}
	c.Prints("removed ci", "webhook", "rm", "ci")
	c.Fails(1, "there is no webhook", "webhook", "test", "ci")
	c.Fails(1, "https://", "webhook", "add", "no-url")

	far.Answer(200)
	if printed := c.Run("webhook", "add", "chat", far.url, "--format", "Slack"); printed != "" {
		t.Errorf("for Slack it printed %q", printed)
	}
	c.Run("webhook", "test", "chat")
	if requests := far.Requests(); !strings.Contains(string(requests[len(requests)-1].Body), `"text":"Webhook test: chat"`) {
		t.Errorf("Slack got %s", requests[len(requests)-1].Body)
	}
}

// following runs a command until it ends or the test does, and returns its stdout and its exit code to come.
func (s *server) following(args ...string) (*testenv.Buffer, <-chan int) {
	stdout, code, ended := new(testenv.Buffer), make(chan int, 1), make(chan struct{})
	console := command.Console{
		Env:    map[string]string{"EMBERBOX_URL": s.BaseURL, "EMBERBOX_API_KEY": bootstrapKey},
		Stdout: stdout, Stderr: s.t.Output(),
	}
	go func() {
		defer close(ended)
		code <- cli.Run(s.t.Context(), "test", args, console)
	}()
	s.t.Cleanup(func() { <-ended })
	return stdout, code
}

func TestCLIFollowsEvents(t *testing.T) {
	s := start(t)
	b, other := s.paused(nil), s.paused(nil)
	s.rename(b, "past")
	s.rename(other, "other")
	s.cli().Prints("to other", "events")
	one, code := s.following("events", b.ID, "--follow", "--json")
	team, _ := s.following("events", "-f")
	eventually(t, "both have printed the past", func() bool {
		return strings.Contains(one.String(), "past") && strings.Contains(team.String(), "to other")
	})
	s.rename(other, "elsewhere")
	s.rename(b, "present")
	s.Call("DELETE", b.Path(""), nil).Is(204)

	eventually(t, "the sandbox's follower has ended", func() bool { return len(code) > 0 })
	var seen []string
	for line := range strings.Lines(one.String()) {
		var event api.Event
		must(t, json.Unmarshal([]byte(line), &event))
		seen = append(seen, string(event.Action)+" "+*event.SandboxName)
	}
	if exit := <-code; exit != 0 || !slices.Equal(seen, []string{"updated past", "updated present", "deleted present"}) {
		t.Errorf("it printed %q, and exited with %d", seen, exit)
	}
	s.rename(other, "later")
	eventually(t, "the team's follower goes on", func() bool { return strings.Contains(team.String(), "to later") })
	got := team.String()
	if strings.Count(got, " Settings changed ") != 5 || !regexp.MustCompile(`present +Deleted`).MatchString(got) {
		t.Errorf("the team's follower printed:\n%s", got)
	}
}

func TestWebhookPages(t *testing.T) {
	s := start(t).openLoopback()
	admin, far := s.person("admin"), listen(t)
	reads(admin.Page("/team/webhooks"), "No webhooks")
	omits(s.person("member").Page("/team"), "/team/webhooks")
	admin.Submit("/team/webhooks", "name", "none", "url", far.url).Says(400, "at least one event")
	added := admin.Submit("/team/webhooks",
		"name", markup, "url", far.url, "event", "sandbox.crashed", "more_events", "updated, secret.created").Is(200)
	secret := regexp.MustCompile(`whsec_[\w+/=]+`).FindString(html.UnescapeString(string(added.Body)))
	page := "/team/webhooks/" + apitest.Get[[]api.Webhook](s.Client, "/webhooks")[0].ID

	far.Answer(500)
	s.rename(s.paused(nil), markup)
	sent := far.AwaitType(t, "sandbox.updated")
	must(t, sent.Verify(secret))
	eventually(t, "the page shows the failure", func() bool { return admin.Page(page).Has("500 Internal Server Error") })
	reads(admin.Page("/team/webhooks"), markup, "sandbox.crashed, sandbox.updated, secret.created", "Pending")
	reads(admin.Submit(page+"/test"), "Not delivered", "500")

	far.Answer(200)
	admin.Submit(page+"/resend", "delivery", sent.ID()).Says(200, "Delivered")
	reads(admin.Page(page), "sandbox.updated "+markup+" Delivered", "team.webhook_test Failed")
	omits(admin.Page(page+"?status=failed"), sent.ID())
	admin.Submit(page+"/remove").Says(200, "removed")
	admin.Page(page).Is(404)
}
