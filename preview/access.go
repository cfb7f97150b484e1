package preview

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/server/api"
)

// The three places where a token may be, as on Superserve.
const (
	TokenHeader    = api.PreviewTokenHeader
	TokenParameter = api.PreviewTokenParameter
	TokenCookie    = api.PreviewTokenCookie
)

// cutTokens takes the tokens out of a query, and leaves the rest as it was written.
func cutTokens(query string) (rest string, tokens []string) {
	if !strings.ContainsAny(query, "_%") {
		return query, nil
	}
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		if name != TokenParameter {
			return false
		}
		value, _ = url.QueryUnescape(value)
		tokens = append(tokens, value)
		return true
	})
	return strings.Join(kept, "&"), tokens
}

// cutCookies does the same for the lines of a Cookie header.
func cutCookies(lines []string) (rest string, tokens []string) {
	kept := slices.DeleteFunc(strings.Split(strings.Join(lines, "; "), ";"), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if strings.TrimSpace(name) != TokenCookie {
			return false
		}
		tokens = append(tokens, value)
		return true
	})
	return strings.TrimSpace(strings.Join(kept, ";")), tokens
}

// goodToken returns the first token that opens the port, and notes how long it is good for.
func (v *visit) goodToken(tokens []string) string {
	// Each costs a signature, and a browser has one for each partition at most.
	for _, token := range tokens[:min(len(tokens), 4)] {
		token = strings.TrimSpace(token)
		v.standing = v.Ports.Admits(v.port, token)
		if v.standing != nil {
			return token
		}
	}
	return ""
}

// authorise reports whether a request for a private port may go on. If not, it has been answered.
func (v *visit) authorise() bool {
	r := v.r
	query, linked := cutTokens(r.URL.RawQuery)
	link := v.goodToken(linked)
	plainGet := r.Method == http.MethodGet && r.Header.Get("Upgrade") == ""
	if link != "" && plainGet {
		v.redirect(query, &http.Cookie{
			Name: TokenCookie, Value: link, Path: "/",
			Secure: true, HttpOnly: true, SameSite: http.SameSiteNoneMode, Partitioned: true,
		})
		return false
	}
	if link != "" || v.goodToken(r.Header[TokenHeader]) != "" {
		return true
	}
	_, cookies := cutCookies(r.Header["Cookie"])
	switch {
	case asksToSendTokenHeader(r):
		v.allowTokenHeader()
	case v.goodToken(cookies) == "":
		v.needsToken().show(v.w, r, v.target.Port)
	case !v.fromItsOwnPages():
		crossOrigin.show(v.w, r, v.target.Port)
	default:
		return true
	}
	return false
}

func (v *visit) needsToken() page {
	if v.port.Number == core.AllPorts {
		return privateAddress
	}
	return unauthorised
}

func asksToSendTokenHeader(r *http.Request) bool {
	asked := strings.ToLower(r.Header.Get("Access-Control-Request-Headers"))
	return r.Method == http.MethodOptions && strings.Contains(asked, strings.ToLower(TokenHeader))
}

// allowTokenHeader answers the question that a browser asks, with no token, before another
// page may send one. It allows no cookie, and the app's own headers decide who reads the answer.
func (v *visit) allowTokenHeader() {
	header := v.w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Methods", "*")
	header.Set("Access-Control-Allow-Headers", v.r.Header.Get("Access-Control-Request-Headers"))
	v.w.WriteHeader(http.StatusNoContent)
}

// redirect trades a link for a cookie, so that the token stays out of the app's address bar.
func (v *visit) redirect(query string, cookie *http.Cookie) {
	// With the origin in front, a path that begins with two slashes leads to no other host.
	target := v.origin + "/" + strings.TrimPrefix(v.r.URL.EscapedPath(), "/")
	if query != "" {
		target += "?" + query
	}
	http.SetCookie(v.w, cookie)
	v.w.Header().Set("Location", target)
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("Referrer-Policy", "no-referrer")
	v.w.WriteHeader(http.StatusFound)
}

// fromItsOwnPages reports whether a request that has only the cookie was the visitor's own wish. All previews
// are one site, so a browser sends the cookie for any of them. Other pages may only navigate here,
// and other previews not in a frame.
func (v *visit) fromItsOwnPages() bool {
	header := v.r.Header
	origin, site := header.Get("Origin"), header.Get("Sec-Fetch-Site")
	if origin != "" {
		// A page that sends no referrer has its forms' origin hidden.
		return origin == v.origin || origin == "null" && site == "same-origin"
	}
	reads := (v.r.Method == http.MethodGet || v.r.Method == http.MethodHead) && header.Get("Upgrade") == ""
	topLevel := cmp.Or(header.Get("Sec-Fetch-Dest"), "document") == "document"
	navigates := header.Get("Sec-Fetch-Mode") == "navigate" && (site == "cross-site" || topLevel)
	return reads && (site == "" || site == "none" || site == "same-origin" || navigates)
}
