package server

import (
	"net/http"

	"emberbox/core"
	"emberbox/sandbox/names"
	"emberbox/sandbox/snapshot"
	"emberbox/server/api"
	"emberbox/server/show"
)

// snapshotHandlers serve snapshots, and rollbacks to them.
type snapshotHandlers struct {
	snapshots *snapshot.Service
	names     *names.Service
	details   sandboxDetails
}

func (h snapshotHandlers) take(c call) error {
	var spec core.SnapshotSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	taken, created, err := h.snapshots.Take(c.ctx, c.actor, c.id, spec)
	if created {
		c.Status(http.StatusCreated)
	}
	return c.send(show.Snapshot(taken), err)
}

func (h snapshotHandlers) list(c call) error {
	page, err := c.query.Page()
	if err != nil {
		return err
	}
	snapshots, total, err := h.snapshots.List(c.ctx, c.actor, c.id, page)
	if err != nil {
		return err
	}
	return sendList(c, snapshots, total, show.Snapshot)
}

func (h snapshotHandlers) get(c call) error {
	found, err := h.snapshots.Inspect(c.ctx, c.actor, c.id)
	return c.send(show.Snapshot(found), err)
}

func (h snapshotHandlers) update(c call) error {
	var update core.SnapshotUpdate
	if err := c.decode(&update); err != nil {
		return err
	}
	updated, err := h.snapshots.Update(c.ctx, c.actor, c.id, update)
	return c.send(show.Snapshot(updated), err)
}

func (h snapshotHandlers) rollback(c call) error {
	var body api.Rollback
	if err := c.decode(&body); err != nil {
		return err
	}
	snapshotID, err := h.names.Snapshot(c.ctx, c.actor, body.SnapshotID)
	if err != nil {
		return err
	}
	sb, err := h.snapshots.Rollback(c.ctx, c.actor, c.id, snapshotID)
	return h.details.send(c, sb, err)
}
