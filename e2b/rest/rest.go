// Package rest is what the routes of E2B's REST API share: their table, the gate before them, and the shape of errors.
package rest

import (
	"bytes"
	"context"
	"net/http"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/fleet/route"
	"emberbox/server/api"
	"emberbox/server/edge"
)

// Endpoint is a row of the route table.
type Endpoint struct {
	// Pattern is the method and the path, as net/http writes them.
	Pattern string
	// Where says which node of a fleet must serve the call. Nil means any.
	Where  func(Call) route.Target
	Handle func(Call) error
}

// Call is a request whose API key has been accepted.
type Call struct {
	Writer  http.ResponseWriter
	Request *http.Request
	// Ctx ends when the caller leaves, or their key stops working.
	Ctx   context.Context
	Actor core.Actor
	body  []byte
}

// Decode reads the request's JSON. A field that into lacks is an error, so none is silently ignored.
func (c Call) Decode(into any) error {
	return edge.DecodeWithCure(c.body, into, "Emberbox does not support that option of E2B's, so leave it out")
}

// Send answers with a value.
func (c Call) Send(status int, value any) error {
	edge.WriteJSON(c.Writer, status, value)
	return nil
}

// Done answers with no content, unless there is an error.
func (c Call) Done(err error) error {
	if err == nil {
		c.Writer.WriteHeader(http.StatusNoContent)
	}
	return err
}

// Gate authenticates a request, has it routed, and only then runs its handler.
type Gate struct {
	Accounts *accounts.Service
	Router   route.Router
	// BehindProxy says that a client's address is in a header.
	BehindProxy bool
}

// Handler puts an endpoint behind the gate.
func (g Gate) Handler(e Endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := accounts.Call{
			Via: accounts.ViaE2B, Name: e.Pattern, SubjectID: r.PathValue("id"), From: edge.ClientAddress(r, g.BehindProxy),
		}
		pass, err := g.Accounts.AdmitKey(r.Context(), ident.ParseKey(r.Header.Get(api.KeyHeader)))
		if err != nil {
			g.Accounts.NoteRefusal(r.Context(), call, err)
			WriteError(w, r, err)
			return
		}
		defer pass.Close()
		// Answers carry tokens.
		w.Header().Set("Cache-Control", "no-store")
		if err := g.serve(Call{Writer: w, Request: r, Ctx: pass.Context, Actor: pass.Actor}, e); err != nil {
			call.Actor = pass.Actor
			g.Accounts.NoteRefusal(r.Context(), call, err)
			WriteError(w, r.WithContext(pass.Context), err)
		}
	})
}

func (g Gate) serve(c Call, e Endpoint) (err error) {
	if c.body, err = edge.ReadBody(c.Writer, c.Request, edge.MaxControlBody); err != nil {
		return err
	}
	var target route.Target = route.Anywhere{}
	if e.Where != nil {
		target = e.Where(c)
	}
	unread := edge.WithBody(c.Request, bytes.NewReader(c.body))
	_, err = edge.Route(g.Router, c.Writer, unread, c.Actor, target, func() error { return e.Handle(c) })
	return err
}
