package preview

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/internal/forward"
)

// newTransport reaches hosts named <sandbox id>:<port>. Its connections close with their VMs.
func newTransport(ports Ports) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			sandboxID, digits, _ := strings.Cut(address, ":")
			number, _ := strconv.Atoi(digits)
			return ports.DialPort(ctx, sandboxID, number)
		},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 256 << 10,
		ExpectContinueTimeout:  time.Second,
		// Node drops an idle connection after five seconds, and a request that crosses that cannot be sent again.
		IdleConnTimeout: 4 * time.Second,
	}
}

// serve counts the visit as a use of its sandbox, which may wake that, and then proxies it.
func (v *visit) serve(open context.Context) {
	ctx, cancel := context.WithCancel(v.r.Context())
	defer cancel()
	stopWatching := context.AfterFunc(open, cancel)
	leave, err := v.Ports.Visit(ctx, v.port)
	stopWatching()
	if err != nil {
		pageFor(err, wakeFailed).show(v.w, v.r, v.target.Port)
		return
	}
	defer leave()
	if !v.unowned {
		v.proxy(open)
		return
	}
	// The sandbox has come here, so the visit needs a port that can close on it.
	v.admitAfresh()
}

// proxy passes the request to the app, and the app's answer back, until open is done.
func (v *visit) proxy(open context.Context) {
	ctx, cancel := context.WithCancel(v.r.Context())
	defer cancel()
	// A visitor who has stopped would keep the handler in a read or a write.
	cut := make(chan struct{})
	unwatch := context.AfterFunc(open, func() {
		defer close(cut)
		cancel()
		controller := http.NewResponseController(v.w)
		_ = controller.SetReadDeadline(time.Now())
		_ = controller.SetWriteDeadline(time.Now().Add(time.Second))
	})
	defer func() {
		if !unwatch() {
			<-cut
		}
	}()
	err := forward.Serve(v.w, v.r.WithContext(ctx), func(out *http.Request) (*http.Response, error) {
		v.rewriteRequest(out)
		response, err := v.transport.RoundTrip(forward.OnInterim(out, v.rewriteResponse))
		if err == nil {
			v.rewriteResponse(response.Header)
		}
		return response, err
	})
	if err != nil {
		v.explain(err, open.Err() != nil).show(v.w, v.r, v.target.Port)
	}
}

// explain picks the page for a request that was sent on, and got no answer.
func (v *visit) explain(err error, revoked bool) page {
	_, _, published := v.Ports.Find(v.port.SandboxID, v.port.Number)
	switch {
	case !published:
		return unpublished
	case revoked:
		return unauthorised
	case !v.Ports.IsRunning(v.port.SandboxID):
		return paused
	case core.IsNotFound(err):
		return notListening
	}
	return pageFor(err, noAnswer)
}

// rewriteRequest makes a request look as it would on localhost, where dev servers ask no questions.
func (v *visit) rewriteRequest(out *http.Request) {
	header := out.Header
	digits := strconv.Itoa(v.target.Port)
	out.URL.Scheme = "http"
	out.URL.Host = v.port.SandboxID + ":" + digits
	out.Host = strings.ReplaceAll(cmp.Or(v.port.Host, "localhost:"+core.PortInHost), core.PortInHost, digits)
	out.URL.RawQuery, _ = cutTokens(out.URL.RawQuery)
	// Another page's origin stays as it is, for the app to judge.
	if header.Get("Origin") == v.origin {
		header.Set("Origin", "http://"+out.Host)
	}
	if referrer := header.Get("Referer"); referrer != "" {
		if rest, own := strings.CutPrefix(referrer, v.origin+"/"); own {
			referrer = "http://" + out.Host + "/" + rest
		}
		if address, query, ok := strings.Cut(referrer, "?"); ok {
			query, _ = cutTokens(query)
			referrer = strings.TrimSuffix(address+"?"+query, "?")
		}
		header.Set("Referer", referrer)
	}

	header.Del(TokenHeader)
	if cookies, tokens := cutCookies(header["Cookie"]); tokens != nil && cookies == "" {
		header.Del("Cookie")
	} else if tokens != nil {
		header.Set("Cookie", cookies)
	}
	// The app may have keys of its own in these.
	for _, name := range []string{"X-Api-Key", "X-Access-Token", "Authorization"} {
		if slices.ContainsFunc(header[name], v.hasCredential) {
			header.Del(name)
		}
	}

	visitor, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	// Only the operator's proxy comes without TLS from elsewhere, and knows better.
	if earlier := v.r.Header["X-Forwarded-For"]; earlier != nil && v.r.TLS == nil {
		visitor = strings.Join(earlier, ", ") + ", " + visitor
	}
	header["X-Forwarded-For"] = []string{visitor}
	if !v.isOwnForm() {
		header["X-Forwarded-Host"] = []string{v.r.Host}
		header["X-Forwarded-Proto"] = []string{v.scheme}
	}
}

// hasCredential reports whether a header's value is one of Emberbox's, perhaps after a scheme such as Bearer.
func (v *visit) hasCredential(value string) bool {
	return v.IsCredential(ident.ParseKey(value[strings.LastIndex(value, " ")+1:]))
}

// isOwnForm finds the requests that frameworks check for forgery. Some compare Origin with
// Host and others with X-Forwarded-Host, so only localhost throughout satisfies them all.
func (v *visit) isOwnForm() bool {
	header := v.r.Header
	isForm := strings.Contains(header.Get("Content-Type"), "form") ||
		header.Get("Next-Action") != "" || header.Get("X-Csrf-Token") != ""
	return isForm && v.r.Method != http.MethodGet && header.Get("Sec-Fetch-Site") == "same-origin"
}

var (
	localNames   = []string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}
	cookieDomain = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)
	// reservedCookie also finds one with no name, whose value a browser sends back as if it were a name.
	reservedCookie = regexp.MustCompile(`(?i)^[\s=]*` + TokenCookie)
)

// rewriteResponse leads the app's links to itself back out, and keeps its effects to its own host.
func (v *visit) rewriteResponse(header http.Header) {
	for _, name := range []string{"Location", "Access-Control-Allow-Origin"} {
		value := header.Get(name)
		if value == "" {
			continue
		}
		u, err := url.Parse(value)
		if err == nil && u.Port() == strconv.Itoa(v.target.Port) && slices.Contains(localNames, u.Hostname()) {
			_, rest, _ := strings.Cut(value, u.Host)
			header.Set(name, v.origin+rest)
		}
	}
	if cookies := header["Set-Cookie"]; cookies != nil {
		for i := range cookies {
			cookies[i] = cookieDomain.ReplaceAllString(cookies[i], "")
		}
		header["Set-Cookie"] = slices.DeleteFunc(cookies, reservedCookie.MatchString)
	}
	// These would clear every preview's cookies, report later links with their tokens, and send the browser to another port.
	for _, name := range []string{"Clear-Site-Data", "Nel", "Alt-Svc"} {
		delete(header, name)
	}
}
