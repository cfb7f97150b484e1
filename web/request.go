package web

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/a-h/templ"
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/server/edge"
	"emberbox/web/view"
)

// request is one call of a handler. Its Page has an Actor once the gate has let it through.
type request struct {
	view.Page
	c   *fiber.Ctx // nil for a stream
	raw *http.Request
	// ctx ends when the caller's rights do. That of raw does not.
	ctx context.Context
	// team and id are the route's wildcards, if it has them.
	team, id string
}

// newRequest reads no wildcards, because Fiber panics if it is asked for one where no route has matched.
func (s site) newRequest(c *fiber.Ctx) *request {
	raw := edge.ExchangeOf(c).Request
	c.Set(fiber.HeaderContentSecurityPolicy, pagePolicy)
	page := view.Page{
		URL:     raw.URL,
		Origin:  s.origin(raw),
		API:     s.apiAddress(raw),
		Domain:  s.Site.Authority(),
		Assets:  assetsPath,
		Version: s.Version,
		Driver:  s.Driver,
	}
	return &request{Page: page, c: c, raw: raw, ctx: raw.Context()}
}

// render answers with a component, unless there is an error.
func (r *request) render(component templ.Component, err error) error {
	if err != nil {
		return err
	}
	r.c.Type("html", "utf-8")
	return component.Render(context.WithoutCancel(r.ctx), r.c)
}

// done answers a form with a line to show, unless there is an error.
func (r *request) done(err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return r.c.SendString(fmt.Sprintf(format, args...))
}

// goTo sends the browser on, unless there is an error.
func (r *request) goTo(address string, err error) error {
	switch {
	case err != nil:
		return err
	case r.fromScript():
		r.c.Set("HX-Redirect", address)
		return nil
	}
	return r.c.Redirect(address, http.StatusSeeOther)
}

// doneOrGone is done for a deletion. If the form was on the page of what it deleted, the browser goes to a list instead.
func (r *request) doneOrGone(list string, err error, message string) error {
	if r.flag("leave") {
		return r.goTo(r.To(list), err)
	}
	return r.done(err, "%s", message)
}

func (r *request) fromScript() bool { return r.c.Get("HX-Request") != "" }

// fail answers with an error, in place of whatever the handler had rendered.
func (r *request) fail(err error) {
	status, public := edge.Refusal(r.raw.WithContext(r.ctx), err)
	r.c.Response().ResetBody()
	if err := r.sendFailure(status, public); err != nil {
		slog.ErrorContext(r.ctx, "failed to render an error page", "error", err)
	}
}

// sendFailure sends somebody who is signed out to sign in. Any other failure is text for a script, or else a page.
func (r *request) sendFailure(status int, public *core.Error) error {
	switch {
	case public.Code == core.Unauthorized && r.c.Method() == http.MethodGet && !r.fromScript():
		return r.goTo("/login?next="+url.QueryEscape(r.URL.RequestURI()), nil)
	case public.Code == core.Unauthorized:
		return r.goTo("/login", nil)
	case r.fromScript():
		return r.c.Status(status).Type("txt", "utf-8").SendString(view.Sentence(public.Message))
	}
	r.c.Status(status)
	return r.render(view.Failure(r.Page, status, public.Message), nil)
}

// refuseUnmatched answers a request for which Fiber has found no route.
func (s site) refuseUnmatched(c *fiber.Ctx, _ error) error {
	s.newRequest(c).fail(core.Errorf(core.NotFound, "there is no page at this address"))
	return nil
}
