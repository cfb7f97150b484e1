// Package preview serves sandboxes' ports at <port>-<id>.<domain>.
//
// To the app it is a browser on localhost. To everything else the app is a stranger's code, on a
// site that it shares with every other preview and with the API: it is sent none of Emberbox's
// credentials, sets cookies only for itself, and cannot use a visitor's cookie for another preview.
// A sandbox that has a secret address is also served, on any port, at <port>-<id and secret>.<domain>.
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
	"sync"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/fleet/route"
)

// Ports is what previews need of the ports that this host's sandboxes have published.
type Ports interface {
	Find(sandboxID string, number int) (port core.Port, open context.Context, ok bool)
	Admits(port core.Port, token string) (standing context.Context)
	HasSecret(address core.Port, secret string) bool
	Count(sandboxID string) (leave func(), err error)
	Visit(ctx context.Context, port core.Port) (leave func(), err error)
	DialPort(ctx context.Context, sandboxID string, number int) (net.Conn, error)
	IsRunning(sandboxID string) bool
}

// Peers know of the ports whose sandboxes are not on this host.
type Peers interface {
	// FindPort gives core.NotFound for a port that is not published.
	FindPort(ctx context.Context, sandboxID string, number int) (core.Port, error)
}

// Alone is the Peers of one machine.
type Alone struct{}

// FindPort finds none.
func (Alone) FindPort(context.Context, string, int) (core.Port, error) {
	return core.Port{}, core.Errorf(core.NotFound, "the port is not published")
}

// Config is what previews are served with.
type Config struct {
	Site   Site
	Ports  Ports
	Peers  Peers
	Router route.Router
	// IsCredential reports whether some text is a key or a token of Emberbox's, which no app may be sent.
	IsCredential func(text string) bool
}

// Site is where previews are reached from outside.
type Site struct {
	Domain string
	Port   int
	// BehindProxy means that the operator's own proxy ends TLS, so that plain requests were secure ones.
	BehindProxy bool
}

// Authority is the site's domain, with its port unless that is 443.
func (s Site) Authority() string {
	if s.Port == 443 {
		return s.Domain
	}
	return s.Domain + ":" + strconv.Itoa(s.Port)
}

// Origin is the address of a host under the site's domain.
func (s Site) Origin(label string) string { return "https://" + label + "." + s.Authority() }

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

// Label returns what comes before the site's domain in a Host header, or "" for a host outside the domain.
func (s Site) Label(authority string) string {
	host, _, _ := strings.Cut(strings.ToLower(authority), ":")
	label, ok := strings.CutSuffix(strings.TrimSuffix(host, "."), "."+s.Domain)
	if !ok {
		return ""
	}
	return label
}

// Target is what a preview's host name stands for.
type Target struct {
	SandboxID string
	Port      int
	// Secret is set if the host is at the sandbox's secret address. It has not been checked.
	Secret string
}

// publishedAs is the number of the published port that lets a visit in.
func (t Target) publishedAs() int {
	if t.Secret != "" {
		return core.AllPorts
	}
	return t.Port
}

// Find reads a Host header. Every name under the domain that begins with a digit is a preview's, if only a wrong one.
func (s Site) Find(authority string) (target Target, ok bool) {
	label := s.Label(authority)
	if label == "" || label[0] < '0' || label[0] > '9' {
		return Target{}, false
	}
	digits, id, _ := strings.Cut(label, "-")
	target.Port, _ = strconv.Atoi(digits)
	target.SandboxID, target.Secret = ident.ParseSandboxID(core.CleanID(id))
	return target, true
}

// CameOverTLS reports whether a request did, to this server or to a proxy that says so.
func CameOverTLS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

type handler struct {
	Config
	transport *http.Transport
	others    http.Handler
}

// Route returns a handler that serves previews by their host names, and gives every other request to others.
func Route(config Config, others http.Handler) http.Handler {
	return &handler{Config: config, transport: newTransport(config.Ports), others: others}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, ok := h.Site.Find(r.Host)
	if !ok {
		h.others.ServeHTTP(w, r)
		return
	}
	// This also keeps a host that names port 0 from passing for a secret address.
	if core.CheckPort(target.Port, 1) != nil {
		unpublished.show(w, r, target.Port)
		return
	}
	if port, open, here := h.Ports.Find(target.SandboxID, target.publishedAs()); here {
		h.newVisit(w, r, target, port).admit(open)
		return
	}
	where := route.Preview{SandboxID: target.SandboxID, Port: target.publishedAs()}
	err := h.Router.Serve(w, r, core.Actor{}, where, func() error {
		port, err := h.Peers.FindPort(r.Context(), where.SandboxID, where.Port)
		if err != nil {
			return err
		}
		v := h.newVisit(w, r, target, port)
		v.unowned = true
		v.admit(r.Context())
		return nil
	})
	if err != nil {
		pageFor(err, unreachable).show(w, r, target.Port)
	}
}

// visit is one request for a published port.
type visit struct {
	*handler
	w      http.ResponseWriter
	r      *http.Request
	target Target
	// port lets the visit in. It is the target's port, or else its sandbox's secret address.
	port core.Port
	// unowned means that no node had the sandbox when the visit came. It is this node's only if the visit wakes it here.
	unowned bool
	scheme  string
	origin  string // as a browser on this preview's pages sends it
	// standing is done when the token that let the visit in dies with its maker.
	standing context.Context
}

func (h *handler) newVisit(w http.ResponseWriter, r *http.Request, target Target, port core.Port) *visit {
	v := &visit{handler: h, w: w, r: r, target: target, port: port, scheme: "http"}
	if h.Site.BehindProxy || CameOverTLS(r) {
		v.scheme = "https"
	}
	v.origin = v.scheme + "://" + strings.ToLower(strings.TrimSuffix(r.Host, ":443"))
	return v
}

// admit serves a visit that is authorised, until open is done or its token dies.
func (v *visit) admit(open context.Context) {
	if v.port.Number == core.AllPorts && !v.Ports.HasSecret(v.port, v.target.Secret) {
		unpublished.show(v.w, v.r, v.target.Port)
		return
	}
	if v.port.Access == core.PublicAccess {
		v.serveWhereItCanWake(open)
		return
	}
	if !v.authorise() {
		return
	}
	open, shut := context.WithCancel(open)
	defer shut()
	stopWatching := context.AfterFunc(v.standing, shut)
	defer stopWatching()
	v.serveWhereItCanWake(open)
}

// serveWhereItCanWake routes a visit that will resume its sandbox, since that may need a fetch, or a node with room.
func (v *visit) serveWhereItCanWake(open context.Context) {
	if !v.port.Wake || v.Ports.IsRunning(v.port.SandboxID) {
		v.serve(open)
		return
	}
	// Strangers may have to wait for a move or a fetch, so they are counted from now until Visit counts them.
	leave, err := v.Ports.Count(v.port.SandboxID)
	if err != nil {
		pageFor(err, wakeFailed).show(v.w, v.r, v.target.Port)
		return
	}
	leave = sync.OnceFunc(leave)
	defer leave()

	// The port has closed if the sandbox left while the visit waited. It may have opened again since.
	closed := false
	actor := core.Server(v.port.TeamID, core.ByPreview)
	err = v.Router.Serve(v.w, v.r, actor, route.WakeSandbox{ID: v.port.SandboxID}, func() error {
		leave()
		closed = open.Err() != nil && v.r.Context().Err() == nil
		if !closed {
			v.serve(open)
		}
		return nil
	})
	if err != nil {
		pageFor(err, wakeFailed).show(v.w, v.r, v.target.Port)
	} else if closed {
		v.admitAfresh()
	}
}

// admitAfresh begins the visit again, by the port as this host has it now.
func (v *visit) admitAfresh() {
	port, open, here := v.Ports.Find(v.port.SandboxID, v.port.Number)
	if !here {
		unpublished.show(v.w, v.r, v.target.Port)
		return
	}
	v.newVisit(v.w, v.r, v.target, port).admit(open)
}
