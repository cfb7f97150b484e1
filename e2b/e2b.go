// Package e2b is the front end for programs that were written for E2B.
//
// E2B's routes collide with Emberbox's own, so they have host names of their own: api.<domain> for the REST API, and
// 49983-<sandbox>.<domain> for commands and files. Every handler decodes, calls the services that all front ends call, and
// renders. So teams, roles, quotas, rules and the fleet apply, and nothing of E2B's is stored.
//
// What E2B's clients call a sandbox's id is Emberbox's id followed by the secret of the sandbox's address, since they
// open its ports with nothing else. That secret is cut from each path before the request can be logged.
package e2b

import (
	"net/http"
	"slices"

	"emberbox/core"
	"emberbox/e2b/builds"
	"emberbox/e2b/envd"
	"emberbox/e2b/ident"
	"emberbox/e2b/lifecycle"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/preview"
	"emberbox/services"
)

// Config is what the front end is served with.
type Config struct {
	Site preview.Site
	// Wrap adds what every front end's requests get: an id, a line in the log, and limits.
	Wrap func(http.Handler) http.Handler
}

// Route returns a handler that serves E2B's host names, and gives every other request to others,
// which must begin with the previews.
func Route(all *services.All, router route.Router, config Config, others http.Handler) http.Handler {
	restAPI := config.Wrap(newAPI(all, router, config.Site))
	daemon := envd.New(all, router)
	sandboxes := config.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, _ := config.Site.Find(r.Host)
		daemon.Serve(w, r, target.SandboxID)
	}))
	addresses := addressGuard{tokens: all.Tokens, previews: others}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, _ := config.Site.Find(r.Host)
		switch {
		case target.Port == core.AgentPort:
			sandboxes.ServeHTTP(w, r)
		case target.Secret != "":
			addresses.serve(w, r, target)
		case config.Site.Label(r.Host) == "api":
			restAPI.ServeHTTP(w, withoutSecret(r))
		default:
			others.ServeHTTP(w, r)
		}
	})
}

func newAPI(all *services.All, router route.Router, site preview.Site) http.Handler {
	gate := rest.Gate{Accounts: all.Accounts, Router: router, BehindProxy: site.BehindProxy}
	mux := http.NewServeMux()
	for _, endpoint := range slices.Concat(lifecycle.Endpoints(all, site), builds.Endpoints(all, site)) {
		mux.Handle(endpoint.Pattern, gate.Handler(endpoint))
	}
	mux.Handle(builds.UploadPattern, builds.UploadHandler(all, router))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { rest.WriteError(w, r, rest.UnknownRoute(r)) })
	return mux
}

func withoutSecret(r *http.Request) *http.Request {
	path := ident.WithoutSecret(r.URL.Path)
	if path == r.URL.Path {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.Path = path
	r.URL.RawPath = ""
	return r
}
