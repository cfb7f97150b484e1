// Package snapshot owns snapshots: taking, listing and deleting them, checkpoints, and rolling a sandbox back to one.
//
// A snapshot's row is added before its image is made, and says ready only once that image is on disk.
// Whoever may see a sandbox may see the snapshots that were taken of it.
package snapshot

import (
	"context"
	"errors"
	"io/fs"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
	"emberbox/sandbox/quota"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Accounts  *accounts.Service
	Store     *store.Store
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Quotas    *quota.Service
	Sandboxes *sandbox.Service
	Peers     Peers
}

// Peers are the other machines that may have a snapshot's image.
type Peers interface {
	// FetchSnapshot gives this host the image, and counts as a use of it.
	FetchSnapshot(ctx context.Context, snapshot core.Snapshot) error
	// SnapshotDeleted has the others remove their copies.
	SnapshotDeleted(id string)
}

// Alone is the Peers of one machine.
type Alone struct{}

// FetchSnapshot does nothing.
func (Alone) FetchSnapshot(context.Context, core.Snapshot) error { return nil }

// SnapshotDeleted does nothing.
func (Alone) SnapshotDeleted(string) {}

// Service has the snapshots of every team.
type Service struct {
	db        *db.DB
	accounts  *accounts.Service
	files     files.Store
	feed      *history.Feed
	jobs      *jobs.Runner
	quotas    *quota.Service
	sandboxes *sandbox.Service
	peers     Peers
}

// New returns the service.
func New(config Config) *Service {
	return &Service{
		db: config.DB, accounts: config.Accounts, files: files.In(config.Store), feed: config.Feed, jobs: config.Jobs,
		quotas: config.Quotas, sandboxes: config.Sandboxes, peers: config.Peers,
	}
}

// Get returns one of the actor's snapshots.
func (s *Service) Get(ctx context.Context, actor core.Actor, id string) (core.Snapshot, error) {
	snapshot, err := s.db.Snapshots.Get(ctx, actor.TeamID, id)
	if err == nil {
		err = s.accounts.CheckReach(ctx, actor, snapshot.SandboxID)
	}
	if core.IsNotFound(err) {
		return core.Snapshot{}, core.Errorf(core.NotFound, "there is no snapshot %q", id)
	}
	return snapshot, err
}

// GetWithNetworkState is Get, with the bindings and the address book that a fork of the snapshot takes.
func (s *Service) GetWithNetworkState(
	ctx context.Context, actor core.Actor, id string,
) (core.Snapshot, core.NetworkState, error) {
	// The state is read first. A delete removes both at once, so if the snapshot is still there, the state was whole.
	state, stateErr := s.db.Bindings.NetworkState(ctx, id)
	snapshot, err := s.Get(ctx, actor, id)
	if err != nil {
		return core.Snapshot{}, core.NetworkState{}, err
	}
	return snapshot, state, stateErr
}

// Fetch makes sure that this host has a snapshot's image. The caller has the snapshot from this service.
func (s *Service) Fetch(ctx context.Context, snapshot core.Snapshot) error {
	return s.peers.FetchSnapshot(ctx, snapshot)
}

// Vanished words a missing file of a snapshot for a caller. It returns any other error as it is.
func Vanished(err error, id string) error {
	if errors.Is(err, fs.ErrNotExist) && id != "" {
		return core.Errorf(core.NotFound, "snapshot %s has just been deleted, or its files are missing", id)
	}
	return err
}

// List returns a page of the actor's snapshots, newest first, and how many there are in all.
// A sandboxID, even a deleted sandbox's, keeps only the snapshots of that sandbox.
func (s *Service) List(ctx context.Context, actor core.Actor, sandboxID string, page core.Page) ([]core.Snapshot, int, error) {
	if sandboxID != "" {
		if _, err := s.sandboxes.GetEvenIfDeleted(ctx, actor, sandboxID); err != nil {
			return nil, 0, err
		}
	}
	snapshots, total, err := s.db.Snapshots.List(ctx, actor.TeamID, sandboxID, actor.Reach(), page)
	if err != nil {
		return nil, 0, err
	}
	return snapshots, total, s.db.Space.FillSnapshots(ctx, snapshots)
}

// Sources returns, by id, the sandboxes that snapshots were taken of, deleted or not.
func (s *Service) Sources(ctx context.Context, actor core.Actor, snapshots []core.Snapshot) (map[string]core.Sandbox, error) {
	ids := make([]string, len(snapshots))
	for i, snapshot := range snapshots {
		ids[i] = snapshot.SandboxID
	}
	sandboxes, err := s.db.Sandboxes.ByID(ctx, ids)
	sources := map[string]core.Sandbox{}
	for _, sb := range sandboxes {
		if sb.TeamID == actor.TeamID {
			sources[sb.ID] = sb
		}
	}
	return sources, err
}

// Update changes a snapshot's name or expiry.
func (s *Service) Update(ctx context.Context, actor core.Actor, id string, update core.SnapshotUpdate) (core.Snapshot, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Snapshot{}, err
	}
	if err := update.Clean(); err != nil {
		return core.Snapshot{}, err
	}
	if _, err := s.Get(ctx, actor, id); err != nil {
		return core.Snapshot{}, err
	}
	if err := s.db.Snapshots.Update(ctx, actor.TeamID, id, update, s.jobs.Clock.Now()); err != nil {
		return core.Snapshot{}, err
	}
	return s.Get(ctx, actor, id)
}

// Delete deletes a snapshot. Its forks are not harmed.
func (s *Service) Delete(ctx context.Context, actor core.Actor, id string) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	snapshot, err := s.Get(ctx, actor, id)
	if err != nil {
		return err
	}
	// The source is read first, since a deleted one may be purged as soon as it has no snapshot.
	source, err := s.sandboxes.GetEvenIfDeleted(ctx, actor, snapshot.SandboxID)
	if err != nil {
		return err
	}
	edit := core.Edit{Sandbox: source, By: actor}
	edit.Record(core.DidDeleteSnapshot, "snapshot_id", id, "name", snapshot.Name)
	if err := s.db.Snapshots.Delete(ctx, actor.TeamID, id, edit.Unsaved...); err != nil {
		return err
	}
	s.feed.Announce(source.ID)
	s.files.Discard(store.Images, files.SnapshotImage(id))
	s.peers.SnapshotDeleted(id)
	return nil
}
