package sandbox

import (
	"context"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox/files"
	"emberbox/sandbox/quota"
	"emberbox/vm"
)

// GuestLimit bounds a call to a guest that the server makes for itself, perhaps under a sandbox's lock.
const GuestLimit = time.Minute

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Accounts  *accounts.Service
	Host      *vm.Host
	Egress    *egress.Egress
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Quotas    *quota.Service
	Ownership Ownership
}

// Service runs the sandboxes of one host.
type Service struct {
	// Hooks must be set before the Reconciler recovers, and never change after.
	Hooks Hooks

	db        *db.DB
	accounts  *accounts.Service
	host      *vm.Host
	files     files.Store
	disks     disks
	egress    *egress.Egress
	feed      *history.Feed
	jobs      *jobs.Runner
	clock     clockwork.Clock
	quotas    *quota.Service
	ownership Ownership

	locks     keyed.Locks
	instances registry
	// holds counts the callers who are using each sandbox.
	holds keyed.Counter
	// starts has the starting sandboxes that somebody on this server is seeing to.
	starts keyed.Counter
}

// Hooks are how features take part in a sandbox's life. Those in lists are called in order, under its lock.
type Hooks struct {
	Start []StartHook
	// Pause hooks run once the guest is saved and frozen. A failure undoes the pause.
	Pause []func(ctx context.Context, sandboxID string) error
	// Clear hooks forget a sandbox that has ended, or has left this host.
	Clear []func(sandboxID string)
	// FinishStart goes on with a create that an earlier server had promised. It calls ClaimStart before it returns.
	FinishStart func(core.Edit)
	// Progress says what a starting sandbox waits for.
	Progress func(core.Sandbox) string
}

// StartHook reads what a feature needs for an instance whose guest is awake, but has no network and takes no calls.
// An error fails the start. The hook changes nothing outside the instance: that is for begin, which may be nil,
// and is called once the sandbox's row says that it is active.
type StartHook func(ctx context.Context, instance *Instance) (begin func(), err error)

// New returns a service that does nothing until its Reconciler has recovered.
func New(config Config) *Service {
	return &Service{
		db: config.DB, accounts: config.Accounts, host: config.Host, files: files.In(config.Host.Store),
		egress: config.Egress, feed: config.Feed, jobs: config.Jobs, clock: config.Jobs.Clock,
		quotas: config.Quotas, ownership: config.Ownership,
		disks: disks{db: config.DB, host: config.Host, files: files.In(config.Host.Store)},
	}
}

// Node is this host's id, as the rows of its sandboxes have it.
func (s *Service) Node() string { return s.files.InstallID }

// Get returns one of the actor's sandboxes. It never wakes it.
func (s *Service) Get(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	sb, err := s.GetEvenIfDeleted(ctx, actor, id)
	if err != nil {
		return core.Sandbox{}, err
	}
	if sb.Status == core.Deleted {
		return core.Sandbox{}, core.Errorf(core.NotFound, "sandbox %s has been deleted", id)
	}
	s.describe(&sb)
	return sb, nil
}

// GetEvenIfDeleted is the one way to a sandbox's row for a caller. A sandbox that they may not see is core.NotFound.
func (s *Service) GetEvenIfDeleted(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	if err := s.accounts.CheckReach(ctx, actor, id); err != nil {
		return core.Sandbox{}, err
	}
	return s.db.Sandboxes.Get(ctx, actor.TeamID, id)
}

// GetLocal is Get for a caller who needs the sandbox's files. It gives ErrMoved if another node has them.
func (s *Service) GetLocal(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	sb, err := s.Get(ctx, actor, id)
	if err == nil && s.requireFiles(ctx, sb) != nil {
		return core.Sandbox{}, ErrMoved
	}
	return sb, err
}

// List returns a page of the actor's sandboxes, and how many match in all.
func (s *Service) List(ctx context.Context, actor core.Actor, filter core.SandboxFilter) ([]core.Sandbox, int, error) {
	filter.Reach = actor.Reach()
	sandboxes, total, err := s.db.Sandboxes.List(ctx, actor.TeamID, filter)
	if err != nil {
		return nil, 0, err
	}
	for i := range sandboxes {
		s.describe(&sandboxes[i])
	}
	return sandboxes, total, s.db.Space.FillSandboxes(ctx, sandboxes)
}

// Counts returns how many sandboxes the actor has in each status.
func (s *Service) Counts(ctx context.Context, actor core.Actor) (map[core.Status]int, error) {
	return s.db.Sandboxes.Count(ctx, actor.TeamID, actor.Reach())
}

// describe adds what is not stored.
func (s *Service) describe(sb *core.Sandbox) {
	if sb.Status == core.Starting {
		sb.Progress = s.Hooks.Progress(*sb)
	}
	if sb.Node != "" {
		sb.NodeName = s.ownership.NodeName(sb.Node)
	}
}

// WaitStarted returns a sandbox once it is no longer starting, or as it is after patience, unless that is zero.
func (s *Service) WaitStarted(ctx context.Context, actor core.Actor, id string, patience time.Duration) (core.Sandbox, error) {
	sb, err := s.Get(ctx, actor, id)
	if err != nil {
		return sb, err
	}
	err = s.feed.AwaitWithin(ctx, id, patience, func() (bool, error) {
		now, err := s.Get(ctx, actor, id)
		if err != nil {
			return false, err
		}
		sb = now
		return sb.Status != core.Starting, nil
	})
	return sb, err
}

// LiveProcesses returns the durable processes of a sandbox that have not ended. It checks no caller.
func (s *Service) LiveProcesses(ctx context.Context, id string) ([]core.Process, error) {
	all, err := s.db.Processes.List(ctx, id)
	return slices.DeleteFunc(all, core.Process.Ended), err
}
