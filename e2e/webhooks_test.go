package e2e

import (
	"testing"

	"github.com/google/uuid"

	"emberbox/server/api"
	"emberbox/testenv/apitest"
	"emberbox/testenv/receiver"
)

// hook is a webhook whose receiver is a host of the world, with HTTPS.
type hook struct {
	api.Webhook
	*receiver.Receiver
}

func (c client) hook(events ...string) hook {
	h, host := hook{Receiver: new(receiver.Receiver)}, uuid.NewString()+".other.test"
	sharedWorld(c.T).handle(c.T, host, h.ServeHTTP)
	spec := object{"name": host, "url": "https://" + host + "/hook", "events": events}
	h.Webhook = as[api.Webhook](c.Call("POST", "/webhooks", spec).Is(201))
	return h
}

func (h hook) path(rest string) string { return "/webhooks/" + h.ID + rest }

func (h hook) deliveries(c client, status string) []api.Delivery {
	return apitest.Get[[]api.Delivery](c.Client, h.path("/deliveries?status="+status))
}

func TestDeliveriesOutliveAKilledServer(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	b, h := c.create(apitest.Allowing("good.test")), c.hook("network.refused", "sandbox.paused")
	defer c.Call("DELETE", h.path(""), nil)
	following := s.operator(t).watch("events", b.ID, "--follow")

	// At the kill, one delivery is on its way. The other waits behind that, and has never been attempted.
	h.Hang()
	b.fetches("https://refused.test", "Could not resolve host")
	cutShort := h.AwaitType(t, "network.refused")
	b.pause()
	s.kill()
	h.Answer(200)
	s.start(t)

	paused := h.AwaitType(t, "sandbox.paused")
	eventually(t, "both are delivered", func() bool { return len(h.deliveries(c, "delivered")) == 2 })
	for _, request := range h.Requests() {
		must(t, request.Verify(h.Secret))
	}
	if again := h.Requests()[1]; paused.Data.SandboxID != b.ID || again.ID() != cutShort.ID() ||
		again.Data.Metadata["host"] != "refused.test" {
		t.Errorf("after the restart came %s and %s", again.Body, paused.Body)
	}
	b.remove()
	following.says("Deleted")
}
