// Package router chooses the node of a fleet that serves a request, before the request's handler runs.
//
// It reads the rows that a route.Target names. If another node must serve the request, or suits it better, the request
// is sent there whole, and that node's router looks again. If a node cannot be reached, the router chooses once more,
// without that node. If this node is the one, the router first has it fetch any unowned sandbox that the request needs.
//
// Each sandbox has a gate, so that it is not given away between the router's choice and the handler's start.
// A gate is taken before the sandbox's lock, and never while that is held.
package router

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jonboulle/clockwork"

	"emberbox/core"
	"emberbox/db"
	"emberbox/fleet"
	"emberbox/fleet/link"
	"emberbox/fleet/route"
)

var errMoved = core.Errorf(core.Interrupted, "the sandbox has moved to another node; try again")

// Config is what a Router works with.
type Config struct {
	// Self is this node's id.
	Self      string
	DB        *db.DB
	Link      *link.Link
	Clock     clockwork.Clock
	Host      Host
	Sandboxes Sandboxes
	Snapshots Snapshots
	Templates Templates
	Nodes     Nodes
	// MaxCompared is the most sandboxes that a handler takes for route.CompareSandboxes.
	MaxCompared int
}

// Host is what the router has this node do, so that it becomes the right one for a request or stops being so.
type Host interface {
	// Kind is the same for nodes that can run each other's saved memory.
	Kind() string
	// HaltIfFenced ends the VM that runs here for a sandbox, if its row says that this VM is no longer the sandbox.
	HaltIfFenced(ctx context.Context, row core.Sandbox) error
	// Fetch locks a sandbox, and asks wanted about its row as it then is. For a bundle that is not nil, it brings
	// that bundle's files here and makes the sandbox this node's.
	Fetch(ctx context.Context, by core.Actor, id string, wanted func(core.Sandbox) (*core.Bundle, error)) error
	// Reserve holds the room to resume a stored sandbox until release, or says why that resume would be refused.
	Reserve(ctx context.Context, by core.Actor, id string) (release func(), err error)
	// CheckStore returns nil if the object store answers.
	CheckStore(ctx context.Context) error
	// GiveAway leaves a sandbox to the object store, if it is still stored and this node's, and reports whether it did.
	GiveAway(ctx context.Context, id string) (bool, error)
}

// Sandboxes finds the sandboxes that an actor may see.
type Sandboxes interface {
	GetEvenIfDeleted(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error)
}

// Snapshots finds the snapshots that an actor may see.
type Snapshots interface {
	Get(ctx context.Context, actor core.Actor, id string) (core.Snapshot, error)
}

// Templates finds builds, and says which template a call would use or build. None of its methods changes anything.
type Templates interface {
	Build(ctx context.Context, actor core.Actor, ref, id string) (core.Build, error)
	Predict(ctx context.Context, actor core.Actor, spec core.SandboxSpec) (t core.Template, usual core.Size, err error)
	PlanCreate(ctx context.Context, actor core.Actor, spec core.TemplateSpec) (core.Template, error)
	PlanRebuild(ctx context.Context, actor core.Actor, ref string, change core.TemplateChange) (core.Template, error)
}

// Nodes finds a node by its name or id, for an operator.
type Nodes interface {
	Find(ctx context.Context, actor core.Actor, ref string) (core.Node, error)
}

// Router is the route.Router of one node.
type Router struct {
	config Config
	gates  gates
	owners rememberedOwners
}

// New returns a node's router.
func New(config Config) *Router { return &Router{config: config} }

// Serve implements route.Router, for a request that has a link.Trip.
func (r *Router) Serve(w http.ResponseWriter, req *http.Request, actor core.Actor, target route.Target, here func() error) error {
	q := &request{Router: r, ctx: req.Context(), trip: link.TripOf(req), actor: actor}
	return q.deliver(target, here, func(hop link.Hop) error { return r.config.Link.Forward(w, req, hop) })
}

// Call is Serve for a call between nodes.
func (r *Router) Call(ctx context.Context, trip *link.Trip, call core.NodeCall, target route.Target, here func() error) error {
	q := &request{Router: r, ctx: ctx, trip: trip, actor: call.Actor}
	return q.deliver(target, here, func(hop link.Hop) error { return r.config.Link.Call(ctx, trip, hop, call) })
}

// Exclusively runs f, which may give a sandbox away, while no request is about to use that sandbox here.
// Requests that arrive meanwhile wait, and are then routed by what f has left.
func (r *Router) Exclusively(ctx context.Context, id string, f func() error) error {
	leave, err := r.gates.close(ctx, id)
	if err != nil {
		return err
	}
	defer leave()
	return f()
}

// request is one request or call while this node routes it. Each of its methods that returns a hop
// returns nil for a request that is to be served here.
type request struct {
	*Router
	ctx   context.Context
	trip  *link.Trip
	actor core.Actor

	// pinned means that the request has already been given one sandbox here, and so cannot go on for another.
	pinned bool
	// waiting is how the request waits for a sandbox of this node that is being given away.
	waiting waiting
	// rows has the latest reading of each sandbox, by id.
	rows map[string]core.Sandbox
	// held lets go of the gates and the room that the request holds.
	held []func()
}

// deliver ends, since a node that was not reached is never chosen again.
func (q *request) deliver(target route.Target, here func() error, send func(link.Hop) error) error {
	defer q.letGo()
	for {
		hop, err := q.locate(target)
		if err != nil {
			return err
		}
		if hop == nil {
			return q.serveHere(here)
		}
		q.letGo()
		if !q.canGoOn() {
			return errMoved
		}
		if err := send(*hop); !errors.Is(err, link.ErrNotSent) {
			return err
		}
	}
}

// serveHere first halts any VM that has been fenced off, since handlers trust a running VM without reading its row.
func (q *request) serveHere(here func() error) error {
	for _, row := range q.rows {
		if err := q.config.Host.HaltIfFenced(q.ctx, row); err != nil {
			return err
		}
	}
	return here()
}

func (q *request) letGo() {
	for _, release := range q.held {
		release()
	}
	q.held = nil
}

func (q *request) canGoOn() bool { return !q.pinned && q.trip.CanGoOn() }

func (q *request) isMember() bool { return q.actor.Require(core.Member) == nil }

func (q *request) locate(target route.Target) (*link.Hop, error) {
	switch t := target.(type) {
	case route.Anywhere:
		return nil, nil
	case route.ReadSandbox:
		return q.reach(t.ID)
	case route.InspectSandbox:
		return q.inspect(t.ID)
	case route.WatchSandbox:
		return q.watch(t.ID)
	case route.WatchBuild:
		return q.watchBuild(t)
	case route.DrainNode:
		return q.drain(t.Node)
	case route.Preview:
		return q.preview(t)
	}
	// Every other handler refuses a viewer.
	if !q.isMember() {
		return nil, nil
	}
	return q.locateForMember(target)
}

func (q *request) locateForMember(target route.Target) (*link.Hop, error) {
	switch t := target.(type) {
	case route.ChangeSandbox:
		return q.own(t.ID)
	case route.ReachSandbox:
		return q.reach(t.ID)
	case route.WakeSandbox:
		return q.wake(t.ID)
	case route.StopSandbox:
		return q.stop(t.ID)
	case route.EnterSandbox:
		return q.enter(t.ID)
	case route.CompareSandboxes:
		return q.gather(t.IDs)
	case route.CreateSandbox:
		return q.create(t.Spec)
	case route.ForkSnapshot:
		return q.forkSnapshot(t)
	case route.ExportSnapshot:
		return q.toSnapshotsFiles(t.ID)
	case route.Import:
		return q.importFile()
	case route.CreateTemplate:
		return q.createTemplate(t.Spec)
	case route.RebuildTemplate:
		return q.rebuildTemplate(t)
	case route.CancelBuild:
		return q.cancelBuild(t)
	case route.Layers:
		return q.layers()
	}
	return nil, fmt.Errorf("the router does not know the target %T", target)
}

// to returns the hop to the only node that has something, or why there is none.
func (q *request) to(nodeID, what string) (*link.Hop, error) {
	if nodeID == q.config.Self {
		return nil, nil
	}
	node, err := q.config.DB.Nodes.Get(q.ctx, nodeID)
	if err != nil {
		return nil, err
	}
	if node.State == core.NodeLost || q.trip.FailedToReach(nodeID) {
		return nil, fleet.Unavailable(node, what)
	}
	return &link.Hop{Node: node}, nil
}

// prefer returns the hop to a node that is up, for a request that can be served here too, only less well.
func (q *request) prefer(nodeID string) (*link.Hop, error) {
	if nodeID == q.config.Self || nodeID == "" || !q.canGoOn() || q.trip.FailedToReach(nodeID) {
		return nil, nil
	}
	node, err := q.config.DB.Nodes.Get(q.ctx, nodeID)
	if err != nil || !node.Up || node.State == core.NodeLost {
		return nil, err
	}
	return &link.Hop{Node: node}, nil
}

// refused serves here a request whose handler is going to refuse it, so that the answer is the usual one.
// A failure that says nothing of the request, such as an outage, is returned, since the handler might not meet it.
func refused(err error) (*link.Hop, error) {
	if core.CodeOf(err) == core.Internal || errors.Is(err, core.ErrOutage) || errors.Is(err, context.Canceled) {
		return nil, err
	}
	return nil, nil
}

func (q *request) drain(ref string) (*link.Hop, error) {
	node, err := q.config.Nodes.Find(q.ctx, q.actor, ref)
	if err != nil {
		return refused(err)
	}
	if node.State == core.NodeLost {
		return nil, nil
	}
	return q.to(node.ID, "what is to be drained")
}
