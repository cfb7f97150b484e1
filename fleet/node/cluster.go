package node

import (
	"context"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/internal/keyed"
)

// cluster is the services.Cluster of a fleet.
type cluster struct {
	*common
	owner   *owner
	shipper *shipper
	caller  *caller
	// draining lets one drain of this node run at a time.
	draining keyed.Locks
}

// InFleet implements services.Cluster.
func (c *cluster) InFleet() bool { return true }

// Capacity implements services.Cluster.
func (c *cluster) Capacity() (core.Capacity, error) { return c.member.Capacity(), nil }

// Do implements services.Cluster.
func (c *cluster) Do(ctx context.Context, actor core.Actor, task core.Task, id string) error {
	return c.caller.do(ctx, actor, task, id)
}

// Nodes implements services.Cluster.
func (c *cluster) Nodes(ctx context.Context, actor core.Actor) ([]core.Node, error) {
	if err := c.all.Accounts.RequireOperator(ctx, actor, core.Admin); err != nil {
		return nil, err
	}
	return c.db.Nodes.Counted(ctx)
}

// Find implements router.Nodes. A name means the node of that name that is not lost, since a new machine
// often takes its forerunner's name.
func (c *cluster) Find(ctx context.Context, actor core.Actor, ref string) (core.Node, error) {
	if err := c.all.Accounts.RequireOperator(ctx, actor, core.Admin); err != nil {
		return core.Node{}, err
	}
	nodes, err := c.db.Nodes.List(ctx)
	if err != nil {
		return core.Node{}, err
	}
	nodes = slices.DeleteFunc(nodes, func(n core.Node) bool {
		return n.ID != core.CleanID(ref) && !strings.EqualFold(n.Name, strings.TrimSpace(ref))
	})
	notLost := slices.DeleteFunc(slices.Clone(nodes), func(n core.Node) bool { return n.State == core.NodeLost })
	if len(notLost) > 0 {
		nodes = notLost
	}
	switch len(nodes) {
	case 0:
		return core.Node{}, core.Errorf(core.NotFound,
			"there is no node %.80q; %s lists them", ref,
			core.Phrase{API: "emberbox node ls, or GET /nodes,", CLI: "emberbox node ls", Page: "the Nodes page"})
	case 1:
		return nodes[0], nil
	}
	return core.Node{}, core.Errorf(core.Conflict, "%d nodes are named %s; give the id of one, such as %s or %s",
		len(nodes), nodes[0].Name, nodes[0].ID, nodes[1].ID)
}

func nodeEvent(actor core.Actor, action core.Action, node core.Node) core.Event {
	return core.NewEvent(actor, action, "node_id", node.ID, "name", node.Name)
}
