// Package preview serves sandboxes' ports at <port>-<id>.<domain>.
//
// To the app it is a browser on localhost. To everything else the app is a stranger's code, on a
// site that it shares with every other preview and with the API: it is sent none of Emberbox's
// credentials, sets cookies only for itself, and cannot use a visitor's cookie for another preview.
// A preview's host serves nothing but that preview, and the database is read only to learn whether
// a token's maker is still in the team, or in a fleet, which node has the sandbox.
package preview

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/fleet/link"
)

// Sandboxes is what previews need of the service.
type Sandboxes interface {
	Door(sandboxID string, number int) (port core.Port, open context.Context, ok bool)
	FarDoor(ctx context.Context, sandboxID string, number int) (core.Port, error)
	Admits(port core.Port, token string) (standing context.Context)
	Visit(ctx context.Context, port core.Port) (leave func(), err error)
	DialPort(ctx context.Context, sandboxID string, number int) (net.Conn, error)
	IsRunning(sandboxID string) bool
	IsCredential(text string) bool
}

// Site is where previews are reached from outside.
type Site struct {
	Domain string
	Port   int
	// BehindProxy means that the operator's own proxy ends TLS, so that plain requests were secure ones.
	BehindProxy bool
}

// Origin is the address of a host under the site's domain.
func (s Site) Origin(label string) string {
	host := label + "." + s.Domain
	if s.Port != 443 {
		host += ":" + strconv.Itoa(s.Port)
	}
	return "https://" + host
}

// Dashboard is an address at which the site's certificate covers the API and the dashboard.
func (s Site) Dashboard() string { return s.Origin("app") }

// URL is where a port is served.
func (s Site) URL(port core.Port) string {
	return s.Origin(fmt.Sprintf("%d-%s", port.Number, port.SandboxID))
}

// Link is where a private port is served to the holder of a token.
func (s Site) Link(port core.Port, token string) string {
	return s.URL(port) + "/?" + TokenParameter + "=" + token
}

// find reads a Host header. Every name under the domain that begins with a digit is a preview's, if only a wrong one.
func (s Site) find(authority string) (sandboxID string, number int, ok bool) {
	host, _, _ := strings.Cut(strings.ToLower(authority), ":")
	label, ok := strings.CutSuffix(strings.TrimSuffix(host, "."), "."+s.Domain)
	if !ok || label == "" || label[0] < '0' || label[0] > '9' {
		return "", 0, false
	}
	digits, id, _ := strings.Cut(label, "-")
	number, _ = strconv.Atoi(digits)
	return core.CleanID(id), number, true
}

// Refuse answers a request for a preview that another node did not, and reports whether it was one.
func (s Site) Refuse(w http.ResponseWriter, r *http.Request) bool {
	_, number, ok := s.find(r.Host)
	if ok {
		unreachable.show(w, r, number)
	}
	return ok
}

type handler struct {
	Site
	sandboxes Sandboxes
	transport *http.Transport
	others    http.Handler
}

// Route returns a handler that serves previews by their host names, and gives every other request to others.
func Route(site Site, sandboxes Sandboxes, others http.Handler) http.Handler {
	return &handler{Site: site, sandboxes: sandboxes, transport: newTransport(sandboxes), others: others}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sandboxID, number, ok := h.find(r.Host)
	if !ok {
		h.others.ServeHTTP(w, r)
		return
	}
	port, open, here := h.sandboxes.Door(sandboxID, number)
	if !here {
		var err error
		if port, err = h.sandboxes.FarDoor(r.Context(), sandboxID, number); err != nil {
			link.Take(r.Context(), err)
			pageFor(err, unreachable).show(w, r, number)
			return
		}
		open = r.Context()
	}
	v := &visit{handler: h, w: w, r: r, port: port, scheme: "http", far: !here}
	if r.TLS != nil || h.BehindProxy || r.Header.Get("X-Forwarded-Proto") == "https" {
		v.scheme = "https"
	}
	v.origin = v.scheme + "://" + strings.ToLower(strings.TrimSuffix(r.Host, ":443"))
	switch {
	case port.Access == core.PublicAccess:
		v.serve(open)
	case v.authorise():
		open, shut := context.WithCancel(open)
		defer shut()
		defer context.AfterFunc(v.standing, shut)()
		v.serve(open)
	}
}

// visit is one request for a published port.
type visit struct {
	*handler
	w    http.ResponseWriter
	r    *http.Request
	port core.Port
	// far means that the sandbox is not this node's, unless the visit wakes it here.
	far    bool
	scheme string
	origin string // as a browser on this preview's pages sends it
	// standing is done when the token that let it in dies with its maker.
	standing context.Context
}
