package server

import (
	"emberbox/core"
	"emberbox/server/api"
)

func showNode(n core.Node) api.Node {
	r := n.Report
	return api.Node{
		ID: n.ID, Name: n.Name, Status: n.Status(), Address: n.Address, Version: r.Version, Kind: r.Kind, SeenAt: api.Time{Time: n.SeenAt},
		Running: n.Running, Paused: n.Paused, Unstored: n.Unstored, StoreError: r.StoreError,
		Encryption: n.Encryption(), Unencrypted: n.Unencrypted,
		CPUs: r.CPUs, Memory: r.Memory, MemoryAvailable: r.MemoryAvailable, Disk: r.Disk, DiskAvailable: r.DiskAvailable,
	}
}

func (s *server) listNodes(c call) error {
	nodes, err := s.service.Nodes(c.ctx, c.actor)
	return c.send(ShowAll(nodes, showNode), err)
}

func (s *server) drainNode(c call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	moved, err := s.service.DrainNode(c.ctx, c.actor, c.param("node"))
	return c.send(api.Evacuated{Moved: moved}, err)
}

func (s *server) undrainNode(c call) error {
	return c.done(s.service.UndrainNode(c.ctx, c.actor, c.param("node")))
}

func (s *server) declareLost(c call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	return c.send(s.service.DeclareLost(c.ctx, c.actor, c.param("node")))
}
