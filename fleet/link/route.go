package link

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"emberbox/core"
)

// maxHops allows for a sandbox that moves twice while a request is after it.
const maxHops = 5

// trip is what a request or an errand takes from node to node.
type trip struct {
	// RemoteAddr and Secure are as the first node saw them.
	RemoteAddr string
	Secure     bool
	Hops       int
	// Placed means that the last node chose this one, which must not choose again.
	Placed bool
	// Failed lists the nodes that could not be reached.
	Failed []string
}

// Route is one node's turn at a request. A nil one, which is what work without a request has, can go nowhere.
type Route struct {
	trip
	settled atomic.Bool
	taken   atomic.Pointer[Detour]
}

type routeKey struct{}

func withRoute(ctx context.Context, t trip) (context.Context, *Route) {
	route := &Route{trip: t}
	return context.WithValue(ctx, routeKey{}, route), route
}

// RouteOf returns that of ctx's request, or nil.
func RouteOf(ctx context.Context) *Route {
	route, _ := ctx.Value(routeKey{}).(*Route)
	return route
}

// Open reports whether the request can still be sent on.
func (r *Route) Open() bool { return r != nil && !r.settled.Load() && r.Hops < maxHops }

// Settle keeps the request here. It must be called once that has done anything which must not be done twice.
func (r *Route) Settle() {
	if r != nil {
		r.settled.Store(true)
	}
}

// WasPlaced reports whether another node has chosen this one for the request.
func (r *Route) WasPlaced() bool { return r != nil && r.Placed }

// FailedToReach reports whether the request has been sent to a node, in vain.
func (r *Route) FailedToReach(node string) bool { return r != nil && slices.Contains(r.Failed, node) }

// Detour is the error with which a request is given up here, to be served again by a node, from its start.
type Detour struct {
	Node core.Node
	// Placed is set if the node is a choice, and not the owner of what is wanted.
	Placed bool
}

func (d *Detour) Error() string { return d.Unwrap().Error() }

// Unwrap is what a caller is told if the detour cannot be taken.
func (d *Detour) Unwrap() error {
	return core.Errorf(core.Interrupted, "the sandbox has moved to another node; try again")
}

// IsDetour reports whether err is one.
func IsDetour(err error) bool {
	_, ok := errors.AsType[*Detour](err)
	return ok
}

// Take reports whether a request that has failed with err will be sent on. If so, whatever is written in answer is dropped.
func Take(ctx context.Context, err error) bool {
	detour, ok := errors.AsType[*Detour](err)
	if route := RouteOf(ctx); ok && route.Open() {
		route.taken.Store(detour)
		return true
	}
	return false
}

// next is the trip as the detour's node will get it.
func (t trip) next(d *Detour) trip {
	t.Hops, t.Placed = t.Hops+1, d.Placed
	return t
}

// without is the trip as this node serves it again, after failing to reach another.
func (t trip) without(node string) trip {
	t.Failed = append(slices.Clone(t.Failed), node)
	return t
}
