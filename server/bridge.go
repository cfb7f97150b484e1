package server

import (
	"net/http"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"emberbox/core"
)

// MaxControlBody is the most that a request to a Fiber app may bring.
const MaxControlBody = core.MiB

type requestKey struct{}

// Bridge serves a Fiber app from net/http. Unlike Fiber's own adaptor it bounds
// the body, and lets a handler see that its caller has gone.
func Bridge(app *fiber.App) http.Handler {
	handle := app.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(w, r, MaxControlBody)
		if err != nil {
			WriteError(w, r, err)
			return
		}
		var request fasthttp.Request
		request.Header.SetMethod(r.Method)
		request.SetRequestURI(r.URL.RequestURI())
		for name, values := range r.Header {
			for _, value := range values {
				request.Header.Add(name, value)
			}
		}
		request.Header.SetHost(r.Host)
		request.SetBodyRaw(body)

		var exchange fasthttp.RequestCtx
		exchange.Init(&request, nil, nil)
		exchange.SetUserValue(requestKey{}, r)
		handle(&exchange)

		exchange.Response.Header.VisitAll(func(name, value []byte) { w.Header().Add(string(name), string(value)) })
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(exchange.Response.StatusCode())
		_, _ = w.Write(exchange.Response.Body())
	})
}

// Request is the one that Bridge was given. Its context is done when the caller has gone or the server stops.
func Request(c *fiber.Ctx) *http.Request { return c.Locals(requestKey{}).(*http.Request) }
