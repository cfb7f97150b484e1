package server

import (
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/server/api"
)

func showSnapshot(s core.Snapshot) api.Snapshot {
	shown := api.Snapshot{
		ID: s.ID, SandboxID: s.SandboxID, Kind: core.SnapshotKind, Status: s.Status, SizeBytes: s.Bytes,
		Resources: s.Size, CreatedAt: api.Time{Time: s.CreatedAt}, ReadyAt: api.Time{Time: s.ReadyAt},
	}
	if s.Name != "" {
		shown.Name = &s.Name
	}
	return shown
}

func (s *server) takeSnapshot(c call) error {
	var spec core.SnapshotSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	snapshot, created, err := s.service.TakeSnapshot(c.ctx, c.actor, c.id, spec)
	if err != nil {
		return err
	}
	if created {
		c.Status(fiber.StatusCreated)
	}
	return c.JSON(showSnapshot(snapshot))
}

func (s *server) listSnapshots(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	snapshots, total, err := s.service.Snapshots(c.ctx, c.actor, c.id, page)
	if err != nil {
		return err
	}
	return sendList(c, snapshots, total, showSnapshot)
}

func (s *server) getSnapshot(c call) error {
	snapshot, err := s.service.Snapshot(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	return c.JSON(showSnapshot(snapshot))
}

func (s *server) renameSnapshot(c call) error {
	var body struct {
		Name string `json:"name"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	snapshot, err := s.service.RenameSnapshot(c.ctx, c.actor, c.id, body.Name)
	if err != nil {
		return err
	}
	return c.JSON(showSnapshot(snapshot))
}
