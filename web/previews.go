package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a-h/templ"

	"emberbox/core"
	"emberbox/web/view"
)

const (
	// listenersLimit is how long the page waits for a busy guest.
	listenersLimit = 3 * time.Second
	// ownVisit is how long a private preview stays open to somebody who came from the dashboard.
	ownVisit = 12 * time.Hour
)

func (d *dashboard) previews(r *request, sb core.Sandbox) (templ.Component, error) {
	ctx, cancel := context.WithTimeout(r.ctx, listenersLimit)
	defer cancel()
	// Published ports are worth showing without them.
	listeners, _ := d.Service.Listeners(ctx, r.Actor, sb.ID)
	var ports []view.Port
	published, err := d.Service.Ports(r.ctx, sb)
	for _, port := range published {
		ports = append(ports, view.Port{Port: port, URL: d.Site.URL(port)})
	}
	for _, listener := range listeners {
		at := slices.IndexFunc(ports, func(p view.Port) bool { return p.Number == listener.Port })
		if at < 0 {
			at, ports = len(ports), append(ports, view.Port{Port: core.Port{Number: listener.Port}})
		}
		ports[at].Listener = &listener
	}
	slices.SortFunc(ports, func(a, b view.Port) int { return a.Number - b.Number })
	return view.Previews(r.Page, sb, ports), err
}

func (r *request) port() int { return int(r.cursor("port")) }

func (d *dashboard) publish(r *request) error {
	spec := core.PortSpec{Number: r.port(), Access: new(core.Access(r.text("access")))}
	if r.flag("wake") {
		spec.Wake = new(r.text("wake") == "true")
	}
	port, err := d.Service.Publish(r.ctx, r.Actor, r.id, spec)
	return r.done(err, "Port %d is %s.", port.Number, port.Access)
}

func (d *dashboard) unpublish(r *request) error {
	return r.done(d.Service.Unpublish(r.ctx, r.Actor, r.id, r.port()), "Port %d is closed.", r.port())
}

func (d *dashboard) previewLink(r *request, expires time.Time) (string, error) {
	port, err := d.Service.PrivatePort(r.ctx, r.Actor, r.id, r.port(), false)
	return d.Site.Link(port, d.Service.PreviewToken(r.Actor, port, expires)), err
}

func (d *dashboard) openPreview(r *request) error {
	return r.goTo(d.previewLink(r, time.Now().Add(ownVisit)))
}

func (d *dashboard) sharePreview(r *request) error {
	form := fields{request: r}
	seconds := form.seconds("expiry")
	expires := core.After(time.Now(), seconds)
	link, err := d.previewLink(r, expires)
	return r.render(view.ShareLink(link, expires), cmp.Or(err, form.err, core.CheckSeconds("expiry", seconds, 1, core.MaxTokenSeconds)))
}

func (d *dashboard) rotatePreview(r *request) error {
	_, err := d.Service.PrivatePort(r.ctx, r.Actor, r.id, r.port(), true)
	return r.done(err, "Every link to port %d has stopped working.", r.port())
}
