package server

import (
	"errors"
	"net/http"

	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/server/edge"
)

// refuseCall answers a JSON route with a failure.
func refuseCall(c *fiber.Ctx, r *http.Request, err error) {
	status, public := edge.Refusal(r, err)
	if public.Code == core.StillPausing {
		c.Set(fiber.HeaderRetryAfter, "1")
	}
	_ = c.Status(status).JSON(api.Failure{Error: public}) // two strings cannot fail
}

// refuseUnmatched answers a request for which Fiber has found no route.
func refuseUnmatched(c *fiber.Ctx, err error) error {
	code := core.NotFound
	if errors.Is(err, fiber.ErrMethodNotAllowed) {
		code = core.WrongMethod
	}
	refuseCall(c, edge.ExchangeOf(c).Request, noRoute(code, c.Method(), c.Path()))
	return nil
}

func noRoute(code core.Code, method, path string) error {
	return core.Errorf(code, "there is no route %s %s; GET /openapi.yaml lists them", method, path)
}

// refuseStream answers a stream's route with a failure.
func refuseStream(w http.ResponseWriter, r *http.Request, e endpoint, err error) {
	code := core.CodeOf(err)
	if code == core.Unauthorized && e.takes == accessToken {
		// Superserve's data plane answers this error in plain text.
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	if (e.drains || e.takes == accessToken) && code != core.Unauthorized && code != core.TooLarge {
		edge.DrainBody(w, r)
	}
	edge.WriteError(w, r, err)
}
