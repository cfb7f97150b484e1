package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/preview"
	"emberbox/sandbox/ports"
	"emberbox/web/view/sandboxview"
)

const (
	// listenersLimit is how long the page waits for a busy guest.
	listenersLimit = 3 * time.Second
	// ownVisit is how long a private preview stays open to somebody who came from the dashboard.
	ownVisit = 12 * time.Hour
)

// previewPages serve a sandbox's ports: those that are published, and those that something listens on.
type previewPages struct {
	ports *ports.Service
	site  preview.Site
}

func (p previewPages) list(r *request, sb core.Sandbox) (templ.Component, error) {
	ctx, cancel := context.WithTimeout(r.ctx, listenersLimit)
	defer cancel()
	// The published ports are worth showing even if the guest does not say what listens.
	listeners, silence := p.ports.Listeners(ctx, r.Actor, sb.ID)
	published, err := p.ports.List(r.ctx, sb)
	if err != nil {
		return nil, err
	}
	var rows []sandboxview.Port
	for _, port := range published {
		rows = append(rows, sandboxview.Port{Port: port, URL: p.site.URL(port)})
	}
	for _, listener := range listeners {
		at := slices.IndexFunc(rows, func(row sandboxview.Port) bool { return row.Number == listener.Port })
		if at < 0 {
			at = len(rows)
			rows = append(rows, sandboxview.Port{Port: core.Port{Number: listener.Port}})
		}
		rows[at].Listener = &listener
	}
	slices.SortFunc(rows, func(a, b sandboxview.Port) int { return a.Number - b.Number })
	addresses, err := p.ports.Addresses(r.ctx, sb)
	return sandboxview.Previews(r.Page, sb, rows, silence == nil, addresses[sb.ID].Access), err
}

func (p previewPages) rotateAddress(r *request) error {
	return r.done(p.ports.RotateAddress(r.ctx, r.Actor, r.id), "The old address has stopped working.")
}

func (r *request) port() int { return int(r.cursor("port")) }

func (p previewPages) publish(r *request) error {
	spec := core.PortSpec{Number: r.port(), Access: new(core.Access(r.text("access")))}
	if r.flag("wake") {
		spec.Wake = new(r.text("wake") == "true")
	}
	port, err := p.ports.Publish(r.ctx, r.Actor, r.id, spec)
	return r.done(err, "Port %d is %s.", port.Number, port.Access)
}

func (p previewPages) unpublish(r *request) error {
	return r.done(p.ports.Unpublish(r.ctx, r.Actor, r.id, r.port()), "Port %d is closed.", r.port())
}

func (p previewPages) link(r *request, expires time.Time) (string, error) {
	port, err := p.ports.PrivatePort(r.ctx, r.Actor, r.id, r.port(), false)
	if err != nil {
		return "", err
	}
	return p.site.Link(port, p.ports.PreviewToken(r.Actor, port, expires)), nil
}

func (p previewPages) open(r *request) error {
	return r.goTo(p.link(r, time.Now().Add(ownVisit)))
}

func (p previewPages) share(r *request) error {
	form := fields{request: r}
	seconds := form.seconds("expiry")
	expires := core.After(time.Now(), seconds)
	link, err := p.link(r, expires)
	if err != nil {
		return err
	}
	fault := cmp.Or(form.err, core.CheckSeconds("expires_in_seconds", seconds, 1, core.MaxTokenSeconds))
	return r.render(sandboxview.ShareLink(link, expires), fault)
}

func (p previewPages) rotate(r *request) error {
	_, err := p.ports.PrivatePort(r.ctx, r.Actor, r.id, r.port(), true)
	return r.done(err, "Every link to port %d has stopped working.", r.port())
}
