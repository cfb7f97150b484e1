package web

import (
	"emberbox/core"
	"emberbox/sandbox/snapshot"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// snapshotPages serve snapshots, and rollbacks to them.
type snapshotPages struct {
	snapshots *snapshot.Service
}

func (p snapshotPages) list(r *request) error {
	snapshots, total, err := p.snapshots.List(r.ctx, r.Actor, "", r.page())
	if err != nil {
		return err
	}
	sources, err := p.snapshots.Sources(r.ctx, r.Actor, snapshots)
	return r.render(sandboxview.Snapshots(r.Page, snapshots, total, sources), err)
}

func (p snapshotPages) take(r *request) error {
	form := fields{request: r}
	spec := core.SnapshotSpec{Name: r.optionalName(), ExpiresIn: form.seconds("expiry")}
	if form.err != nil {
		return form.err
	}
	_, _, err := p.snapshots.Take(r.ctx, r.Actor, r.id, spec)
	return r.done(err, "Snapshot taken.")
}

func (p snapshotPages) rollback(r *request) error {
	sb, err := p.snapshots.Rollback(r.ctx, r.Actor, r.id, r.text("snapshot"))
	return r.done(err, "Rolled %s back.", sb.Name)
}

func (p snapshotPages) save(r *request) error {
	form := fields{request: r}
	update := core.SnapshotUpdate{Name: core.Setting[string]{Given: true, Value: r.optionalName()}}
	if r.text("expiry") != view.Unchanged {
		update.ExpiresIn = core.Setting[int]{Given: true, Value: form.seconds("expiry")}
	}
	if form.err != nil {
		return form.err
	}
	_, err := p.snapshots.Update(r.ctx, r.Actor, r.id, update)
	return r.done(err, "Saved.")
}

func (p snapshotPages) delete(r *request) error {
	return r.done(p.snapshots.Delete(r.ctx, r.Actor, r.id), "Snapshot deleted.")
}
