package router

import (
	"context"
	"fmt"
	"time"

	"emberbox/core"
	"emberbox/fleet/link"
	"emberbox/internal/jobs"
)

// maxFetches is how often one request tries to fetch a sandbox that keeps changing hands.
const maxFetches = 4

// pauseWait is how long a request that would wake a sandbox waits for one that it has seen pausing.
// Clients give up after 30 s.
const pauseWait = 15 * time.Second

// waiting is what a request does at a gate that is closed. The zero value waits until the gate opens.
type waiting int

const (
	// brieflyIfPausing gives core.StillPausing after pauseWait.
	brieflyIfPausing waiting = iota + 1
	// notIfHere serves the request at once, while the sandbox is still this node's.
	notIfHere
)

// readEvenIfDeleted returns a sandbox's row. It is core.NotFound for one that the actor may not see.
func (q *request) readEvenIfDeleted(id string) (core.Sandbox, error) {
	row, err := q.config.Sandboxes.GetEvenIfDeleted(q.ctx, q.actor, id)
	if err != nil {
		return core.Sandbox{}, err
	}
	if q.rows == nil {
		q.rows = map[string]core.Sandbox{}
	}
	q.rows[id] = row
	return row, nil
}

func (q *request) read(id string) (core.Sandbox, error) {
	row, err := q.readEvenIfDeleted(id)
	if err == nil && row.Status == core.Deleted {
		return core.Sandbox{}, core.Errorf(core.NotFound, "sandbox %s has been deleted", id)
	}
	return row, err
}

// readAtGate is read, once nobody is giving the sandbox away. If it is this node's, the request keeps the gate.
func (q *request) readAtGate(id string) (core.Sandbox, error) {
	leave, ok := q.gates.tryPass(id)
	if !ok {
		// Another team must not learn of the sandbox from having to wait for it.
		seen, err := q.read(id)
		if err != nil {
			return core.Sandbox{}, err
		}
		if q.waiting == notIfHere && seen.Node == q.config.Self {
			return seen, nil
		}
		leave, err = q.waitAtGate(seen)
		if err != nil {
			return core.Sandbox{}, err
		}
	}
	row, err := q.read(id)
	if err != nil || row.Node != q.config.Self {
		leave()
		return row, err
	}
	overdue := q.config.Clock.AfterFunc(gatePatience, leave)
	q.held = append(q.held, func() {
		overdue.Stop()
		leave()
	})
	return row, nil
}

func (q *request) waitAtGate(seen core.Sandbox) (leave func(), err error) {
	if q.waiting != brieflyIfPausing || seen.Status != core.Pausing {
		return q.gates.pass(q.ctx, seen.ID)
	}
	ctx, cancel := context.WithCancelCause(q.ctx)
	defer cancel(nil)
	overdue := q.config.Clock.AfterFunc(pauseWait, func() {
		cancel(core.Errorf(core.StillPausing, "sandbox %q is still pausing; try again", seen.Name))
	})
	defer overdue.Stop()
	return q.gates.pass(ctx, seen.ID)
}

// isUnowned reports whether any node may take a sandbox: the object store has all of it, and no owner answers for it.
func (q *request) isUnowned(sb core.Sandbox) bool {
	return sb.Stored && sb.Node != q.config.Self && (sb.Node == "" || q.trip.FailedToReach(sb.Node))
}

func (q *request) toOwner(sb core.Sandbox) (*link.Hop, error) {
	return q.to(sb.Node, fmt.Sprintf("sandbox %q", sb.Name))
}

func (q *request) watch(id string) (*link.Hop, error) {
	// A deleted sandbox's node may still have rows of its network log to store.
	sb, err := q.readEvenIfDeleted(id)
	if err != nil {
		return refused(err)
	}
	return q.prefer(sb.Node)
}

func (q *request) reach(id string) (*link.Hop, error) {
	q.waiting = notIfHere
	return q.own(id)
}

func (q *request) enter(id string) (*link.Hop, error) {
	sb, err := q.read(id)
	if err != nil {
		return refused(err)
	}
	if sb.Stored {
		return nil, nil
	}
	return q.toOwner(sb)
}

func (q *request) inspect(id string) (*link.Hop, error) {
	sb, err := q.read(id)
	if err != nil {
		return refused(err)
	}
	if sb.Stored {
		return q.prefer(sb.Node)
	}
	return q.toOwner(sb)
}

func (q *request) stop(id string) (*link.Hop, error) {
	sb, err := q.readAtGate(id)
	if err != nil {
		return refused(err)
	}
	if sb.Node == q.config.Self || sb.Status == core.Failed || q.isUnowned(sb) {
		return nil, nil
	}
	owner, err := q.config.DB.Nodes.Get(q.ctx, sb.Node)
	if err != nil || owner.State == core.NodeLost {
		return nil, err
	}
	return q.toOwner(sb)
}

// own returns the hop to a sandbox's owner, or to the node that should become that. If this node should, it does.
func (q *request) own(id string) (*link.Hop, error) {
	var tried core.Sandbox
	var failure error
	for fetches := 0; ; fetches++ {
		sb, err := q.readAtGate(id)
		switch {
		case core.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, err
		// A failed sandbox has nothing but rows, and its node may be lost.
		case sb.Status == core.Failed:
			return nil, nil
		case !q.isUnowned(sb):
			return q.toOwner(sb)
		// A failure counts only if no other node was quicker, and no encrypted copy has replaced the bundle.
		case failure != nil && sb.Epoch == tried.Epoch && sb.Bundle == tried.Bundle:
			return nil, failure
		case fetches == maxFetches:
			return nil, errMoved
		}
		var hop *link.Hop
		tried = sb
		hop, failure = q.fetchOrPlace(id)
		if hop != nil {
			return hop, nil
		}
	}
}

// fetchOrPlace chooses a node for an unowned sandbox, and fetches the sandbox if that is this node. It chooses under
// the sandbox's lock, so that a request which comes during a fetch does not have another node begin a second one.
func (q *request) fetchOrPlace(id string) (hop *link.Hop, err error) {
	err = q.config.Host.Fetch(q.ctx, q.actor, id, func(sb core.Sandbox) (*core.Bundle, error) {
		if !q.isUnowned(sb) || sb.Status == core.Deleted {
			return nil, nil
		}
		self, err := q.config.DB.Nodes.Get(q.ctx, q.config.Self)
		if err != nil {
			return nil, err
		}
		// A request that can go nowhere else must not fetch back what a drain has just sent away.
		if self.State != core.NodeReady && !q.canGoOn() {
			return nil, errMoved
		}
		bundle, err := q.config.DB.Bundles.Get(q.ctx, sb.Bundle)
		if err != nil {
			return nil, err
		}
		hop, err = q.place(needOf(sb, bundle))
		if err != nil || hop != nil {
			return nil, err
		}
		return &bundle, nil
	})
	return hop, err
}

// wake is own, but gives a stored sandbox that this node could not resume to a node that can. Where there is
// none, the sandbox stays, and the handler is refused in this node's words.
func (q *request) wake(id string) (*link.Hop, error) {
	q.waiting = brieflyIfPausing
	hop, err := q.own(id)
	if err != nil || hop != nil {
		return hop, err
	}
	sb := q.rows[id]
	if sb.Node != q.config.Self || !sb.Stored || sb.Status != core.Paused || !q.canGoOn() {
		return nil, nil
	}
	next, found := q.reserveOrFindOther(sb)
	if !found {
		return nil, nil
	}

	q.letGo()
	var given bool
	err = q.Exclusively(q.ctx, id, func() (err error) {
		given, err = q.config.Host.GiveAway(q.ctx, id)
		return err
	})
	jobs.LogFailure(err, "give a sandbox to a node with room", "sandbox", id)
	if given {
		return &link.Hop{Node: next, Placed: true}, nil
	}
	return q.own(id)
}

// reserveOrFindOther holds room here for a stored sandbox. If there is none, it looks for a node that could fetch it.
func (q *request) reserveOrFindOther(sb core.Sandbox) (next core.Node, found bool) {
	release, err := q.config.Host.Reserve(q.ctx, q.actor, sb.ID)
	if err == nil {
		q.held = append(q.held, release)
		return core.Node{}, false
	}
	if code := core.CodeOf(err); code != core.NoCapacity && code != core.Draining {
		return core.Node{}, false
	}
	next, err = q.OtherNode(q.ctx, sb, q.trip.Failed...)
	if err != nil {
		return core.Node{}, false
	}
	err = q.config.Host.CheckStore(q.ctx)
	return next, err == nil
}

// gather brings a request to the node that has all of some sandboxes. The unowned ones come to the owner of the rest.
func (q *request) gather(ids []string) (*link.Hop, error) {
	if len(ids) == 0 || len(ids) > q.config.MaxCompared {
		return nil, nil
	}
	sandboxes := make([]core.Sandbox, len(ids))
	for i, id := range ids {
		var err error
		sandboxes[i], err = q.read(id)
		if err != nil {
			return refused(err)
		}
	}
	anchor := sandboxes[0]
	for _, sb := range sandboxes {
		if q.isUnowned(anchor) {
			anchor = sb
		} else if sb.Node != anchor.Node && !q.isUnowned(sb) {
			return nil, core.Errorf(core.Conflict, "%q and %q are on different nodes, and only sandboxes on one can be "+
				"compared; see what each has changed %s",
				anchor.Name, sb.Name, core.Advice("with emberbox diff", "by comparing it alone"))
		}
	}
	if hop, err := q.own(anchor.ID); err != nil || hop != nil {
		return hop, err
	}
	q.pinned = true
	for _, id := range ids {
		if id == anchor.ID {
			continue
		}
		if hop, err := q.own(id); err != nil || hop != nil {
			return hop, err
		}
	}
	return nil, nil
}
