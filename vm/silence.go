package vm

import (
	"context"
	"log/slog"
	"time"

	"emberbox/core"
	"emberbox/internal/tick"
)

// knockInterval is how often a guest that has not been heard from is asked whether it is there.
const knockInterval = 3 * time.Second

// slowDiskLimit is how long a guest is excused while its VMM waits for the host's disk.
const slowDiskLimit = 2 * time.Minute

// knockLimits are the waits for each of the knocks that a guest must miss in a row before it is taken to be silent.
// With up to two intervals before the first, a silence is noticed within 14 s.
var knockLimits = []time.Duration{2 * time.Second, 3 * time.Second, 3 * time.Second}

var errSilent = core.Errorf(core.GuestUnresponsive, "the sandbox's guest is not answering: it has hung, or its network "+
	"has been shut off from inside; wait and try again, or restart the sandbox to boot it from its disk")

// Silent reports whether the guest has stopped answering. Calls to it then fail at once, until it answers again.
func (m *Machine) Silent() bool { return m.Guest.Silence() != nil }

// SilenceChanged gets a value whenever Silent may have changed. It is for one reader.
func (m *Machine) SilenceChanged() <-chan struct{} { return m.silenceChanged }

func (m *Machine) setSilence(err error) {
	if !m.Guest.SetSilence(err) {
		return
	}
	select {
	case m.silenceChanged <- struct{}{}:
	default:
	}
}

// listen watches a guest that has been let run, until its VM ends. Only the first call does anything.
func (m *Machine) listen() {
	m.listening.Do(func() {
		go func() {
			for last := time.Now(); tick.Sleep(m.running, knockInterval); last = time.Now() {
				m.checkOn(last)
			}
		}()
	})
}

// checkOn finds out whether a guest still answers, or answers again. It had been heard from, or not, at last.
func (m *Machine) checkOn(last time.Time) {
	if m.Silent() || m.owesThaw.Load() {
		m.tryToEndSilence()
		return
	}
	// A guest that the server froze at any time in this check cannot be blamed for missing a knock.
	freezes := m.freezes.Load()
	for _, limit := range knockLimits {
		if m.Guest.HeardSince(last) || m.frozen.Load() || m.knock(limit) {
			return
		}
	}
	if m.Guest.HeardSince(last) || m.freezes.Load() != freezes || m.running.Err() != nil {
		return
	}
	// Firecracker serves a guest's disk and its network on one thread, so a slow disk on the host holds up both.
	if m.look().onDisk && m.Guest.HeardSince(time.Now().Add(-slowDiskLimit)) {
		return
	}
	m.giveUpOnGuest()
}

// tryToEndSilence thaws a silent guest if that is owed, and knocks once.
func (m *Machine) tryToEndSilence() {
	if m.owesThaw.Load() && m.thawIfOwed() != nil {
		return
	}
	if !m.frozen.Load() && m.knock(knockLimits[len(knockLimits)-1]) {
		m.setSilence(nil)
		m.askNicely(m.running, "set its clock", guestLimit, m.Guest.SetClock)
	}
}

// giveUpOnGuest takes the guest to be silent, and tells callers whether its VMM is to blame.
func (m *Machine) giveUpOnGuest() {
	slog.Warn("a guest has stopped answering", "machine", m.ID)
	if m.look().stopped {
		m.setSilence(errStalled)
	} else {
		m.setSilence(errSilent)
	}
}

// knock reports whether the guest answered. A knock that is refused takes as long as one that is ignored.
func (m *Machine) knock(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(m.running, limit)
	defer cancel()
	if m.Guest.Knock(ctx) == nil {
		return true
	}
	<-ctx.Done()
	return false
}

// slowCall is how long a call may take before the agent is asked something quick beside it, to show that it lives.
const slowCall = time.Second

// askNicely makes a call that a busy or hostile guest must not be able to hold up. The agent has guestLimit to
// finish it, but only patience to show that it is there. It reports whether the agent did show that.
func (m *Machine) askNicely(ctx context.Context, what string, patience time.Duration, call func(context.Context) error) bool {
	began := time.Now()
	ctx, cancel := m.limit(ctx, guestLimit, context.DeadlineExceeded)
	defer cancel()
	aside := time.AfterFunc(slowCall, func() { _, _ = m.Guest.Activity(ctx) }) // any answer will do
	defer aside.Stop()
	impatience := time.AfterFunc(patience, func() {
		if !m.Guest.SpokeSince(began) {
			cancel()
		}
	})
	defer impatience.Stop()
	err := call(ctx)
	if err != nil && !m.Silent() && m.running.Err() == nil {
		slog.Warn("a guest did not "+what, "machine", m.ID, "error", err)
	}
	unheard := !m.Guest.HeardSince(began) && time.Since(began) >= guestLimit
	if unheard && !m.frozen.Load() && !m.look().onDisk {
		m.giveUpOnGuest()
	}
	return m.Guest.SpokeSince(began)
}
