package server

import (
	"github.com/gofiber/fiber/v2"

	"emberbox/core"
	"emberbox/sandbox/upkeep"
	"emberbox/server/api"
	"emberbox/server/show"
	"emberbox/services"
)

// hostHandlers serve what is about the server itself: its health, its description, drains, and a fleet's nodes.
type hostHandlers struct {
	upkeep  *upkeep.Service
	cluster services.Cluster
	health  api.Health
	ca      []byte
}

func (h hostHandlers) alive(c call) error { return c.JSON(h.health) }

func (h hostHandlers) ready(c call) error { return c.send(h.health, h.upkeep.Ready(c.ctx)) }

func (h hostHandlers) certificate(c call) error {
	if h.ca == nil {
		return core.Errorf(core.NotFound,
			"this server's certificates are not from its local CA, so there is no CA certificate to trust")
	}
	c.Set(fiber.HeaderContentType, "application/x-pem-file")
	return c.Send(h.ca)
}

func sendOpenAPI(c call) error {
	c.Set(fiber.HeaderContentType, "application/yaml")
	return c.Send(OpenAPI)
}

func (h hostHandlers) drain(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	paused, err := h.upkeep.Drain(c.ctx, c.actor)
	return c.send(api.Drained{Paused: paused}, err)
}

func (h hostHandlers) undrain(c call) error { return c.done(h.upkeep.Undrain(c.ctx, c.actor)) }

func (h hostHandlers) listNodes(c call) error {
	nodes, err := h.cluster.Nodes(c.ctx, c.actor)
	return c.send(show.All(nodes, show.Node), err)
}

func (h hostHandlers) drainNode(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	moved, err := h.cluster.DrainNode(c.ctx, c.actor, c.param("node"))
	return c.send(api.Evacuated{Moved: moved}, err)
}

func (h hostHandlers) undrainNode(c call) error {
	return c.done(h.cluster.UndrainNode(c.ctx, c.actor, c.param("node")))
}

func (h hostHandlers) declareLost(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	return c.send(h.cluster.DeclareLost(c.ctx, c.actor, c.param("node")))
}
