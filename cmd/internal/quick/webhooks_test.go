package quick

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/forward"
	"emberbox/secrets/vault"
	"emberbox/server/api"
	"emberbox/testenv/apitest"
	"emberbox/testenv/receiver"
)

// openLoopback restarts the services as an operator would, to let them reach the test's own receivers.
func (s *server) openLoopback() *server {
	s.stop()
	s.opened = []string{"127.0.0.1"}
	s.startServices()
	return s
}

// listening is a receiver on loopback. Its URL ends in a token, as Slack's do.
type listening struct {
	*receiver.Receiver
	url, token string
}

func listen(t *testing.T) listening {
	l := listening{Receiver: new(receiver.Receiver), token: rand.Text()}
	far := httptest.NewServer(l.Receiver)
	t.Cleanup(far.Close)
	t.Cleanup(far.CloseClientConnections)
	l.url = far.URL + "/services/" + l.token
	return l
}

// hook is a webhook of the first team, with its receiver.
type hook struct {
	api.Webhook
	listening
	s *server
}

func (s *server) hook(name string, events ...string) hook {
	s.t.Helper()
	l := listen(s.t)
	added := s.Call("POST", "/webhooks", object{"name": name, "url": l.url, "events": events}).Is(201)
	return hook{Webhook: apitest.As[api.Webhook](added), listening: l, s: s}
}

func (h hook) path(rest string) string { return "/webhooks/" + h.ID + rest }

func (h hook) get() api.Webhook { return apitest.Get[api.Webhook](h.s.Client, h.path("")) }

func (h hook) deliveries(status string) []api.Delivery {
	return apitest.Get[[]api.Delivery](h.s.Client, h.path("/deliveries?status="+status))
}

// attempt posts to the webhook's test, or to a resend.
func (h hook) attempt(rest string) api.Delivery {
	h.s.t.Helper()
	return apitest.As[api.Delivery](h.s.Call("POST", h.path(rest), nil).Is(200))
}

// awaitAttempts moves a frozen clock by the second, until the latest delivery has had so many attempts.
func (h hook) awaitAttempts(clock *clockwork.FakeClock, attempts int) api.Delivery {
	h.s.t.Helper()
	var latest *api.Delivery
	eventually(h.s.t, fmt.Sprint("there has been attempt ", attempts), func() bool {
		clock.Advance(time.Second)
		latest = h.get().Latest
		return latest.Attempts >= attempts
	})
	return *latest
}

func (s *server) rename(b apitest.Sandbox, name string) {
	s.t.Helper()
	s.Call("PATCH", b.Path(""), object{"name": name}).Is(204)
}

func TestAWebhookGetsItsTeamsChosenEventsSigned(t *testing.T) {
	s := start(t).openLoopback()
	must(t, s.db.Settings.Set(t.Context(), db.DashboardSetting, s.BaseURL))
	b, other := s.paused(nil), s.otherTeam()
	s.rename(b, "too early")
	h, everything := s.hook("chosen", " Sandbox.Updated ", "updated"), s.hook("everything", "all")
	other.Call("PATCH", s.seed(other, core.Paused, nil).Path(""), object{"name": "theirs"}).Is(204)
	s.Secret(object{"name": "OPENAI_API_KEY", "value": apitest.SecretValue()})
	s.rename(b, "ours")

	got := h.Await(t, 1)[0]
	must(t, got.Verify(h.Secret))
	if got.Verify(everything.Secret) == nil {
		t.Error("two webhooks share a secret")
	}
	var body any
	must(t, json.Unmarshal(got.Body, &body))
	must(t, apitest.Spec().Components.Schemas["WebhookPayload"].Value.VisitJSON(body))
	event := apitest.Get[[]api.Event](s.Client, b.Path("/events"))[0]
	if got.Type != "sandbox.updated" || got.Data.ID != event.ID || got.Data.SandboxID != b.ID ||
		got.Data.Metadata["name"] != "ours" || got.Path != "/services/"+h.token {
		t.Errorf("got %s at %s, for %+v", got.Body, got.Path, event)
	}
	s.person("viewer").Get(got.Data.DashboardURL).Says(200, "ours")

	eventually(t, "it counts as delivered", func() bool { return len(h.deliveries("delivered")) == 1 })
	if all := h.deliveries(""); len(all) != 1 || all[0].ID != got.ID() || all[0].Attempts != 1 || all[0].ResponseStatus != 200 {
		t.Errorf("the deliveries are %+v", all)
	}
	var types []string
	for _, request := range everything.Await(t, 3)[:3] {
		types = append(types, request.Type)
	}
	if !slices.Equal(types, []string{"team.webhook_created", "secret.created", "sandbox.updated"}) {
		t.Errorf("the webhook for everything got %q", types)
	}
}

func TestADeliveryIsTriedForADayAndCanBeSentAgain(t *testing.T) {
	s, clock := startFrozen(t)
	h := s.openLoopback().hook("flaky", "sandbox.updated")
	h.Answer(500)
	s.rename(s.paused(nil), "news")

	delivery := h.awaitAttempts(clock, 1)
	for delivery.Status == core.DeliveryPending {
		if wait := delivery.NextAttemptAt.Sub(delivery.LastAttemptAt.Time); wait < 4*time.Second || wait > time.Hour {
			t.Fatalf("attempt %d is followed by a wait of %v", delivery.Attempts, wait)
		}
		clock.Advance(max(delivery.NextAttemptAt.Sub(clock.Now()), 0))
		delivery = h.awaitAttempts(clock, delivery.Attempts+1)
	}
	lasted := delivery.LastAttemptAt.Sub(delivery.Event.CreatedAt.Time)
	if delivery.Status != core.DeliveryFailed || lasted < day || lasted > day+2*time.Hour || delivery.ResponseStatus != 500 {
		t.Errorf("after %v it is %+v", lasted, delivery)
	}

	h.Answer(200)
	if again := h.attempt("/deliveries/" + delivery.ID + "/resend"); again.Status != core.Delivered || again.Error != "" {
		t.Errorf("sent again, it is %+v", again)
	}
	requests := h.Requests()
	first, last := requests[0], requests[len(requests)-1]
	signedAt, err := strconv.ParseInt(last.Header.Get("Webhook-Timestamp"), 10, 64)
	if len(requests) != delivery.Attempts+1 || last.ID() != first.ID() || !bytes.Equal(last.Body, first.Body) ||
		err != nil || signedAt != clock.Now().Unix() {
		t.Errorf("of %d requests, the first was %v %s, and the last %v %s",
			len(requests), first.Header, first.Body, last.Header, last.Body)
	}
}

func TestAReceiverCanAskForAPauseOrAnEnd(t *testing.T) {
	s, clock := startFrozen(t)
	h, b := s.openLoopback().hook("busy", "sandbox.updated"), s.paused(nil)
	h.Answer(429, "Retry-After", "600")
	s.rename(b, "first")
	refused := h.awaitAttempts(clock, 1)
	if wait := refused.NextAttemptAt.Sub(refused.LastAttemptAt.Time); wait != 10*time.Minute {
		t.Errorf("it waits for %v", wait)
	}

	h.Answer(410)
	s.rename(b, "second")
	eventually(t, "the webhook is turned off", func() bool {
		clock.Advance(time.Minute)
		return h.get().Disabled && h.get().Latest.Attempts > 0
	})
	if rested := h.get().Latest.LastAttemptAt.Sub(refused.LastAttemptAt.Time); rested < 10*time.Minute {
		t.Errorf("the next request came after %v", rested)
	}
	s.rename(b, "unheard")
	if all, failed := h.deliveries(""), h.deliveries("failed"); len(all) != 2 || len(failed) != 2 {
		t.Errorf("the deliveries are %+v", all)
	}
	s.Call("GET", "/activity?q=webhook_disabled", nil).Says(200, h.ID)

	h.Answer(200)
	h.attempt("/test")
	s.rename(b, "heard")
	if again := h.awaitAttempts(clock, 1); again.Status != core.Delivered || again.Event.Metadata["name"] != "heard" {
		t.Errorf("after a good test, the latest delivery is %+v", again)
	}
}

func TestADeadReceiverHoldsUpOnlyItsOwnDeliveries(t *testing.T) {
	s, clock := startFrozen(t)
	s.openLoopback()
	const events = 30
	dead, live, b := s.hook("dead", "sandbox.updated"), s.hook("live", "sandbox.updated"), s.paused(nil)
	dead.Hang()
	for i := range events {
		s.rename(b, fmt.Sprint("name ", i))
	}
	eventually(t, "the live receiver has them all", func() bool {
		clock.Advance(time.Second)
		return len(live.Requests()) == events && len(dead.Requests()) > 0
	})
	for i, request := range live.Requests() {
		if request.Data.Metadata["name"] != fmt.Sprint("name ", i) {
			t.Errorf("request %d is %s", i, request.Body)
		}
	}
	if pending := dead.deliveries("pending"); len(pending) != events || pending[0].Attempts > 0 {
		t.Errorf("the dead receiver's deliveries are %+v", pending)
	}
	s.Call("DELETE", dead.path(""), nil).Is(204)
}

func TestWebhooksObeyTheAddressGuard(t *testing.T) {
	s := start(t)
	h := s.hook("private", "sandbox.updated")
	s.rename(s.paused(nil), "news")
	eventually(t, "the event has been attempted", func() bool { return h.get().Latest.Attempts > 0 })
	byName := strings.Replace(h.url, "127.0.0.1", "LocalHost", 1)
	s.Call("POST", "/webhooks", object{"name": "by name", "url": byName}).Is(201)

	const cure = "--egress-allow-private"
	s.Call("GET", h.path("/deliveries"), nil).Says(200, cure)
	s.Call("POST", h.path("/test"), nil).Says(200, cure)
	s.Call("POST", h.path("/deliveries/latest/resend"), nil).Says(200, cure)
	s.Call("POST", "/webhooks/by%20name/test", nil).Says(200, cure)
	if got := h.Requests(); len(got) > 0 {
		t.Errorf("a closed address got %+v", got)
	}
}

func TestAFailedDeliverySaysWhyAndShowsNoSecret(t *testing.T) {
	s := start(t).openLoopback()
	h, elsewhere := s.hook("failing"), listen(t)
	echo := func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.URL.Path)
		conn.Close()
	}
	for cause, prepare := range map[string]func(){
		"redirects are not followed": func() { h.Answer(307, "Location", elsewhere.url) },
		"404 Not Found":              func() { h.Answer(404) },
		"does not speak":             func() { h.AnswerWith(echo) },
	} {
		prepare()
		if got := h.attempt("/test"); got.Status != core.DeliveryFailed || !strings.Contains(got.Error, cause) {
			t.Errorf("got %+v, want a failure naming %q", got, cause)
		}
	}
	untrusted := httptest.NewUnstartedServer(elsewhere)
	untrusted.Config.ErrorLog = forward.Quiet
	untrusted.StartTLS()
	defer untrusted.Close()
	s.Call("POST", "/webhooks", object{"name": "untrusted", "url": untrusted.URL + "/" + h.token}).Is(201)
	s.Call("POST", "/webhooks/untrusted/test", nil).Says(200, "--egress-ca")
	if got := elsewhere.Requests(); len(got) > 0 {
		t.Errorf("a redirect or a bad certificate let through %+v", got)
	}

	admin := s.person("admin")
	places := map[string][]byte{
		"the log":        []byte(serverLog.String()),
		"the list":       s.Call("GET", "/webhooks", nil).Is(200).Body,
		"the deliveries": s.Call("GET", h.path("/deliveries"), nil).Is(200).Body,
		"the history":    s.Call("GET", "/activity", nil).Is(200).Body,
		"its page":       admin.Page("/team" + h.path("")).Is(200).Body,
		"a body":         h.Requests()[0].Body,
	}
	for _, name := range []string{"emberbox.db", "emberbox.db-wal"} {
		content, err := os.ReadFile(filepath.Join(s.dir, name))
		must(t, err)
		places[name] = content
	}
	for place, content := range places {
		if bytes.Contains(content, []byte(h.token)) || bytes.Contains(content, []byte(h.Secret)) {
			t.Errorf("%s has the URL or the signing secret", place)
		}
	}
}

func TestWebhooksOutlastANewMasterKeyButNotALostOne(t *testing.T) {
	s := start(t).openLoopback()
	h, keyPath := s.hook("kept", "sandbox.updated"), filepath.Join(s.dir, "master.key")
	h.Hang()
	s.rename(s.paused(nil), "news")
	h.Await(t, 1)
	s.stop()
	must(t, vault.Rotate(t.Context(), s.db, keyPath))
	h.Answer(200)
	s.startServices()
	requests := h.Await(t, 2)
	if must(t, requests[1].Verify(h.Secret)); requests[1].ID() != requests[0].ID() {
		t.Errorf("the requests are %+v", requests)
	}

	s.stop()
	must(t, os.Remove(keyPath))
	must(t, vault.Reset(t.Context(), s.db, keyPath, func(losses core.KeyLosses) error {
		if len(losses.Webhooks) != 1 || losses.Webhooks[0].Name != "kept" {
			t.Errorf("the losses are %+v", losses)
		}
		return nil
	}))
	s.startServices()
	s.Call("GET", h.path(""), nil).Is(404)
}

func TestWebhooksHaveLimitsAndRefuseBadInput(t *testing.T) {
	s, _ := startFrozen(t)
	h := s.openLoopback().hook("Taken")
	for cause, fields := range map[string]object{
		"https://":               {"url": "receiver.test/" + h.token},
		"http://":                {"url": "ftp://receiver.test/" + h.token},
		"line break":             {"url": h.url + "\n" + h.url},
		"2048 bytes":             {"url": h.url + strings.Repeat("x", 2048)},
		"65535":                  {"url": "https://receiver.test:99999/" + h.token},
		"IPv4":                   {"url": "https://[2001:db8::1]/" + h.token},
		"1 to 64":                {"name": " "},
		"the URL apart":          {"name": h.url},
		"standard or slack":      {"format": "xml"},
		"emberbox webhook types": {"events": []string{"run.finished"}},
	} {
		spec := object{"name": "new", "url": h.url}
		for name, value := range fields {
			spec[name] = value
		}
		refusal := s.Call("POST", "/webhooks", spec)
		if refusal.Fails(400, "bad_request", cause); refusal.Has(h.token) {
			t.Errorf("the refusal repeats the URL: %s", refusal.Body)
		}
	}
	s.Call("POST", "/webhooks", object{"name": "taken", "url": h.url}).Fails(409, "conflict", "already")
	s.Call("GET", h.path("/deliveries?status=lost"), nil).Fails(400, "bad_request", "pending")
	s.Call("POST", h.path("/deliveries/"+h.ID+"/resend"), nil).Fails(404, "not_found", "delivery")

	for i := range 19 {
		s.Call("POST", "/webhooks", object{"name": fmt.Sprint(i), "url": h.url}).Is(201)
	}
	s.Call("POST", "/webhooks", object{"name": "one more", "url": h.url}).Fails(409, "conflict", "20 webhooks")
	h.attempt("/test")
	s.Call("POST", "/webhooks/0/deliveries/"+h.get().Latest.ID+"/resend", nil).Is(404)
	for range 99 {
		h.attempt("/test")
	}
	s.Call("POST", h.path("/test"), nil).Fails(429, "rate_limited", "2 a second")
}

func TestTheEndsOfBuildsAndTriesAreSentByDefault(t *testing.T) {
	s := start(t).openLoopback()
	must(t, s.db.Settings.Set(t.Context(), db.DashboardSetting, s.BaseURL))
	h, viewer := s.hook("usual"), s.person("viewer")
	s.failedTemplate("broken", object{})
	build := h.AwaitType(t, "template.build_ended")
	if !strings.Contains(build.Data.Error, "image_pull_failed") {
		t.Errorf("got %s", build.Body)
	}
	viewer.Get(build.Data.DashboardURL).Says(200, "broken")

	// This try's second attempt never finishes, so the try ends only when that is deleted.
	s.stop()
	b := s.paused(nil)
	try := s.finishedTry(b, core.Findings{}, core.Findings{})
	straggler, err := s.db.Attempts.Get(t.Context(), try.Attempts[1].SandboxID)
	straggler.Stage = core.StageRunning
	must(t, err, s.db.Attempts.Save(t.Context(), straggler))
	finished := s.finishedTry(b, core.Findings{}, core.Findings{})
	s.startServices()
	first := h.AwaitType(t, "sandbox.try_ended")
	if first.Data.Metadata["try_id"] != finished.ID || first.Data.Metadata["succeeded"] != "2" || first.Data.SandboxID != b.ID {
		t.Errorf("got %s", first.Body)
	}
	viewer.Get(first.Data.DashboardURL).Says(200, "Prompt 2")

	s.Call("DELETE", "/sandboxes/"+straggler.SandboxID, nil).Is(204)
	eventually(t, "no try is open", func() bool {
		open, err := s.db.Attempts.OpenTries(t.Context())
		return err == nil && len(open) == 0
	})
	all := h.deliveries("")
	if len(all) != 3 || all[0].Event.Metadata["try_id"] != try.ID || all[0].Event.Metadata["attempts"] != "1" {
		t.Errorf("the deliveries are %+v", all)
	}
}
