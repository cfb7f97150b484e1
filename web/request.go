package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/a-h/templ"
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/server"
	"emberbox/web/view"
)

// request is one call of a handler. Its Page has an Actor once signedIn has let it through.
type request struct {
	view.Page
	c   *fiber.Ctx
	raw *http.Request
	ctx context.Context
	id  string // the route's :id, if it has one
}

func (d *dashboard) newRequest(c *fiber.Ctx) *request {
	raw := server.Request(c)
	c.Set(fiber.HeaderContentSecurityPolicy, policy)
	return &request{
		Page: view.Page{URL: raw.URL, Origin: d.origin(raw), API: d.apiAddress(raw), Assets: assetsPath, Version: d.Version, Driver: d.Driver},
		c:    c, raw: raw, ctx: raw.Context(), id: core.CleanID(c.Params("id")),
	}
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

// doneOrGone is done, or for a form on the page of what it has just deleted, goTo.
func (r *request) doneOrGone(list string, err error, message string) error {
	if r.flag("leave") {
		return r.goTo(r.To(list), err)
	}
	return r.done(err, "%s", message)
}

func (r *request) fromScript() bool { return r.c.Get("HX-Request") != "" }

// fail answers with an error: as text to a script, and otherwise as a page.
func (r *request) fail(err error) error {
	status, public := server.Refusal(r.raw.WithContext(r.ctx), err)
	r.c.Response().ResetBody()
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

func (d *dashboard) renderError(c *fiber.Ctx, err error) error {
	if _, routing := errors.AsType[*fiber.Error](err); routing {
		err = core.Errorf(core.NotFound, "there is no page at this address")
	}
	return d.newRequest(c).fail(err)
}
