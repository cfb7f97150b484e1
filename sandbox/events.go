package sandbox

import (
	"context"
	"time"

	"emberbox/core"
)

// usageWindow is the time over which the present use of the CPU is measured.
const usageWindow = 250 * time.Millisecond

// Events returns a page of the actor's events, and how many match in all. A deleted sandbox keeps its own.
func (s *Service) Events(ctx context.Context, actor core.Actor, filter core.EventFilter) ([]core.Event, int, error) {
	if filter.SandboxID != "" {
		if _, err := s.db.Sandbox(ctx, actor.TeamID, filter.SandboxID); err != nil {
			return nil, 0, err
		}
	}
	return s.db.Events(ctx, actor.TeamID, filter)
}

// LastEventID is where to follow events from, to get only those yet to come.
func (s *Service) LastEventID(ctx context.Context) (int64, error) { return s.db.LastEventID(ctx) }

// FollowEvents passes on each of the actor's events after an id, in order, until ctx is done.
func (s *Service) FollowEvents(ctx context.Context, actor core.Actor, afterID int64, take func(core.Event) error) error {
	filter := core.EventFilter{Page: core.Page{Limit: core.MaxPageSize}, AfterID: afterID, Ascending: true}
	for {
		changed := s.anyChange.next()
		events, total, err := s.db.Events(ctx, actor.TeamID, filter)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := take(event); err != nil {
				return err
			}
			filter.AfterID = event.ID
		}
		if total > len(events) {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// note stores an event that comes with no change to its sandbox.
func (s *Service) note(ctx context.Context, sb core.Sandbox, by core.Actor, action core.Action, details ...string) {
	sb.By, sb.Unsaved = by, nil
	sb.Record(action, details...)
	logFailure(s.db.AddEvents(context.WithoutCancel(ctx), &sb), "record an event", "sandbox", sb.ID)
	s.announce(sb.ID)
}

// Usage reports what a sandbox takes now. It never wakes it, and does not count as using it.
func (s *Service) Usage(ctx context.Context, actor core.Actor, id string) (core.Usage, error) {
	if _, err := s.Sandbox(ctx, actor, id); err != nil {
		return core.Usage{}, err
	}
	r := s.currentRun(id)
	if !r.open() {
		return core.Usage{DiskUsedBytes: s.store.DiskBytes(id)}, nil
	}
	first, err := r.machine.Guest.Usage(ctx)
	if err != nil {
		return first, interrupted(err)
	}
	began := time.Now()
	sleep(ctx, usageWindow)
	usage, err := r.machine.Guest.Usage(ctx)
	usage.CPUPercent = min(max(100*(usage.CPUSeconds-first.CPUSeconds)/time.Since(began).Seconds(), 0), float64(100*r.sandbox.Size.VCPU))
	return usage, interrupted(err)
}
