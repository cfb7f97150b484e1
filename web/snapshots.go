package web

import (
	"cmp"

	"emberbox/core"
	"emberbox/web/view"
)

func (d *dashboard) snapshotsPage(r *request) error {
	snapshots, total, err := d.Service.Snapshots(r.ctx, r.Actor, "", r.page())
	sources, sourcesErr := d.Service.Sources(r.ctx, r.Actor, snapshots)
	return r.render(view.Snapshots(r.Page, snapshots, total, sources), cmp.Or(err, sourcesErr))
}

func (d *dashboard) takeSnapshot(r *request) error {
	form := fields{request: r}
	spec := core.SnapshotSpec{Name: r.optional("name"), ExpiresIn: form.seconds("expiry")}
	if form.err != nil {
		return form.err
	}
	_, _, err := d.Service.TakeSnapshot(r.ctx, r.Actor, r.id, spec)
	return r.done(err, "Snapshot taken.")
}

func (d *dashboard) saveSnapshot(r *request) error {
	form := fields{request: r}
	update := core.SnapshotUpdate{Name: r.optional("name")}
	if r.text("expiry") != view.Unchanged {
		update.ExpiresIn = core.Setting[int]{Given: true, Value: form.seconds("expiry")}
	}
	if form.err != nil {
		return form.err
	}
	_, err := d.Service.UpdateSnapshot(r.ctx, r.Actor, r.id, update)
	return r.done(err, "Saved.")
}

func (d *dashboard) deleteSnapshot(r *request) error {
	return r.done(d.Service.DeleteSnapshot(r.ctx, r.Actor, r.id), "Snapshot deleted.")
}
