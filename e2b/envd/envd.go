// Package envd answers for the daemon that E2B runs in each sandbox: commands, terminals and files.
//
// No such daemon runs in an Emberbox guest. Each call is served on the host, by the services that serve Emberbox's own API,
// and needs the sandbox's access token or a signature made with it. The sandbox's address alone opens nothing here.
package envd

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/preview"
	"emberbox/sandbox/process"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/services"
)

// Version is the release of E2B's daemon whose features are served. Clients choose their calls by it.
const Version = "0.6.4"

const healthPath = "/health"

// caller is who makes a call, and in which sandbox.
type caller struct {
	actor     core.Actor
	sandboxID string
	// user is the guest's user to act as. It is empty for the template's own.
	user string
	// session is the way into the sandbox, which is running. The gate closes it.
	session *process.Session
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
	h.routes.HandleFunc("GET "+healthPath, health)
	h.routes.HandleFunc("GET /envs", variables)
	h.routes.HandleFunc("/", refuseUnknown)
	addProcessService(h.routes)
	addFileRoutes(h.routes)
	return h
}

// Serve authenticates a request for a sandbox, has it routed, and runs its handler.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, sandboxID string) {
	if r.Method == http.MethodOptions {
		answerPreflight(w, r)
		return
	}
	sandboxID, err := namedSandbox(r, sandboxID)
	if err != nil {
		refuse(w, r, err)
		return
	}
	if r = h.redeemSignature(w, r, sandboxID); r == nil {
		return
	}
	pass, sandboxID, err := h.all.Tokens.AdmitToken(r.Context(), r.Header.Get(api.TokenHeader), sandboxID)
	if err != nil {
		h.all.Accounts.NoteRefusal(r.Context(), accounts.Call{Via: accounts.ViaE2B}, err)
		refuse(w, r, err)
		return
	}
	defer pass.Close()
	user, _, _ := r.BasicAuth()
	h.route(pass.Context, w, r, caller{actor: pass.Actor, sandboxID: sandboxID, user: user})
}

// namedSandbox returns the sandbox that a request's host or its headers name. They must not contradict each other.
func namedSandbox(r *http.Request, byHost string) (string, error) {
	port := strings.TrimSpace(r.Header.Get("E2b-Sandbox-Port"))
	if port != "" && port != strconv.Itoa(core.AgentPort) {
		return "", core.Errorf(core.BadRequest, "E2b-Sandbox-Port names port %.20q, but the host name is that of port %d; "+
			"unset E2B_SANDBOX_URL, as each port has a host name of its own", port, core.AgentPort)
	}
	byHeader, _ := ident.ParseSandboxID(r.Header.Get("E2b-Sandbox-Id"))
	if byHost != "" && byHeader != "" && byHeader != byHost {
		return "", core.Errorf(core.BadRequest, "E2b-Sandbox-Id and the host name are of different sandboxes; "+
			"unset E2B_SANDBOX_URL, as each sandbox has a host name of its own")
	}
	return cmp.Or(byHost, byHeader), nil
}

// route serves a caller on the node that has their sandbox. The context ends when the caller's rights do.
func (h *Handler) route(ctx context.Context, w http.ResponseWriter, r *http.Request, who caller) {
	var target route.Target = route.EnterSandbox{ID: who.sandboxID}
	enter := h.all.Processes.Connect
	// Clients ask for the health of a sandbox whose pause has cut a stream. That must not undo the pause.
	if r.URL.Path != healthPath && h.mustWake(ctx, who.sandboxID) {
		target = route.WakeSandbox{ID: who.sandboxID}
		enter = h.all.Processes.Enter
	}
	edge.AllowLongStalls(r.Context())
	_, err := edge.Route(h.router, w, r, who.actor, target, func() (err error) {
		who.session, err = enter(ctx, who.actor, who.sandboxID)
		if core.IsNotFound(err) {
			return core.Errorf(core.RouteStale, "sandbox %s has been deleted", who.sandboxID)
		}
		if err != nil {
			return err
		}
		defer who.session.Close()
		h.serveInside(w, r.WithContext(context.WithValue(ctx, callerKey{}, who)))
		return nil
	})
	if err != nil {
		refuse(w, r.WithContext(ctx), err)
	}
}

// mustWake reports whether a sandbox is one that a call resumes, and does not run on this node.
func (h *Handler) mustWake(ctx context.Context, sandboxID string) bool {
	if h.all.Ports.IsRunning(sandboxID) {
		return false
	}
	port, _, isHere := h.all.Ports.Find(sandboxID, core.AllPorts)
	if peers, inFleet := h.router.(preview.Peers); inFleet && !isHere {
		port, _ = peers.FindPort(ctx, sandboxID, core.AllPorts) // Routing the call meets any failure again.
	}
	return port.Wake
}

// serveInside runs a request's handler. A client that stalls cannot keep it running once its context is done.
func (h *Handler) serveInside(w http.ResponseWriter, r *http.Request) {
	stopHurrying := edge.HurryWhenDone(r.Context())
	defer stopHurrying()
	controller := http.NewResponseController(w)
	readsEnded := make(chan struct{})
	stopWatching := context.AfterFunc(r.Context(), func() {
		defer close(readsEnded)
		_ = controller.SetReadDeadline(time.Now()) // It fails only if the connection is closed.
	})
	defer func() {
		// A writer must not be used after its handler has returned.
		if !stopWatching() {
			<-readsEnded
		}
	}()
	addCommonHeaders(w)
	h.routes.ServeHTTP(w, r)
}

func health(w http.ResponseWriter, r *http.Request) {
	if err := callerOf(r.Context()).session.Guest().Silence(); err != nil {
		refuse(w, r, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func variables(w http.ResponseWriter, r *http.Request) {
	all, err := callerOf(r.Context()).session.Variables(r.Context())
	if err != nil {
		refuse(w, r, err)
		return
	}
	edge.WriteJSON(w, http.StatusOK, all)
}

func refuseUnknown(w http.ResponseWriter, r *http.Request) {
	refuse(w, r, rest.Unsupported("call "+r.Method+" "+r.URL.Path, "docs/guides/coming-from-e2b.md lists what differs"))
}
