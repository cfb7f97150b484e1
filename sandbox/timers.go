package sandbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"emberbox/core"
)

const (
	timerInterval = 500 * time.Millisecond
	// timerRetry keeps a timer whose action fails from trying without a break.
	timerRetry = 30 * time.Second
)

// runTimers acts on every timer that has run out. Their deadlines are in the database, so a restart loses none.
func (s *Service) runTimers() {
	var busy sync.Map
	// One slow sandbox must not hold up the others' timers.
	once := func(key string, f func() error) {
		if _, running := busy.LoadOrStore(key, nil); !running {
			s.background.Go(func() {
				defer busy.Delete(key)
				if err := f(); err != nil && s.life.Err() == nil && !core.IsNotFound(err) {
					logFailure(err, "act on a timer", "for", key)
					sleep(s.life, timerRetry)
				}
			})
		}
	}
	for sleep(s.life, timerInterval) {
		now := time.Now()
		due, dueErr := s.db.DueSandboxes(s.life, s.store.InstallID, now)
		for _, sb := range due {
			once(sb.ID, func() error { return s.change(s.life, unasked(sb, ""), sb.ID, s.fireTimer) })
		}
		expired, expiredErr := s.db.ExpiredSnapshots(s.life, now)
		for _, snapshot := range expired {
			once(snapshot.ID, func() error {
				return s.DeleteSnapshot(s.life, core.Server(snapshot.TeamID, core.ByExpiry), snapshot.ID)
			})
		}
		for _, st := range s.allStints() {
			if st.meter.due(now) {
				once("usage "+st.sandbox.ID, st.measure)
			}
			if st.idle.probeDue(now) {
				once("idle "+st.sandbox.ID, func() error { return s.probeIdle(st) })
			}
		}
		if s.life.Err() == nil {
			logFailure(errors.Join(dueErr, expiredErr), "read the timers")
		}
	}
}

// fireTimer looks again under the lock, where a resume or a new setting may have come first.
func (s *Service) fireTimer(ctx context.Context, sb *core.Sandbox) error {
	at, cause := sb.NextTimer()
	if at.IsZero() || at.After(time.Now()) {
		return nil
	}
	switch sb.By.Cause = cause; cause {
	case core.ByAutoPause:
		return s.pause(ctx, sb)
	case core.ByCheckpoint:
		return s.checkpoint(ctx, sb)
	default:
		return s.delete(ctx, sb)
	}
}

// checkpoint takes an automatic snapshot, and only then drops the oldest.
func (s *Service) checkpoint(ctx context.Context, sb *core.Sandbox) error {
	checkpoint := settingsOf(*sb)
	checkpoint.Automatic = true
	_, err := s.takeSnapshot(ctx, sb, checkpoint)
	if err != nil {
		logFailure(err, "take a checkpoint", "sandbox", sb.ID)
		sb.Record(core.DidSnapshot).Error = core.Public(err).Message
	}
	sb.LastCheckpoint = time.Now()
	if moveErr := s.db.Move(ctx, sb.Status, sb); moveErr != nil || err != nil || sb.Timers.Checkpoints == nil {
		return moveErr
	}
	surplus, err := s.db.SurplusCheckpoints(ctx, *sb, sb.Timers.Checkpoints.Keep)
	for _, snapshot := range surplus {
		err = errors.Join(err, s.DeleteSnapshot(ctx, sb.By, snapshot.ID))
	}
	return err
}
