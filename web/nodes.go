package web

import "emberbox/web/view"

func (d *dashboard) nodesPage(r *request) error {
	nodes, err := d.Service.Nodes(r.ctx, r.Actor)
	return r.render(view.Nodes(r.Page, nodes), err)
}
