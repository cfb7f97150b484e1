package sandbox

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"emberbox/core"
)

const reserveInterval = 250 * time.Millisecond

// guardReserve keeps room to pause every running sandbox. When the host has no
// more to give, it spends that room: a guest that hit a full store would be lost.
func (s *Service) guardReserve() {
	ticker := time.NewTicker(reserveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
		}
		if err := s.host.KeepReserve(s.life); core.CodeOf(err) == core.NoCapacity {
			s.pauseLargest()
		} else {
			logFailure(err, "grow the store")
		}
	}
}

func (s *Service) pauseLargest() {
	s.mu.Lock()
	runs := slices.Collect(maps.Values(s.runs))
	s.mu.Unlock()
	if len(runs) == 0 {
		return
	}
	largest := slices.MaxFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.sandbox.Size.MemoryMiB, b.sandbox.Size.MemoryMiB), a.began.Compare(b.began))
	}).sandbox
	slog.Warn("the host's disk is almost full; pausing a sandbox to keep it safe", "sandbox", largest.ID)
	logFailure(s.change(s.life, owner(largest), largest.ID, func(ctx context.Context, sb *core.Sandbox) error {
		sb.LastError = "the host's disk was almost full, so it was paused; free some space and resume it"
		return s.pause(ctx, sb)
	}), "pause a sandbox", "sandbox", largest.ID)
}
