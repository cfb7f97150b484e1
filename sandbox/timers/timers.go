// Package timers does what happens to sandboxes and snapshots by itself: pauses, checkpoints, deletes and expiries.
//
// Deadlines are in the database, so a restart loses none. Only the idle timer is not, since only the guest can tell.
// Each node fires its own sandboxes' timers, and the leader fires those that are no node's.
package timers

import (
	"context"
	"runtime"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
	"emberbox/sandbox"
	"emberbox/sandbox/snapshot"
)

const (
	pollInterval = 500 * time.Millisecond
	// turnPatience is how long one timer's work may keep another from its turn.
	turnPatience = time.Minute

	purgeInterval = time.Hour
	// KeepDeleted is how long the row of a deleted sandbox or snapshot stays, for those who look up its events or its log.
	KeepDeleted = 30 * 24 * time.Hour
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
	Snapshots *snapshot.Service
	// IsLeader reports whether this node does the work that is no node's own. One machine always does.
	IsLeader func() bool
}

// Service fires one host's timers.
type Service struct {
	config Config
	// turns keeps timers that run out together from pausing or snapshotting every sandbox at once.
	turns   *jobs.Turns
	watches sync.Map // of *idleWatch, by *sandbox.Instance
	began   time.Time
}

// New returns a service that fires nothing until Run.
func New(config Config) *Service {
	return &Service{config: config, turns: config.Jobs.NewTurns(max(runtime.NumCPU(), 4), turnPatience)}
}

// Run fires timers in the background.
func (s *Service) Run() {
	runner := s.config.Jobs
	s.began = runner.Clock.Now()
	runner.Every(pollInterval, func() {
		now := runner.Clock.Now()
		jobs.LogFailure(s.fireDue(runner.Life, now), "read the timers")
		if s.config.IsLeader() {
			jobs.LogFailure(s.expireSnapshots(runner.Life, now), "read the snapshots' expiries")
		}
		s.probeIdle(now)
	})
	runner.Every(purgeInterval, func() {
		if s.config.IsLeader() {
			jobs.LogFailure(s.purge(runner.Life), "purge deleted rows")
		}
	})
}

// inTurn starts a job that waits for its turn, unless a job of that name is waiting or working.
func (s *Service) inTurn(name string, job func() error) {
	s.config.Jobs.Once(name, func() error { return sandbox.IgnoreGone(s.turns.Do(job)) })
}

func (s *Service) fireDue(ctx context.Context, now time.Time) error {
	nodes := []string{s.config.Sandboxes.Node()}
	if s.config.IsLeader() {
		nodes = append(nodes, "")
	}
	due, err := s.config.DB.Sandboxes.Due(ctx, nodes, now)
	for _, sb := range due {
		s.inTurn("timer "+sb.ID, func() error {
			return s.config.Sandboxes.ChangeWithoutFiles(ctx, core.Server(sb.TeamID, ""), sb.ID, s.fire)
		})
	}
	return err
}

// fire looks at the timers again under the lock, since a resume or a new setting may have come first.
func (s *Service) fire(ctx context.Context, sb *sandbox.Locked) error {
	at, cause := sb.NextTimer()
	if at.IsZero() || at.After(s.config.Jobs.Clock.Now()) {
		return nil
	}
	sb.By.Cause = cause
	switch cause {
	case core.ByAutoPause:
		return sb.Pause(ctx)
	case core.ByDeadline:
		return s.meetDeadline(ctx, sb)
	case core.ByCheckpoint:
		return s.config.Snapshots.Checkpoint(ctx, sb)
	default:
		return sb.Delete(ctx)
	}
}

func (s *Service) expireSnapshots(ctx context.Context, now time.Time) error {
	expired, err := s.config.DB.Snapshots.Expired(ctx, now)
	for _, seen := range expired {
		s.inTurn("expiry "+seen.ID, func() error { return s.expire(ctx, seen) })
	}
	return err
}

// expire looks at the snapshot again, since its expiry may have been lifted while this waited for its turn.
func (s *Service) expire(ctx context.Context, seen core.Snapshot) error {
	actor := core.Server(seen.TeamID, core.ByExpiry)
	now, err := s.config.Snapshots.Get(ctx, actor, seen.ID)
	if err != nil || now.ExpiresAt.IsZero() || now.ExpiresAt.After(s.config.Jobs.Clock.Now()) {
		return err
	}
	return s.config.Snapshots.Delete(ctx, actor, seen.ID)
}

func (s *Service) purge(ctx context.Context) error {
	before := s.config.Jobs.Clock.Now().Add(-KeepDeleted)
	for {
		purged, err := s.config.DB.Purge(ctx, before)
		if err != nil || purged == 0 {
			return err
		}
	}
}
