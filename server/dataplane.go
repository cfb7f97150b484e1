package server

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/fleet/link"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// drainLimit is how long the rest of a refused upload is read.
const drainLimit = 10 * time.Second

// Inside is a handler that works in a running sandbox. One that returns an error must not have written anything.
type Inside func(http.ResponseWriter, *http.Request, *sandbox.Session) error

// Connected serves handle in a sandbox, if that runs.
func Connected(service *sandbox.Service, handle Inside) Stream {
	return func(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
		session, err := service.Connect(r.Context(), actor, id)
		if err != nil {
			return err
		}
		defer session.Close()
		return handle(w, r, session)
	}
}

// routes are the handlers of one data-plane path, by method.
type routes map[string]Inside

func (s *server) dataPlane(byMethod routes) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Any page may call: the token is the only credential, and no browser adds it unasked.
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			w.Header().Set("Access-Control-Allow-Headers", "Content-Type, Range, X-Superserve-Routing-Hint, "+api.TokenHeader+", "+api.SandboxHeader)
			w.WriteHeader(http.StatusNoContent)
			return
		}
		handle, ok := byMethod[r.Method]
		if !ok {
			WriteError(w, r, core.Errorf(core.WrongMethod, "there is no route %s %s; GET /openapi.yaml lists them", r.Method, r.URL.Path))
			return
		}
		pass, id, err := s.service.AdmitToken(r.Context(), accessToken(r), namedSandbox(r))
		if err == nil {
			defer pass.Close()
			r = r.WithContext(pass.Context)
			err = Connected(s.service, handle)(w, r, pass.Actor, id)
		}
		if err != nil {
			refuse(w, r, err)
		}
	})
}

// refuse first reads on for a while: many clients look for the answer only
// after sending their whole body, and would report a broken pipe instead.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if core.CodeOf(err) == core.Unauthorized {
		// Superserve's data plane answers this one in plain text.
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	if r.ContentLength != 0 && r.Header.Get("Expect") == "" && core.CodeOf(err) != core.TooLarge && !link.IsDetour(err) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainLimit))
		_, _ = io.Copy(io.Discard, r.Body)
	}
	WriteError(w, r, err)
}

// accessToken comes in a header, or from browsers' WebSockets, which can set none, as a subprotocol.
func accessToken(r *http.Request) string {
	for _, protocol := range websocket.Subprotocols(r) {
		if token, ok := strings.CutPrefix(protocol, api.TokenProtocol); ok {
			return token
		}
	}
	return r.Header.Get(api.TokenHeader)
}

// namedSandbox is the id in the header or in a host name boxd-<id>.<domain>, if there is one.
func namedSandbox(r *http.Request) string {
	label, _, _ := strings.Cut(strings.ToLower(r.Host), ".")
	id, ok := strings.CutPrefix(label, "boxd-")
	if !ok {
		id = ""
	}
	return cmp.Or(r.Header.Get(api.SandboxHeader), id)
}
