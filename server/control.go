package server

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/server/api"
)

// call is an authenticated request to the control plane.
type call struct {
	*fiber.Ctx
	query
	ctx   context.Context
	actor core.Actor
	id    string // the route's :id, if it has one
}

type handler func(call) error

func (s *server) control(handle handler) fiber.Handler {
	return func(c *fiber.Ctx) error {
		pass, err := s.accounts.AdmitKey(Request(c).Context(), c.Get(api.KeyHeader))
		if err != nil {
			return err
		}
		defer pass.Close()
		// Answers carry access tokens.
		c.Set(fiber.HeaderCacheControl, "no-store")
		request := call{Ctx: c, query: func(name string) string { return c.Query(name) }, ctx: pass.Context, actor: pass.Actor}
		request.id = core.CleanID(request.param("id"))
		return handle(request)
	}
}

// param returns a part of the path. It is decoded only now, since a template's name may hold a slash.
func (c call) param(name string) string {
	text, _ := url.PathUnescape(c.Params(name)) // net/http has refused a path that is malformed
	return text
}

// decode reads the body as sent. Fiber's Body would inflate it past the limit.
func (c call) decode(into any) error { return Decode(c.BodyRaw(), into) }

// noContent makes the handler of an action that takes no fields and returns nothing.
func noContent(act func(context.Context, core.Actor, string) error) handler {
	return func(c call) error {
		if err := c.decode(&struct{}{}); err != nil {
			return err
		}
		return c.done(act(c.ctx, c.actor, c.id))
	}
}

// done answers 204, unless there is an error.
func (c call) done(err error) error {
	if err != nil {
		return err
	}
	return c.Status(fiber.StatusNoContent).Send(nil)
}

// send answers with a value, unless there is an error.
func (c call) send(value any, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(value)
}

func (c call) prefersAsync() bool {
	for _, value := range c.Request().Header.PeekAll("Prefer") {
		if strings.Contains(strings.ToLower(string(value)), api.PreferAsync) {
			return true
		}
	}
	return false
}

// sendList renders a page of values as a bare array.
func sendList[Value, Shown any](c call, values []Value, total int, show func(Value) Shown) error {
	c.Set("X-Total-Count", strconv.Itoa(total))
	return c.JSON(ShowAll(values, show))
}

// ShowAll renders each of some values.
func ShowAll[Value, Shown any](values []Value, show func(Value) Shown) []Shown {
	shown := make([]Shown, len(values))
	for i, value := range values {
		shown[i] = show(value)
	}
	return shown
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// exactUnlessUTF8 returns the bytes of a text that JSON would change, and otherwise nil.
func exactUnlessUTF8(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}
