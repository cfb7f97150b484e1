package web

import (
	"net/http"
	"strings"

	"golang.org/x/net/publicsuffix"

	"emberbox/core"
	"emberbox/preview"
	"emberbox/server/edge"
)

// site knows how a browser reaches the dashboard: from which origin, how securely, and with which cookie.
type site struct{ Config }

// pagePolicy lets a page run and load only the server's own files.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
	"connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// terminalPolicy adds the styles that xterm.js writes for its colours and cells.
var terminalPolicy = strings.Replace(pagePolicy, "style-src 'self'", "style-src 'self' 'unsafe-inline'", 1)

var crossOrigin = http.NewCrossOriginProtection()

// guard refuses what another origin's page makes a browser send. A SameSite cookie
// cannot do that: a preview is a stranger's code, on the same site as the dashboard.
func (s site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		if s.secure(r) {
			// Browsers complain of this header on an origin without TLS.
			header.Set("Cross-Origin-Opener-Policy", "same-origin")
		}
		// Fiber would inflate a form past the limit on its size.
		r.Header.Del("Content-Encoding")
		// The library lets every GET through, which would include WebSockets and subresources.
		judged := *r
		if r.Header.Get("Sec-Fetch-Dest") != "document" {
			judged.Method = http.MethodPost
		}
		switch {
		case crossOrigin.Check(&judged) != nil:
			http.Error(w, "This request came from another site's page. Open the dashboard itself.", http.StatusForbidden)
		case !s.secure(r) && s.sharesCookiesWithPreviews(r.Host):
			http.Redirect(w, r, s.Site.Dashboard()+r.URL.RequestURI(), http.StatusSeeOther)
		case !assetsBuilt:
			const message = "This program was built without the dashboard's assets. Build it with: make build"
			http.Error(w, message, http.StatusServiceUnavailable)
		default:
			next.ServeHTTP(w, edge.WithReader(r, core.PageReader))
		}
	})
}

// secure reports whether the browser uses HTTPS, to this server or to a proxy before it.
func (s site) secure(r *http.Request) bool {
	return preview.CameOverTLS(r) || s.Site.BehindProxy && s.sharesCookiesWithPreviews(r.Host)
}

// sharesCookiesWithPreviews reports whether a preview's script could set a host's cookies, unless they are __Host- ones.
func (s site) sharesCookiesWithPreviews(authority string) bool {
	host, _, _ := strings.Cut(strings.ToLower(authority), ":")
	ours, err := publicsuffix.EffectiveTLDPlusOne(strings.TrimSuffix(host, "."))
	theirs, _ := publicsuffix.EffectiveTLDPlusOne("preview." + s.Site.Domain)
	return err == nil && ours == theirs
}

// origin is the server's address as this browser reaches it.
func (s site) origin(r *http.Request) string {
	if s.secure(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}
