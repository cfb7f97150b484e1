package sandbox

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"time"
)

// signal wakes all who wait for something to change. The zero value is ready.
type signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// next is closed at the next fire. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// signals spreads keys over a fixed number of signals, so that none needs clearing away.
type signals [256]signal

var signalSeed = maphash.MakeSeed()

func (s *signals) of(key string) *signal { return &s[maphash.String(signalSeed, key)%uint64(len(s))] }

// announce tells those who wait that a sandbox, its processes or its history may have changed.
func (s *Service) announce(sandboxID string) {
	s.wake(sandboxID)
	s.tell(sandboxID)
}

// wake is announce for this node alone.
func (s *Service) wake(sandboxID string) {
	s.changes.of(sandboxID).fire()
	s.anyChange.fire()
}

// await runs check now and after each change to a sandbox, until it is done or fails.
func (s *Service) await(ctx context.Context, sandboxID string, check func() (done bool, err error)) error {
	for {
		changed := s.changes.of(sandboxID).next()
		done, err := check()
		if ctx.Err() != nil && !done {
			return context.Cause(ctx)
		}
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitWithin is await that is content when patience runs out, unless that is zero.
func (s *Service) awaitWithin(ctx context.Context, sandboxID string, patience time.Duration, check func() (done bool, err error)) error {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	if err := s.await(ctx, sandboxID, check); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// either waits for one of two signals.
func either(ctx context.Context, one, other <-chan struct{}) error {
	select {
	case <-one:
	case <-other:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
