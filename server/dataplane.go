package server

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// drainLimit is how long the rest of a refused upload is read.
const drainLimit = 10 * time.Second

// routes are the handlers of one data-plane path, by method. One that returns
// an error must not have written anything.
type routes map[string]func(http.ResponseWriter, *http.Request, *sandbox.Session) error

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
			writeError(w, r, core.Errorf(core.WrongMethod, "there is no route %s %s; GET /openapi.yaml lists them", r.Method, r.URL.Path))
			return
		}
		session, err := s.service.Connect(r.Context(), accessToken(r), namedSandbox(r))
		if err == nil {
			err = handle(w, r, session)
		}
		if err != nil {
			refuse(w, r, err)
		}
	})
}

// refuse answers at once, and then reads on for a while: many clients look for
// the answer only after sending their whole body, and would report a broken pipe.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	writeError(w, r, err)
	if code := core.CodeOf(err); r.ContentLength != 0 && code != core.Unauthorized && code != core.TooLarge {
		_ = control.Flush()
		_ = control.SetReadDeadline(time.Now().Add(drainLimit))
		_, _ = io.Copy(io.Discard, r.Body)
	}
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

func terminal(http.ResponseWriter, *http.Request, *sandbox.Session) error {
	return core.Errorf(core.Unsupported, "this version of Emberbox has no terminals; use /exec/connect, which has stdin and signals")
}
