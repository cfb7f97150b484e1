package sandbox

import (
	"context"
	"time"

	"emberbox/core"
	"emberbox/internal/tick"
)

// NetworkLog returns rows of a sandbox's network log, which outlives it.
func (s *Service) NetworkLog(ctx context.Context, actor core.Actor, filter core.NetworkFilter) ([]core.NetworkEvent, error) {
	sb, err := s.sandboxOrDeleted(ctx, actor, filter.SandboxID)
	if err == nil {
		err = s.prefer(ctx, sb.Node) // which has the rows that are not stored yet
	}
	if err != nil {
		return nil, err
	}
	return s.networkEvents(ctx, filter)
}

func (s *Service) networkEvents(ctx context.Context, filter core.NetworkFilter) ([]core.NetworkEvent, error) {
	s.flushNetworkLog()
	return s.db.NetworkEvents(ctx, filter)
}

// flushNetworkLog fails no call: what has been stored is still worth reading when the disk is full.
func (s *Service) flushNetworkLog() { logFailure(s.egress.Log.Flush(), "store the network log") }

// ReadNetworkLog passes on a sandbox's rows, oldest first. With follow it waits
// for more, until the sandbox is deleted or ctx is done.
func (s *Service) ReadNetworkLog(ctx context.Context, actor core.Actor, filter core.NetworkFilter, follow bool, take func(core.NetworkEvent) error) error {
	filter.Ascending, filter.Limit = true, core.MaxPageSize
	for {
		stored, changed := s.egress.Log.Stored(), s.changes.of(filter.SandboxID).next()
		sb, err := s.sandboxOrDeleted(ctx, actor, filter.SandboxID)
		if err != nil {
			return err
		}
		// A follower leaves rows to be stored in batches.
		read, ends := s.db.NetworkEvents, !follow || sb.Status == core.Deleted && s.currentStint(sb.ID) == nil
		if ends {
			read = s.networkEvents
		}
		events, err := read(ctx, filter)
		for _, event := range events {
			if filter.AfterID = event.ID; err == nil {
				err = take(event)
			}
		}
		if err != nil || ends && len(events) < filter.Limit {
			return err
		}
		if len(events) < filter.Limit {
			if err := s.awaitRows(ctx, sb, stored, changed); err != nil {
				return err
			}
		}
	}
}

// awaitRows looks again each second at a sandbox on another node, whose rows come with no signal.
func (s *Service) awaitRows(ctx context.Context, sb core.Sandbox, stored, changed <-chan struct{}) error {
	if sb.Node == s.node {
		return either(ctx, stored, changed)
	}
	tick.Sleep(ctx, time.Second)
	return context.Cause(ctx)
}
