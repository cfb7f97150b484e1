package accounts

import (
	"maps"
	"sync"
	"time"
)

// throttle allows each name a burst of failures, and after that one at each interval.
type throttle struct {
	burst int
	every time.Duration

	mu sync.Mutex
	// clear is when each name's failures will all have been forgotten.
	clear map[string]time.Time
	swept time.Time
}

// take counts an attempt as a failure ahead of its outcome, so that attempts made together all count.
// If the name has none left it counts nothing, and returns how long to wait.
func (t *throttle) take(name string, now time.Time) (wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clear == nil {
		t.clear = map[string]time.Time{}
	}
	if now.Sub(t.swept) > t.every {
		maps.DeleteFunc(t.clear, func(_ string, at time.Time) bool { return at.Before(now) })
		t.swept = now
	}
	owed := max(t.clear[name].Sub(now), 0) + t.every
	if wait = owed - time.Duration(t.burst)*t.every; wait > 0 {
		return wait
	}
	t.clear[name] = now.Add(owed)
	return 0
}

// refund takes back an attempt that did not fail.
func (t *throttle) refund(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at, ok := t.clear[name]; ok {
		t.clear[name] = at.Add(-t.every)
	}
}

// takeAll takes from each throttle under its name, or from none.
func takeAll(names map[*throttle]string) (refund func(), wait time.Duration) {
	var taken []*throttle
	for t, name := range names {
		if own := t.take(name, time.Now()); own > 0 {
			wait = max(wait, own)
		} else {
			taken = append(taken, t)
		}
	}
	refund = func() {
		for _, t := range taken {
			t.refund(names[t])
		}
	}
	if wait > 0 {
		refund()
	}
	return refund, wait
}
