//go:build slow

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestSlowTheTypeScriptSDKUnderBun(t *testing.T) {
	u := newTypeScriptUser(t)
	for _, file := range []string{"input", "sandbox", "faults"} {
		u.passes(underBun, file)
	}
	u.runsTheTour(underBun)
}

func TestSlowTheTypeScriptSDKBuildsAndBoots(t *testing.T) {
	u := newTypeScriptUser(t)
	u.env = append(u.env, "TEST_IMAGE="+tinyImage(t, "typescript:1", v1.Config{}))
	u.passes(underNode, "building")
}

// offerRepository lets anybody clone https://git.example.com/acme/site.git, for the SDKs' tests and manuals.
func offerRepository(t *testing.T, s *server) {
	key := newKey()
	host := gitHost(t, key, "acme/site.git")
	s.newCheckout(t).publish(host, key)
	sharedWorld(t).Point(goodAddr, "git.example.com")
	sharedWorld(t).handle(t, "git.example.com", func(w http.ResponseWriter, r *http.Request) {
		r.SetBasicAuth("anybody", key)
		host(w, r)
	})
}

func TestSlowTheTypeScriptSDKClonesAndTries(t *testing.T) {
	u := newTypeScriptUser(t)
	offerRepository(t, u.server)
	u.passes(underNode, "tries")
}

func TestSlowTheTypeScriptManual(t *testing.T) {
	u := newTypeScriptUser(t)
	offerRepository(t, u.server)
	u.runsTheQuickstart(underNode)
	c := u.server.client(t)
	t.Cleanup(func() { c.Call("DELETE", "/templates/tools", nil) })
	b := c.create(object{"agent": object{"command": []string{"/bin/sh", "-c", "{prompt}"}}})
	u.env = append(u.env, "BOX="+b.ID, "STRIPE_API_KEY="+newKey())
	for _, example := range typeScriptExamples(t) {
		if example.short {
			t.Run(example.section, func(t *testing.T) {
				u.t = t
				u.runs(underNode, example)
			})
		} else if !slices.Contains([]string{"TypeScript", "A tour", "Agents", "Credentials"}, example.section) {
			t.Errorf("no test runs the program under %q", example.section)
		}
	}
}

func TestSlowTheTypeScriptManualsAgents(t *testing.T) {
	u := newTypeScriptUser(t)
	offerUbuntu(t)
	model, stripeKey := offerAnthropic(), newKey()
	u.server.client(t).Secret(object{"name": "ANTHROPIC_API_KEY", "value": modelKey})
	u.env = append(u.env,
		"OPENAI_API_KEY="+newKey(), "GITHUB_TOKEN="+newKey(), "STRIPE_API_KEY="+stripeKey, "AWS_SECRET_KEY="+newKey())

	u.tries("agents", func(u typeScriptUser, c client) {
		u.runs(underNode, typeScriptExampleIn(u.t, "Agents"))
		var answered []string
		for _, b := range c.list("") {
			for _, r := range as[[]struct{ Prompt, Message string }](c.Call("GET", b.Path("/runs"), nil).Is(200)) {
				answered = append(answered, r.Prompt+": "+r.Message)
			}
		}
		slices.Sort(answered)
		if got := strings.Join(answered, "; "); got != "Port the parser to TypeScript: Hello; Try it: Hello; Try it: Hello" ||
			len(c.list("")) != 4 || model.Refused() > 0 {
			u.t.Errorf("%d sandboxes had these runs, and the model refused %d requests: %s",
				len(c.list("")), model.Refused(), got)
		}
	})
	u.tries("credentials", func(u typeScriptUser, c client) {
		u.runs(underBun, typeScriptExampleIn(u.t, "Credentials"))
		made := c.list("order=asc")
		if len(made) != 2 {
			u.t.Fatalf("it made %d sandboxes", len(made))
		}
		const reach = "curl -s https://other.test/ || echo closed"
		c.find(made[0].ID).expect(`test -n "$GITHUB_TOKEN" && command -v codex >/dev/null && `+reach, "hello from other.test")
		closed := c.find(made[1].ID)
		closed.expect(reach, "closed")
		closed.expect(`test -n "$AWS_SECRET_KEY" && `+
			`curl -s -H "Authorization: Bearer $STRIPE_API_KEY" https://api.stripe.com/typescript`, "hello from api.stripe.com")
		sharedWorld(u.t).gotKey(u.t, "/typescript", stripeKey)
	})
}
