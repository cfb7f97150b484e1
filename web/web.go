// Package web is the dashboard: pages rendered by templ on Fiber, with HTMX for their forms.
//
// Handlers decode, call the services and render; the services check team and role. A page is
// always rendered whole, and a live one fetches itself again. A form's answer is a line of text,
// a redirect, or a dialog that shows something once. Only a navigation may come from another
// origin, previews included, and no GET changes anything.
package web

import (
	"net/http"
	"strings"

	"github.com/gofiber/fiber/v2"

	"emberbox/accounts"
	"emberbox/preview"
	"emberbox/sandbox"
	"emberbox/server"
	"emberbox/web/view"
)

// Config is what the dashboard works with.
type Config struct {
	Service  *sandbox.Service
	Accounts *accounts.Service
	Site     preview.Site
	// Address is the one that the server prints when it starts.
	Address string
	// Version and Driver are the server's.
	Version, Driver string
}

type dashboard struct{ Config }

// Route returns a handler that serves the dashboard's paths, and gives every other request to others.
func Route(config Config, others http.Handler) http.Handler {
	d := &dashboard{config}
	// Without Immutable, a string kept from one request changes with the next.
	app := fiber.New(fiber.Config{Immutable: true, ErrorHandler: d.renderError})
	for pattern, handle := range d.publicPages() {
		method, path, _ := strings.Cut(pattern, " ")
		app.Add(method, path, func(c *fiber.Ctx) error { return handle(d.newRequest(c)) })
	}
	for _, page := range d.teamPages() {
		method, path, _ := strings.Cut(page.pattern, " ")
		app.Add(method, view.Root+":team"+path, d.signedIn(page.handle))
	}
	pages, mux := d.guard(server.Bridge(app)), http.NewServeMux()
	for _, path := range []string{"/{$}", "/login", "/logout", "/join", view.Root} {
		mux.Handle(path, pages)
	}
	for pattern, handle := range d.teamStreams() {
		mux.Handle(strings.Replace(pattern, " ", " "+view.Root+"{team}", 1), d.guard(d.streamed(handle)))
	}
	mux.Handle("GET /assets/", serveAssets())
	mux.Handle("/", others)
	return mux
}
