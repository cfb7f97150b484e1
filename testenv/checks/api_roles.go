package checks

import (
	"maps"
	"net/http"
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

// callAPI calls a route and returns the status. It leaves streams unread.
func callAPI(c apitest.Client, r Route, role core.Role, with Things) int {
	c.T.Helper()
	path, _ := r.path(with, role)
	body := r.body
	switch given := body.(type) {
	case string:
		body, _ = with.fill(given, role)
	case anExport:
		body = apitest.Forge(c.T, func(apitest.Forgery) {})
	}
	switch r.pattern() {
	case "/exec/connect", "/terminal", "/forward":
		c = c.With("Connection", "Upgrade").With("Upgrade", "websocket").
			With("Sec-WebSocket-Version", "13").With("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==")
	case "/mcp":
		return c.ForMCP().Call(r.method(), path, body).Status
	case "/events", "/exec/stream", "/files/watch", "/templates/{template}/builds/{build}/logs",
		"/sandboxes/{id}/export", "/snapshots/{id}/export":
	default:
		return c.Call(r.method(), path, body).Status
	}
	response, err := c.Open(r.method(), path, body)
	if err != nil {
		c.T.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

// inside returns a client that also has the access token that its own key gets for a sandbox.
func inside(c apitest.Client, id string) apitest.Client {
	return c.Inside(apitest.Get[apitest.Sandbox](c, "/sandboxes/"+id))
}

// keysOfEachRole returns a client for each role, with its access token for the team's sandbox.
func keysOfEachRole(c apitest.Client, ours Things) map[core.Role]apitest.Client {
	keys := map[core.Role]apitest.Client{}
	for _, role := range core.Roles {
		holder, _ := c.NewKey(object{"role": role})
		keys[role] = inside(holder, ours["{sandbox}"])
	}
	return keys
}

// APIRefuses calls every route of the API as each caller who must not get through. It needs no running VM.
func APIRefuses(t *testing.T, s Server, ours Things) {
	keys := keysOfEachRole(s.Client, ours)
	if keys[core.Viewer].Header.Get("X-Access-Token") != "" {
		t.Error("a viewer was given an access token")
	}
	s.Call("PUT", "/layers/"+LayerDigest, "text").Is(204)
	stranger := s.OtherTeam.Inside(s.Paused(s.OtherTeam, nil))
	// This key has the widest ceiling and a sandbox, and must still get nothing of the team's others.
	restricted, key := s.NewKey(object{"ceiling": object{"images": true, "allow_out": []string{"all"}}})
	lent := s.Paused(s.Client, nil)
	s.Call("POST", lent.Path("/shares"), object{"key": key.ID}).Is(200)
	restricted = inside(restricted, lent.ID)

	for _, r := range apiRoutes {
		if got := callAPI(s.WithKey(""), r, "stranger", ours); got != http.StatusUnauthorized {
			t.Errorf("%s with no key: got %d", r.route, got)
		}
		r.checkOutsider(t, "another team", stranger, ours, r.statusForStranger(ours))
		r.checkOutsider(t, "a restricted key", restricted, ours, r.statusForRestrictedKey())
		r.checkRefused(t, ours, func(r Route, role core.Role, with Things) int {
			status := callAPI(keys[role], r, role, with)
			// A viewer has no token to be refused with.
			if r.takesToken() && role == core.Viewer && status == http.StatusUnauthorized {
				return http.StatusForbidden
			}
			return status
		})
	}
}

// statusForStranger is the status that another team gets from a route, or zero for success.
func (r Route) statusForStranger(ours Things) int {
	_, named := r.path(ours, r.role)
	switch {
	case r.takesToken():
		return http.StatusUnauthorized
	case named, r.route == "GET /layers/{digest}":
		return http.StatusNotFound
	case r.isUnder("drain", "nodes"), r.route == "POST /teams":
		return http.StatusForbidden
	}
	return 0
}

// statusForRestrictedKey is the status that a restricted key gets when a route names nothing of its own, or zero for success.
func (r Route) statusForRestrictedKey() int {
	switch {
	case r.takesToken():
		return http.StatusUnauthorized
	case r.role.Includes(core.Admin), r.mentions("/shares", "/import", "/members", "/secrets/{name}"):
		return http.StatusForbidden
	case r.mentions("{id}", "{template}"):
		return http.StatusNotFound
	}
	return 0
}

// checkOutsider checks that a caller who has none of our things gets a status, or with zero, lists none of them.
func (r Route) checkOutsider(t *testing.T, who string, c apitest.Client, ours Things, want int) {
	if r.takesToken() {
		// The caller's token is for a sandbox of their own.
		c = c.With("X-Superserve-Sandbox-Id", ours["{sandbox}"])
	} else {
		c = apitest.NewClient(t, c.BaseURL, c.Header.Get("X-API-Key"))
	}
	if want != 0 {
		if got := callAPI(c, r, "stranger", ours); got != want {
			t.Errorf("%s from %s: got %d, want %d", r.route, who, got, want)
		}
		return
	}
	if r.method() == "GET" && !r.isUnder("events", "layers") {
		path, _ := r.path(ours, "stranger")
		hidden := maps.Clone(ours)
		if c.Team().ID == ours["{team}"] {
			delete(hidden, "{team}")
		}
		hidden.areNotIn(c.Call("GET", path, nil).Is(200))
	}
}

// APIAllows calls the chosen routes of the API in order, as the roles that may use them. This uses up the things.
// For the routes that need a VM, the sandbox must be active, and listen on port 3000.
func APIAllows(t *testing.T, c apitest.Client, ours Things, chosen func(Route) bool) {
	keys := keysOfEachRole(c, ours)
	// A key may rotate only the keys that were made with it.
	_, child := keys[core.Admin].NewKey(object{})
	ours["{key}"] = child.ID
	for _, r := range apiRoutes {
		if !chosen(r) {
			continue
		}
		r.checkAllowed(t, ours, func(r Route, role core.Role, with Things) int {
			status := callAPI(keys[role], r, role, with)
			// A template cannot be deleted while the build that this started is open.
			if r.route == "POST /templates/{template}/builds" && status < http.StatusBadRequest {
				c.Call("DELETE", "/templates/"+with["{template}"]+"/builds/latest", nil).Is(204)
			}
			return status
		})
	}
}
