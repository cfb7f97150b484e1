// Package envd answers for the daemon that E2B runs in each sandbox: commands, terminals and files.
//
// No such daemon runs in an Emberbox guest. Each call is served on the host, by the services that serve Emberbox's own API,
// and needs the sandbox's access token or a signature made with it. The sandbox's address alone opens nothing here.
package envd

import (
	"context"
	"net/http"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/services"
)

// Version is the release of E2B's daemon whose features are served. Clients choose their calls by it.
const Version = "0.6.4"

// caller is who makes a call, and in which sandbox.
type caller struct {
	actor     core.Actor
	sandboxID string
	// user is the guest's user to act as. It is empty for the template's own.
	user string
}

type callerKey struct{}

// callerOf returns the caller that the gate has let in.
func callerOf(ctx context.Context) caller {
	found, _ := ctx.Value(callerKey{}).(caller)
	return found
}

// Handler serves every sandbox's calls.
type Handler struct {
	all    *services.All
	router route.Router
	routes *http.ServeMux
}

// New returns the handler.
func New(all *services.All, router route.Router) *Handler {
	h := &Handler{all: all, router: router, routes: http.NewServeMux()}
	h.routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	return h
}

// Serve authenticates a request for a sandbox, has it routed, and runs its handler.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, sandboxID string) {
	pass, sandboxID, err := h.all.Tokens.AdmitToken(r.Context(), r.Header.Get(api.TokenHeader), sandboxID)
	if err != nil {
		rest.WriteError(w, r, err)
		return
	}
	defer pass.Close()
	user, _, _ := r.BasicAuth()
	ctx := context.WithValue(pass.Context, callerKey{}, caller{actor: pass.Actor, sandboxID: sandboxID, user: user})
	_, err = edge.Route(h.router, w, r, pass.Actor, route.EnterSandbox{ID: sandboxID}, func() error {
		h.routes.ServeHTTP(w, r.WithContext(ctx))
		return nil
	})
	if err != nil {
		rest.WriteError(w, r.WithContext(ctx), err)
	}
}
