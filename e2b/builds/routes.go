// Package builds serves E2B's REST routes for templates: builds, their files and logs, and tags.
//
// A build's instructions become a plain spec for Emberbox's own builder. What E2B calls a template's id is its name.
package builds

import (
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/preview"
	"emberbox/services"
)

type handlers struct {
	all  *services.All
	site preview.Site
}

// Endpoints returns the routes.
func Endpoints(all *services.All, site preview.Site) []rest.Endpoint {
	h := handlers{all: all, site: site}
	return []rest.Endpoint{
		{Pattern: "POST /v3/templates", Where: toUploads, Handle: h.announce},
		{Pattern: "GET /templates/{name}/files/{hash}", Where: toUploads, Handle: h.offerUpload},
		{Pattern: "POST /v2/templates/{name}/builds/{build}", Where: toUploads, Handle: h.start},
		{Pattern: "GET /templates/{name}/builds/{build}/status", Where: toUploads, Handle: h.status},
		{Pattern: "GET /templates/{first}/{second}", Handle: h.aliasOrTags},
		{Pattern: "POST /templates/tags", Handle: h.assignTags},
		{Pattern: "DELETE /templates/tags", Handle: h.removeTags},
	}
}

// toUploads brings all the calls of a build to the node that keeps the team's uploads.
func toUploads(rest.Call) route.Target { return route.Layers{} }
