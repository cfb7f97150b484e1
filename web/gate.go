package web

import (
	"net/http"

	"github.com/gofiber/fiber/v2"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/fleet/route"
	"emberbox/server/edge"
	"emberbox/services"
)

// gate is what every request passes on the way to its handler.
type gate struct {
	site     site
	accounts *accounts.Service
	cluster  services.Cluster
	router   route.Router
}

// serve lets in a member of the route's team, for as long as they are one. It then has the request routed, and calls
// handle if this node is the right one. It reports whether the request went to another node instead.
func (g gate) serve(w http.ResponseWriter, r *request, e endpoint, handle func() error, refuse func(error)) (forwarded bool) {
	if !e.public {
		pass, err := g.accounts.AdmitSession(r.ctx, g.site.session(r.raw), r.team)
		if err != nil {
			refuse(err)
			return false
		}
		defer pass.Close()
		r.ctx = pass.Context
		r.Actor = pass.Actor
		r.Memberships = pass.Memberships
		r.HasNodes = e.page != nil && g.cluster.InFleet() && g.accounts.RequireOperator(r.ctx, r.Actor, core.Admin) == nil
	}
	forwarded, err := edge.Route(g.router, w, r.raw, r.Actor, e.where(r), handle)
	if err != nil {
		call := accounts.Call{Actor: r.Actor, Via: accounts.ViaDashboard, Name: e.pattern, SubjectID: r.id}
		g.accounts.NoteRefusal(r.ctx, call, err)
		refuse(err)
	}
	return forwarded
}

// servePage puts a page or a form behind the gate.
func (g gate) servePage(e endpoint) fiber.Handler {
	return func(c *fiber.Ctx) error {
		r := g.site.newRequest(c)
		r.team = c.Params("team")
		r.id = core.CleanID(c.Params("id"))
		exchange := edge.ExchangeOf(c)
		exchange.Forwarded = g.serve(exchange.Writer, r, e, func() error { return e.page(r) }, r.fail)
		return nil
	}
}

// serveStream puts a stream behind the gate. Its errors are text, for a script to show.
func (g gate) serveStream(e endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		r := &request{raw: raw, ctx: raw.Context(), team: raw.PathValue("team"), id: core.CleanID(raw.PathValue("id"))}
		handle := func() error { return e.stream(w, raw.WithContext(r.ctx), r.Actor, r.id) }
		g.serve(w, r, e, handle, func(err error) {
			status, public := edge.Refusal(raw.WithContext(r.ctx), err)
			http.Error(w, public.Message, status)
		})
	})
}

// forMembers keeps a page from viewers, who could use nothing on it. The services refuse them either way.
func forMembers(handle handler) handler {
	return func(r *request) error {
		if err := r.Actor.Require(core.Member); err != nil {
			return err
		}
		return handle(r)
	}
}
