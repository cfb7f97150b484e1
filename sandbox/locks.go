package sandbox

import (
	"context"
	"sync"
)

// locks gives each sandbox a lock that takes memory only while it is wanted.
type locks struct {
	mu   sync.Mutex
	byID map[string]*lock
}

type lock struct {
	held   chan struct{}
	wanted int
}

// acquire waits its turn, first come first served.
func (l *locks) acquire(ctx context.Context, id string) (unlock func(), err error) {
	l.mu.Lock()
	if l.byID == nil {
		l.byID = map[string]*lock{}
	}
	entry := l.byID[id]
	if entry == nil {
		entry = &lock{held: make(chan struct{}, 1)}
		l.byID[id] = entry
	}
	entry.wanted++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if entry.wanted--; entry.wanted == 0 {
			delete(l.byID, id)
		}
	}
	select {
	case entry.held <- struct{}{}:
		return func() {
			<-entry.held
			leave()
		}, nil
	case <-ctx.Done():
		leave()
		return nil, context.Cause(ctx)
	}
}
