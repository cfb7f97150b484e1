// Package server is the HTTP API. openapi.yaml describes it, and routes.go has its one table of routes.
//
// A row of that table says which credential the route takes, where in a fleet it must be served, and which handler
// serves it. One gate authenticates a request, has it routed, and only then runs the handler, which decodes, calls a
// service and renders. JSON routes are served by Fiber. Streams, uploads and WebSockets stay on net/http.
package server

import (
	_ "embed"
	"net/http"
	"net/url"
	"strings"

	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/fleet/route"
	"emberbox/preview"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/stream"
	"emberbox/services"
)

// OpenAPI is the description of every route.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Config is what the API tells of the server itself.
type Config struct {
	Health api.Health
	Site   preview.Site
	// CA is the certificate of the local authority, if that signs previews.
	CA []byte
	// Dashboard is the origin that invitations lead to.
	Dashboard string
}

// New returns the handler of the whole API.
func New(all *services.All, router route.Router, config Config) http.Handler {
	g := gate{accounts: all.Accounts, tokens: all.Tokens, names: all.Names, router: router, behindProxy: config.Site.BehindProxy}
	app := edge.NewApp(refuseUnmatched)
	mux := http.NewServeMux()
	planes := map[string]dataPlane{} // by path
	for _, e := range endpoints(all, config) {
		method, path, _ := strings.Cut(e.pattern, " ")
		switch {
		case e.json != nil:
			if method == http.MethodGet {
				app.Head(fiberPath.Replace(path), g.serveJSON(e))
			}
			app.Add(method, fiberPath.Replace(path), g.serveJSON(e))
		case e.takes == accessToken:
			if planes[path] == nil {
				planes[path] = dataPlane{}
				mux.Handle(path, planes[path])
			}
			planes[path][method] = g.serveStream(e)
		default:
			mux.Handle(e.pattern, g.serveStream(e))
		}
	}
	mux.Handle("/", withBareSlashes(edge.Bridge(app)))
	return mux
}

// fiberPath rewrites net/http's wildcards as Fiber's.
var fiberPath = strings.NewReplacer("{", ":", "}", "")

// serveJSON puts a JSON route behind the gate.
func (g gate) serveJSON(e endpoint) fiber.Handler {
	return func(c *fiber.Ctx) error {
		// A wildcard is unescaped only now, since a template's name may hold a slash.
		param := func(name string) string {
			text, _ := url.PathUnescape(c.Params(name)) // net/http has refused a path that is malformed
			return text
		}
		exchange := edge.ExchangeOf(c)
		exchange.Forwarded = g.serve(exchange.Writer, exchange.Request, e, visit{
			param: param,
			body:  c.BodyRaw(),
			handle: func(r *http.Request, actor core.Actor, id string) error {
				query := func(name string) string { return c.Query(name) }
				return e.json(call{Ctx: c, query: query, param: param, ctx: r.Context(), actor: actor, id: id})
			},
			refuse: func(r *http.Request, err error) { refuseCall(c, r, err) },
		})
		return nil
	}
}

// serveStream puts a stream behind the gate.
func (g gate) serveStream(e endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		// A follower can go on from where it was cut off.
		if follows, _ := stream.Follows(r); e.paged && !follows {
			edge.AllowLongStalls(r.Context())
		}
		g.serve(w, r, e, visit{
			param:  r.PathValue,
			handle: func(r *http.Request, actor core.Actor, id string) error { return e.stream(w, r, actor, id) },
			refuse: func(r *http.Request, err error) { refuseStream(w, r, e, err) },
		})
	})
}

// dataPlane serves one path that takes an access token. It holds that path's handlers, by method.
type dataPlane map[string]http.Handler

const dataPlaneHeaders = "Content-Type, Range, X-Superserve-Routing-Hint, " + api.TokenHeader + ", " + api.SandboxHeader

func (byMethod dataPlane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Any page may call: the token is the only credential, and no browser adds it unasked.
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch handler := byMethod[r.Method]; {
	case r.Method == http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		w.Header().Set("Access-Control-Allow-Headers", dataPlaneHeaders)
		w.WriteHeader(http.StatusNoContent)
	case handler == nil:
		edge.WriteError(w, r, noRoute(core.WrongMethod, r.Method, r.URL.Path))
	default:
		handler.ServeHTTP(w, r)
	}
}
