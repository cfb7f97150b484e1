package server

import (
	"context"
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
	ctx   context.Context
	actor core.Actor
	id    string // the route's :id, if it has one
}

type handler func(call) error

func (s *server) control(handle handler) fiber.Handler {
	return func(c *fiber.Ctx) error {
		ctx := requestContext(c)
		actor, err := s.service.Authenticate(ctx, c.Get(api.KeyHeader))
		if err != nil {
			return err
		}
		// Answers carry access tokens.
		c.Set(fiber.HeaderCacheControl, "no-store")
		return handle(call{Ctx: c, ctx: ctx, actor: actor, id: core.CleanID(c.Params("id"))})
	}
}

// decode reads the body as sent. Fiber's Body would inflate it past the limit.
func (c call) decode(into any) error { return decode(c.BodyRaw(), into) }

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

func (c call) page() (core.Page, error) {
	limit, err := c.queryInt("limit", 1)
	if err != nil {
		return core.Page{}, err
	}
	offset, err := c.queryInt("offset", 0)
	return core.Page{Limit: min(limit, core.MaxPageSize), Offset: offset}, err
}

// queryInt reads a whole number that is zero if absent.
func (c call) queryInt(name string, least int) (int, error) {
	text := strings.TrimSpace(c.Query(name))
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < least) {
		return 0, core.Errorf(core.BadRequest, "%s must be a whole number, %d or more, not %q", name, least, text)
	}
	return n, nil
}

// oneOf reads a word in any letter case. The first choice is the default.
func oneOf[T ~string](name, word string, choices ...T) (T, error) {
	word = strings.TrimSpace(word)
	for _, choice := range choices {
		if word == "" || strings.EqualFold(word, string(choice)) {
			return choice, nil
		}
	}
	return "", core.Errorf(core.BadRequest, "%s must be one of %v, not %q", name, choices, word)
}

// sendList renders a page of values as a bare array.
func sendList[Value, Shown any](c call, values []Value, total int, show func(Value) Shown) error {
	c.Set("X-Total-Count", strconv.Itoa(total))
	return c.JSON(showAll(values, show))
}

func showAll[Value, Shown any](values []Value, show func(Value) Shown) []Shown {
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
