package node

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/sandbox/snapshot"
)

// DeclareLost gives up a node that is down. Its sandboxes go back to their last stored checkpoints, and those that
// ran are resumed on other nodes, after it returns. A sandbox with no checkpoint stays with the node, which may return.
func (c *cluster) DeclareLost(ctx context.Context, actor core.Actor, ref string) (core.Recovery, error) {
	node, err := c.Find(ctx, actor, ref)
	if err != nil {
		return core.Recovery{}, err
	}
	ctx = context.WithoutCancel(ctx)
	var declared loss
	// It is one commit, so that a node which returns finds all of it or none.
	err = c.db.Transact(ctx, func(tx *db.DB) error {
		declared = loss{tx: tx, now: c.now()}
		return declared.record(ctx, actor, node.ID)
	})
	if err != nil {
		return core.Recovery{}, err
	}
	c.all.History.Announce("")
	for _, sb := range declared.sandboxes {
		c.all.History.Announce(sb.ID)
	}
	c.caller.reviveUnowned()
	return declared.counts, c.all.Templates.FailOpenBuilds(ctx, node.ID)
}

// loss is the transaction that declares a node lost.
type loss struct {
	tx  *db.DB
	now time.Time

	// node is as it was before the transaction, and so are sandboxes, which has those of its own that were not stored.
	node      core.Node
	sandboxes []core.Sandbox
	counts    core.Recovery
}

func (l *loss) record(ctx context.Context, actor core.Actor, nodeID string) (err error) {
	l.node, err = l.tx.Nodes.Get(ctx, nodeID)
	if err != nil {
		return err
	}
	if l.node.Up {
		return core.Errorf(core.Conflict, "node %s has reported in the last %v, so it is not lost; "+
			"drain it, or switch it off and try again", l.node.Name, core.NodeSilence)
	}
	if err := l.tx.Nodes.SetState(ctx, nodeID, core.NodeLost, l.node.State); err != nil {
		return err
	}
	if err := l.tx.Claims.RemoveOf(ctx, nodeID); err != nil {
		return err
	}
	if err := l.tx.Snapshots.AbandonOf(ctx, nodeID); err != nil {
		return err
	}
	l.counts.Whole, err = l.tx.Sandboxes.ReleaseStored(ctx, nodeID)
	if err != nil {
		return err
	}
	l.sandboxes, err = l.tx.Sandboxes.Live(ctx, nodeID)
	if err != nil {
		return err
	}
	for _, sb := range l.sandboxes {
		if err := l.recover(ctx, &core.Edit{Sandbox: sb, By: core.Server(sb.TeamID, core.ByLostNode)}); err != nil {
			return err
		}
	}
	return l.tx.Events.Add(ctx, nodeEvent(actor, core.DidLoseNode, l.node))
}

func (l *loss) recover(ctx context.Context, sb *core.Edit) error {
	// A node may be declared lost again, having come back for a moment.
	alreadyStranded := l.node.State == core.NodeLost && sb.Status == core.Paused && sb.Bundle == ""
	if sb.Status == core.Failed || alreadyStranded {
		return nil
	}
	if sb.Status == core.Starting {
		return l.failStart(ctx, sb)
	}
	sb.ShouldRun = sb.ShouldRun || sb.Status != core.Paused
	sb.Since = l.now
	pause := l.rewind
	if sb.Bundle == "" {
		pause = l.strand
	}
	if err := pause(ctx, sb); err != nil {
		return err
	}
	return l.tx.Sandboxes.Fence(ctx, sb.Sandbox)
}

func (l *loss) failStart(ctx context.Context, sb *core.Edit) error {
	sb.ShouldRun = false
	sb.LastError = fmt.Sprintf("its node, %s, was lost while it started", l.node.Name)
	event := sb.Record(core.DidCreate)
	event.Error = sb.LastError
	return l.tx.Sandboxes.Move(ctx, core.Failed, sb)
}

// strand pauses a sandbox that has no checkpoint, and leaves it to its node.
func (l *loss) strand(ctx context.Context, sb *core.Edit) error {
	l.counts.Stranded++
	if sb.PauseImage == "" {
		sb.Generation++
	}
	sb.LastError = fmt.Sprintf("its node, %s, was lost before any checkpoint of it was stored; "+
		"it will be back if that node returns", l.node.Name)
	event := sb.Record(core.DidStrand, "node", l.node.Name)
	event.Error = sb.LastError
	return l.tx.Sandboxes.Move(ctx, core.Paused, sb)
}

// rewind stores a rollback of a sandbox to its checkpoint, whose image the next owner will fetch.
func (l *loss) rewind(ctx context.Context, sb *core.Edit) error {
	l.counts.Rewound++
	state, err := l.tx.Bundles.LastStored(ctx, sb.ID)
	if err != nil {
		return err
	}
	all, err := l.tx.Processes.List(ctx, sb.ID)
	if err != nil {
		return err
	}
	live := slices.DeleteFunc(all, core.Process.Ended)
	processes := snapshot.ProcessesAfterRollback(live, sb.Sandbox, state.Snapshot)
	sb.Sandbox = snapshot.RolledBack(sb.Sandbox, state.Snapshot)
	if state.DiskOnly {
		sb.PauseImage = ""
	}
	sb.Generation++
	age := l.now.Sub(state.CreatedAt).Round(time.Second)
	sb.LastError = fmt.Sprintf("its node, %s, was lost, so it went back to a checkpoint that was %v old", l.node.Name, age)
	sb.Record(core.DidRecover,
		"node", l.node.Name,
		"snapshot_id", state.ID,
		"checkpoint_at", state.CreatedAt.UTC().Format(time.RFC3339),
		"age_seconds", strconv.Itoa(int(age.Seconds())),
		"node_seen_at", l.node.SeenAt.UTC().Format(time.RFC3339))
	if err := l.tx.Sandboxes.Rewind(ctx, sb, &state.Snapshot, processes...); err != nil {
		return err
	}
	return l.tx.AddressBooks.Rewind(ctx, sb.ID, state.Book)
}
