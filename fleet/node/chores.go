package node

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/fleet"
	"emberbox/fleet/objectstore"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/sandbox/files"
	"emberbox/template"
	"emberbox/vm/store"
)

const choreInterval = 5 * time.Second

// A note between nodes is one of these and an id, or else the id of what has changed.
const (
	// catchUpNote asks a node to catch up.
	catchUpNote = "catch up "
	// dropNote says that a snapshot has been deleted.
	dropNote = "drop "
)

// join reports that the node is up, and starts all that it does beyond one machine's work.
func (n *Node) join(life context.Context) error {
	wait, err := n.member.Start(life, fleet.Hooks{Report: n.report, CatchUp: n.fallBehind, Hear: n.hear})
	if err != nil {
		return err
	}
	n.all.Jobs.Go(wait)
	// A node that was lost is ready before it resumes anything.
	if err := n.catchUp(life); err != nil {
		return err
	}
	n.all.Jobs.Go(n.keepUp)
	n.all.Jobs.Every(choreInterval, n.doChores)
	n.shipper.run()
	return nil
}

func (n *Node) report() core.Report {
	capacity, err := n.all.Upkeep.Capacity()
	jobs.LogFailure(err, "measure the host")
	return core.Report{Capacity: capacity, Overcommit: n.host.Overcommit, Kind: n.Kind()}
}

func (n *Node) hear(note string) {
	snapshotID, isDrop := strings.CutPrefix(note, dropNote)
	switch {
	case isDrop:
		n.all.Jobs.Go(func() { n.files.Discard(store.Images, files.SnapshotImage(snapshotID)) })
	case note == catchUpNote+n.self:
		n.fallBehind()
	default:
		n.all.History.Wake(note)
	}
}

// askToCatchUp tells another node, if there is one, that something of its own has changed.
func (c *common) askToCatchUp(node string) {
	if node != "" && node != c.self {
		c.member.Tell(catchUpNote + node)
	}
}

// fallBehind has the node catch up soon.
func (n *Node) fallBehind() {
	select {
	case n.behind <- struct{}{}:
	default:
	}
}

// keepUp catches up whenever the node has fallen behind, and then resumes what should run.
func (n *Node) keepUp() {
	life := n.life()
	for history.Either(life, n.behind, nil) == nil {
		if err := n.catchUp(life); err != nil {
			jobs.LogFailure(err, "catch up with the fleet; trying again")
			n.all.Jobs.Sleep(life, choreInterval)
			n.fallBehind()
			continue
		}
		if !n.host.Draining() {
			n.all.Jobs.Go(func() { jobs.LogFailure(n.all.Reconciler.Revive(life, core.ByHost), "resume sandboxes") })
		}
	}
}

// catchUp makes up for whatever the node may have missed: new rights, rules and owners, and deleted snapshots.
func (n *Node) catchUp(ctx context.Context) error {
	// The state is read first. A node that is declared lost after this reading stays lost, and catches up again.
	self, err := n.db.Nodes.Get(ctx, n.self)
	if err != nil {
		return err
	}
	wasLost := self.State == core.NodeLost
	if wasLost {
		slog.Warn("this node was declared lost; giving up what others have taken over")
		n.all.Templates.CancelBuilds(template.ErrBuildCutShort)
	}
	defer n.all.History.WakeAll()

	// Each of these may take something away from somebody, so a failure of one must not put off the others.
	rightsErr := n.all.Accounts.Review(ctx)
	policiesErr := n.all.Policies.Apply(ctx, n.runningHere()...)
	ownersErr := n.owner.disownAll(ctx)
	snapshotsErr := n.dropDeletedSnapshots(ctx)
	if err := errors.Join(rightsErr, policiesErr, ownersErr, snapshotsErr); err != nil {
		return err
	}
	if !wasLost {
		return nil
	}
	// The sandboxes that were stranded here are in a new epoch, and their old VMs must end.
	// Whatever else is unsettled is left to the reconciler, so that no one sandbox keeps the node lost.
	if err := n.owner.haltAllFenced(ctx); err != nil {
		return err
	}
	return n.db.Nodes.SetState(ctx, n.self, core.NodeReady, core.NodeLost)
}

func (n *Node) dropDeletedSnapshots(ctx context.Context) error {
	ids, err := n.files.SnapshotIDs()
	if err != nil {
		return err
	}
	statuses, err := n.db.Snapshots.Statuses(ctx, ids)
	if err != nil {
		return err
	}
	for id, status := range statuses {
		if status == core.SnapshotDeleted {
			n.files.Discard(store.Images, files.SnapshotImage(id))
		}
	}
	return nil
}

func (n *Node) doChores() {
	runner := n.all.Jobs
	runner.Once("trim the cache", func() error { return n.cache.trim(runner.Life) })
	if !n.member.IsLeader() {
		return
	}
	n.caller.reviveUnowned()
	runner.Once("encrypt what was stored", func() error { return n.member.Encryption.EncryptStored(runner.Life) })
	runner.Once("sweep the object store", func() error {
		defer runner.Sleep(runner.Life, time.Minute)
		return n.sweepObjects(runner.Life)
	})
}

// sweepObjects deletes from the object store what nothing has needed for objectstore.Grace.
// The lease has the whole fleet do so only once in each such time.
func (n *Node) sweepObjects(ctx context.Context) error {
	began := n.now()
	due, err := n.db.Leases.Take(ctx, "sweep", began.String(), objectstore.Grace)
	if err != nil || !due {
		return err
	}
	// A deleted team's objects must go too.
	teamIDs, err := n.db.Teams.IDs(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, teamID := range teamIDs {
		failures = append(failures, n.sweepTeam(ctx, teamID, began.Add(-objectstore.Grace)))
	}
	return errors.Join(failures...)
}

func (n *Node) sweepTeam(ctx context.Context, teamID string, before time.Time) error {
	kept, err := n.db.Bundles.Kept(ctx, teamID, before)
	if err != nil {
		return err
	}
	_, err = n.member.Objects.Sweep(ctx, teamID, kept, before)
	return err
}
