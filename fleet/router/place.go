package router

import (
	"context"
	"slices"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/fleet"
	"emberbox/fleet/link"
	"emberbox/fleet/route"
)

// needOf is what a stored sandbox needs of the node that fetches it.
func needOf(sb core.Sandbox, bundle core.Bundle) fleet.Need {
	need := fleet.Need{MemoryMiB: sb.Size.MemoryMiB}
	// Any node can boot a disk.
	if sb.PauseImage != "" {
		need.Kind = bundle.Kind
	}
	return need
}

// place returns the hop to the node that suits a need best. Where no node has room the request stays,
// to be refused in this node's words.
func (q *request) place(need fleet.Need) (*link.Hop, error) {
	if !q.canGoOn() || q.trip.Placed {
		return nil, nil
	}
	nodes, err := q.config.DB.Nodes.Loaded(q.ctx)
	if err != nil {
		return nil, err
	}
	need.Avoid = q.trip.Failed
	chosen, found := fleet.Place(nodes, need)
	if found && chosen.ID != q.config.Self {
		return &link.Hop{Node: chosen, Placed: true}, nil
	}
	mayTryHere := slices.ContainsFunc(nodes, func(n core.Node) bool {
		return n.ID == q.config.Self && n.State == core.NodeReady && fleet.Suits(nodes, n, need.Kind)
	})
	if !mayTryHere {
		return nil, fleet.ErrNoNode
	}
	return nil, nil
}

// OtherNode chooses a node for a sandbox that is to leave this one with its memory.
func (r *Router) OtherNode(ctx context.Context, sb core.Sandbox, avoid ...string) (core.Node, error) {
	nodes, err := r.config.DB.Nodes.Loaded(ctx)
	if err != nil {
		return core.Node{}, err
	}
	chosen, found := fleet.Place(nodes, fleet.Need{
		MemoryMiB: sb.Size.MemoryMiB,
		Kind:      r.config.Host.Kind(),
		Avoid:     append([]string{r.config.Self}, avoid...),
	})
	if !found {
		return core.Node{}, fleet.ErrNoNode
	}
	return chosen, nil
}

// source is a snapshot or a build that new sandboxes start from.
type source struct {
	id, maker string
	// stored means that other nodes than its maker may have fetched it.
	stored bool
}

// placeNear is place, with a preference for the nodes that have a source's files.
func (q *request) placeNear(need fleet.Need, from source) (*link.Hop, error) {
	need.Holders = []string{from.maker}
	if from.stored {
		var err error
		need.Holders, err = q.config.DB.Copies.Holders(q.ctx, from.id)
		if err != nil {
			return nil, err
		}
	}
	return q.place(need)
}

func (q *request) create(spec core.SandboxSpec) (*link.Hop, error) {
	if err := spec.Clean(); err != nil {
		return refused(err)
	}
	if spec.Key != nil {
		existing, err := q.config.DB.Sandboxes.ByKey(q.ctx, q.actor.TeamID, *spec.Key)
		if err == nil {
			return q.wake(existing.ID)
		}
		if !core.IsNotFound(err) {
			return nil, err
		}
	}
	if spec.FromSnapshot != "" {
		return q.placeForks(core.CleanID(spec.FromSnapshot), 1)
	}
	if needsUploads(spec.Build) {
		return q.layers()
	}
	t, usual, err := q.config.Templates.Predict(q.ctx, q.actor, spec)
	if err != nil {
		return refused(err)
	}
	if isUploaded(spec.Image) {
		return q.layers()
	}
	if t.Ready.ID == "" && t.Spec.FromSnapshot != "" {
		return q.toSnapshotsFiles(t.Spec.FromSnapshot)
	}
	size, _ := spec.Over(usual) // Clean has checked it
	build := t.Ready
	if build.ID == "" && t.Latest.Open() {
		build = t.Latest
	}
	return q.placeNear(fleet.Need{MemoryMiB: size.MemoryMiB}, source{build.ID, build.Node, build.Bundle != ""})
}

func (q *request) forkSnapshot(target route.ForkSnapshot) (*link.Hop, error) {
	if err := target.Spec.Clean(); err != nil {
		return refused(err)
	}
	return q.placeForks(target.ID, *target.Spec.Count)
}

func (q *request) placeForks(snapshotID string, count int) (*link.Hop, error) {
	snapshot, err := q.config.Snapshots.Get(q.ctx, q.actor, snapshotID)
	if err != nil {
		return refused(err)
	}
	maker, err := q.config.DB.Nodes.Get(q.ctx, snapshot.Node)
	if err != nil {
		return nil, err
	}
	stored := snapshot.Bundle != ""
	need := fleet.Need{MemoryMiB: count * snapshot.Size.MemoryMiB, Kind: maker.Report.Kind, OnlyHolders: !stored}
	return q.placeNear(need, source{snapshot.ID, snapshot.Node, stored})
}

// toSnapshotsFiles returns the hop to a node that has the files of a snapshot, or can fetch them.
func (q *request) toSnapshotsFiles(id string) (*link.Hop, error) {
	snapshot, err := q.config.Snapshots.Get(q.ctx, q.actor, id)
	if err != nil {
		return refused(err)
	}
	if snapshot.Bundle != "" {
		return nil, nil
	}
	return q.to(snapshot.Node, "snapshot "+id)
}

func (q *request) importFile() (*link.Hop, error) {
	if err := confine.CheckImport(q.actor); err != nil {
		return refused(err)
	}
	return q.place(fleet.Need{})
}
