package server

import (
	"net/http"
	"strings"

	"github.com/gorilla/websocket"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/fleet/route"
	"emberbox/sandbox/names"
	"emberbox/sandbox/tokens"
	"emberbox/server/api"
	"emberbox/server/edge"
)

// credential is what a route takes as proof of who is calling.
type credential int

const (
	apiKey credential = iota
	// accessToken is one sandbox's token, which also says which sandbox the request is about.
	accessToken
	// keyOrToken is for streams that a browser's WebSocket opens, since that can send a token but no key.
	keyOrToken
	noCredential
)

// gate is what every request passes on the way to its handler.
type gate struct {
	accounts *accounts.Service
	tokens   *tokens.Signer
	names    *names.Service
	router   route.Router
	// behindProxy says that a client's address is in a header.
	behindProxy bool
}

// visit is the part of serving a request that differs between Fiber and net/http.
type visit struct {
	param func(name string) string
	body  []byte // of a JSON route only
	// handle and refuse get the request with a context that ends when the caller's rights do.
	handle func(r *http.Request, actor core.Actor, id string) error
	refuse func(r *http.Request, err error)
}

// serve authenticates a request, has it routed, and runs its handler if this node is the right one.
// It reports whether the request went to another node instead, which has then answered it.
func (g gate) serve(w http.ResponseWriter, r *http.Request, e endpoint, v visit) (forwarded bool) {
	in := input{ctx: r.Context(), id: core.CleanID(v.param("id")), names: g.names, param: v.param, body: v.body}
	refuse := func(err error) {
		from := edge.ClientAddress(r, g.behindProxy)
		call := accounts.Call{Actor: in.actor, Via: accounts.ViaAPI, Name: e.pattern, SubjectID: in.id, From: from}
		g.accounts.NoteRefusal(in.ctx, call, err)
		v.refuse(r.WithContext(in.ctx), err)
	}
	if e.takes != noCredential {
		pass, id, err := g.admit(r, e.takes, in.id)
		if err != nil {
			refuse(err)
			return false
		}
		defer pass.Close()
		in.ctx, in.actor, in.id = pass.Context, pass.Actor, id
		// Answers carry access tokens.
		w.Header().Set("Cache-Control", "no-store")
	}
	id, err := g.identify(e, in)
	if err != nil {
		refuse(err)
		return false
	}
	in.id = id
	forwarded, err = edge.Route(g.router, w, r, in.actor, e.where(in), func() error {
		return v.handle(r.WithContext(in.ctx), in.actor, in.id)
	})
	if err != nil {
		refuse(err)
	}
	return forwarded
}

// admit checks a request's credential. It returns the id that the request is about: the token's, or else the path's.
func (g gate) admit(r *http.Request, takes credential, pathID string) (*accounts.Pass, string, error) {
	key := r.Header.Get(api.KeyHeader)
	switch {
	case takes == accessToken:
		return g.tokens.AdmitToken(r.Context(), tokenOf(r), namedSandbox(r))
	case takes == keyOrToken && key == "" && tokenOf(r) != "":
		return g.tokens.AdmitToken(r.Context(), tokenOf(r), pathID)
	}
	pass, err := g.accounts.AdmitKey(r.Context(), key)
	return pass, pathID, err
}

// identify returns the id that a request is about. Its path may have the name of a sandbox or a snapshot instead.
func (g gate) identify(e endpoint, in input) (string, error) {
	switch {
	case strings.Contains(e.pattern, " /sandboxes/{id}"):
		return g.names.Sandbox(in.ctx, in.actor, in.param("id"))
	case strings.Contains(e.pattern, " /snapshots/{id}"):
		return g.names.Snapshot(in.ctx, in.actor, in.param("id"))
	}
	return in.id, nil
}

// tokenOf returns a request's access token. A browser's WebSocket can set no header, so it sends that as a subprotocol.
func tokenOf(r *http.Request) string {
	for _, protocol := range websocket.Subprotocols(r) {
		if token, ok := strings.CutPrefix(protocol, api.TokenProtocol); ok {
			return token
		}
	}
	return r.Header.Get(api.TokenHeader)
}

// namedSandbox returns the id in the sandbox header or in a host name boxd-<id>.<domain>, or "" if there is neither.
func namedSandbox(r *http.Request) string {
	if id := r.Header.Get(api.SandboxHeader); id != "" {
		return id
	}
	label, _, _ := strings.Cut(strings.ToLower(r.Host), ".")
	if id, ok := strings.CutPrefix(label, "boxd-"); ok {
		return id
	}
	return ""
}
