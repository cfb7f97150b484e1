// Package lifecycle serves E2B's REST routes for sandboxes and their snapshots.
//
// E2B's timeout is a core.Deadline. Where the client chose no time, the deadline pauses the sandbox and does not kill it.
// A sandbox that is made here gets a secret address, at which its ports are open.
package lifecycle

import (
	"emberbox/e2b/ident"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/preview"
	"emberbox/services"
)

type handlers struct {
	all  *services.All
	site preview.Site
}

// Endpoints returns the routes. Older clients use those without /v2.
func Endpoints(all *services.All, site preview.Site) []rest.Endpoint {
	h := handlers{all: all, site: site}
	return []rest.Endpoint{
		{Pattern: "POST /v2/sandboxes", Where: h.toCreate, Handle: h.create},
		{Pattern: "POST /sandboxes", Where: h.toCreate, Handle: h.create},
		{Pattern: "GET /v2/sandboxes", Handle: h.list},
		{Pattern: "GET /sandboxes", Handle: h.listRunning},
		{Pattern: "GET /sandboxes/{id}", Handle: h.get},
		{Pattern: "DELETE /sandboxes/{id}", Where: toStop, Handle: h.kill},
		{Pattern: "POST /v2/sandboxes/{id}/connect", Where: toWake, Handle: h.connect},
		{Pattern: "POST /sandboxes/{id}/connect", Where: toWake, Handle: h.connect},
		{Pattern: "POST /sandboxes/{id}/timeout", Where: toChange, Handle: h.setTimeout},
		{Pattern: "PUT /sandboxes/{id}/paused-retention", Where: toChange, Handle: h.setRetention},
		{Pattern: "POST /sandboxes/{id}/pause", Where: toStop, Handle: h.pause},
		{Pattern: "POST /sandboxes/{id}/fork", Where: toChange, Handle: h.fork},
		{Pattern: "PUT /sandboxes/{id}/network", Where: toReach, Handle: h.replaceNetwork},
		{Pattern: "GET /sandboxes/{id}/metrics", Where: toWatch, Handle: h.metrics},
		{Pattern: "POST /sandboxes/{id}/snapshots", Where: toChange, Handle: h.takeSnapshot},
		{Pattern: "GET /snapshots", Handle: h.listSnapshots},
		{Pattern: "DELETE /templates/{name}", Handle: h.deleteSource},
	}
}

// idOf returns the id of the sandbox in a call's path.
func idOf(c rest.Call) string {
	id, _ := ident.ParseSandboxID(c.Request.PathValue("id"))
	return id
}

func toChange(c rest.Call) route.Target { return route.ChangeSandbox{ID: idOf(c)} }
func toWake(c rest.Call) route.Target   { return route.WakeSandbox{ID: idOf(c)} }
func toReach(c rest.Call) route.Target  { return route.ReachSandbox{ID: idOf(c)} }
func toStop(c rest.Call) route.Target   { return route.StopSandbox{ID: idOf(c)} }
func toWatch(c rest.Call) route.Target  { return route.WatchSandbox{ID: idOf(c)} }
