package web

import (
	"net/http"
	"strings"

	"emberbox/web/view"
)

func connectPage(r *request) error { return r.render(view.Connect(r.Page), nil) }

// apiAddress is the browser's own, unless that is under .localhost, which only browsers resolve.
func (d *dashboard) apiAddress(r *http.Request) string {
	if host, _, _ := strings.Cut(strings.ToLower(r.Host), ":"); strings.HasSuffix(host, ".localhost") {
		return d.Address
	}
	return d.origin(r)
}
