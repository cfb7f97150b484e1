package web

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/gofiber/fiber/v2"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/server"
	"emberbox/server/api"
)

// cookie returns the session's, without its value. Over HTTPS only a __Host- cookie is read, which no other host can set.
func (d *dashboard) cookie(r *http.Request) *http.Cookie {
	cookie := &http.Cookie{Name: api.SessionCookie, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: d.secure(r)}
	if cookie.Secure {
		cookie.Name = "__Host-" + cookie.Name
	}
	return cookie
}

func (d *dashboard) session(r *http.Request) string {
	if cookie, err := r.Cookie(d.cookie(r).Name); err == nil && (isLocal(r) || !accounts.IsLocal(cookie.Value)) {
		return cookie.Value
	}
	return ""
}

// isLocal reports whether a request is from this machine, and not through a proxy on it.
func isLocal(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback() && r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Forwarded-Proto") == ""
}

// keepSession gives the browser a session's token, or with "" takes it away.
func (d *dashboard) keepSession(r *request, token string) {
	cookie := d.cookie(r.raw)
	if cookie.Value, cookie.MaxAge = token, int(accounts.SessionLifetime/time.Second); token == "" {
		cookie.MaxAge = -1
	}
	r.c.Set(fiber.HeaderSetCookie, cookie.String())
}

// signedIn serves a route to a member of its team, for as long as they are one.
func (d *dashboard) signedIn(handle handler) fiber.Handler {
	return func(c *fiber.Ctx) error {
		r := d.newRequest(c)
		var err error
		if r.Memberships, err = d.Accounts.Memberships(r.ctx, d.session(r.raw)); err != nil {
			return err
		}
		pass, err := d.Accounts.AdmitSession(r.ctx, d.session(r.raw), c.Params("team"))
		if err != nil {
			return err
		}
		defer pass.Close()
		r.ctx, r.Actor = pass.Context, pass.Actor
		r.HasNodes = d.Service.InFleet() && d.Accounts.RequireOperator(r.ctx, r.Actor, core.Admin) == nil
		if err := handle(r); err != nil {
			return r.fail(err)
		}
		return nil
	}
}

// streamed is signedIn for a stream. Its errors are text, for a script to show.
func (d *dashboard) streamed(handle server.Stream) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pass, err := d.Accounts.AdmitSession(r.Context(), d.session(r), r.PathValue("team"))
		if err == nil {
			defer pass.Close()
			r = r.WithContext(pass.Context)
			err = handle(w, r, pass.Actor, core.CleanID(r.PathValue("id")))
		}
		if err != nil {
			status, public := server.Refusal(r, err)
			http.Error(w, public.Message, status)
		}
	})
}
