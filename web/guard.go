package web

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// policy lets a page run and load only the server's own files.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// terminalPolicy adds the styles that xterm.js writes for its colours and cells.
var terminalPolicy = strings.Replace(policy, "style-src 'self'", "style-src 'self' 'unsafe-inline'", 1)

var crossOrigin = http.NewCrossOriginProtection()

// guard refuses what another origin's page makes a browser send. SameSite
// cannot: a preview is a stranger's code, on the same site as the dashboard.
func (d *dashboard) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		if d.secure(r) {
			// Browsers complain of it on a plain origin.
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
		case !d.secure(r) && d.sharesCookiesWithPreviews(r.Host):
			http.Redirect(w, r, d.Site.Dashboard()+r.URL.RequestURI(), http.StatusSeeOther)
		case !assetsBuilt:
			http.Error(w, "This program was built without the dashboard's assets. Build it with: make build", http.StatusServiceUnavailable)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (d *dashboard) secure(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || d.Site.BehindProxy && d.sharesCookiesWithPreviews(r.Host)
}

// sharesCookiesWithPreviews reports whether a preview's script could set a host's cookies, unless they are __Host- ones.
func (d *dashboard) sharesCookiesWithPreviews(authority string) bool {
	host, _, _ := strings.Cut(strings.ToLower(authority), ":")
	ours, err := publicsuffix.EffectiveTLDPlusOne(strings.TrimSuffix(host, "."))
	theirs, _ := publicsuffix.EffectiveTLDPlusOne("preview." + d.Site.Domain)
	return err == nil && ours == theirs
}

// origin is the server's address as this browser reaches it.
func (d *dashboard) origin(r *http.Request) string {
	if d.secure(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// clientAddress is what sign-ins are throttled by. One IPv6 customer has a whole /64.
func (d *dashboard) clientAddress(r *http.Request) string {
	text, _, _ := net.SplitHostPort(r.RemoteAddr)
	// Only the last entry is the operator's proxy's own word.
	if chain := strings.Join(r.Header.Values("X-Forwarded-For"), ","); d.Site.BehindProxy && chain != "" {
		text = strings.TrimSpace(chain[strings.LastIndex(chain, ",")+1:])
	}
	addr, _ := netip.ParseAddr(text)
	block, _ := addr.Unmap().Prefix(min(addr.Unmap().BitLen(), 64))
	return block.String()
}
