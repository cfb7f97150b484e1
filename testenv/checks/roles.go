package checks

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

func (r Route) method() string {
	method, _, _ := strings.Cut(r.route, " ")
	return method
}

func (r Route) pattern() string {
	_, pattern, _ := strings.Cut(r.route, " ")
	return pattern
}

// path fills in the route's pattern and query, and reports whether they name anything of the team's.
func (r Route) path(with Things, role core.Role) (path string, named bool) {
	return with.fill(r.pattern()+"?"+r.query, role)
}

func (r Route) isUnder(heads ...string) bool {
	return slices.Contains(heads, strings.Split(r.pattern(), "/")[1])
}

func (r Route) mentions(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.pattern(), part) })
}

// takesToken reports whether the route takes a sandbox's access token in place of an API key.
func (r Route) takesToken() bool { return r.isUnder("exec", "terminal", "forward", "files") }

// NeedsVM reports whether the route is among those that succeed only in their order, on a server that can run VMs.
func (r Route) NeedsVM() bool {
	return r.takesToken() || r.isUnder("sandboxes", "snapshots", "templates", "compare", "tries")
}

// NeedsNoVM is the opposite of NeedsVM.
func (r Route) NeedsNoVM() bool { return !r.NeedsVM() }

// namesOwnThing reports whether the route names something that a team may lack.
func (r Route) namesOwnThing(ours Things) bool {
	genuine, _ := r.path(ours, r.role)
	fake, _ := r.path(ours.missing(), r.role)
	return fake != genuine
}

// caller calls a route as a member with some role, and returns the status.
type caller func(r Route, role core.Role, with Things) int

// checkRefused checks that lower roles are forbidden, and that the others get as far as a thing that is missing.
func (r Route) checkRefused(t *testing.T, ours Things, call caller) {
	for _, role := range core.Roles {
		with, want := ours, http.StatusForbidden
		if role.Includes(r.role) {
			if !r.namesOwnThing(ours) && !r.mentions("{node}") {
				continue
			}
			with, want = ours.missing(), http.StatusNotFound
		}
		if got := call(r, role, with); got != want {
			t.Errorf("%s as %s: got %d, want %d", r.route, role, got, want)
		}
	}
}

// checkAllowed has the least role use a route for real. Higher roles do so too, unless that is slow or cannot be done twice.
func (r Route) checkAllowed(t *testing.T, ours Things, call caller) {
	if r.mentions("{node}") {
		return // the fleet's tests drain and lose real nodes
	}
	if r.route == "DELETE /teams/{team}" || r.route == "POST /teams/:id/delete" {
		return // no team can delete itself, so these have tests of their own
	}
	if strings.HasSuffix(r.route, "/address/rotate") {
		return // only a sandbox that an E2B client made has an address, so these too have a test of their own
	}
	onlyOnce := r.namesOwnThing(ours) && (r.method() != "GET" || r.mentions("changes"))
	for _, role := range core.Roles {
		if !role.Includes(r.role) || onlyOnce && role != r.role {
			continue
		}
		if got := call(r, role, ours); got >= http.StatusBadRequest {
			t.Errorf("%s as %s: got %d, want success", r.route, role, got)
		}
	}
}

// EveryRouteHasARow checks that the tables have the documented routes of the API, with their roles, and the given pages.
func EveryRouteHasARow(t *testing.T, pages []string) {
	documented := map[string]any{}
	for pattern, item := range apitest.Spec().Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.Security == nil || len(*operation.Security) > 0 {
				documented[method+" "+pattern] = operation.Extensions["x-role"]
			}
		}
	}
	checkHasEveryRoute(t, apiRoutes, slices.Collect(maps.Keys(documented)))
	checkHasEveryRoute(t, pageRoutes, pages)
	for _, r := range apiRoutes {
		if documented[r.route] != string(r.role) {
			t.Errorf("%s is documented for %v", r.route, documented[r.route])
		}
	}
}

func checkHasEveryRoute(t *testing.T, table []Route, routes []string) {
	var rows []string
	for _, r := range table {
		rows = append(rows, r.route)
		if !slices.Contains(routes, r.route) {
			t.Errorf("%s has a row, and is no route", r.route)
		}
	}
	for _, route := range routes {
		if !slices.Contains(rows, route) {
			t.Errorf("%s has no row, so nothing checks who may use it", route)
		}
	}
}
