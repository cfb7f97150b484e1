package core

import (
	"cmp"
	"time"
)

// Bounds of the timers, in seconds. The first two are Superserve's.
const (
	maxAutoPause  = 7 * 24 * 3600
	MaxAutoDelete = 30 * 24 * 3600
	MaxSeconds    = 10 * 366 * 24 * 3600
)

// Timers are what happens to a sandbox by itself. Each is off while it is nil.
type Timers struct {
	// AutoPause counts from the latest start or resume, busy or idle.
	AutoPause *int `json:"timeout_seconds,omitempty"`
	// AutoDelete counts unbroken time paused.
	AutoDelete *int `json:"auto_delete_seconds,omitempty"`
	// Idle counts from the last command, connection or real use of the CPU.
	Idle *int `json:"idle_timeout_seconds,omitempty"`
	// MaxLifetime counts from creation, and ends in deletion.
	MaxLifetime *int         `json:"max_lifetime_seconds,omitempty"`
	Checkpoints *Checkpoints `json:"checkpoints,omitempty"`
	Deadline    *Deadline    `json:"deadline,omitempty"`
}

// Checkpoints asks for a snapshot at each interval while the sandbox runs, and says how many to keep.
type Checkpoints struct {
	IntervalSeconds int `json:"interval_seconds"`
	Keep            int `json:"keep"`
}

// Inherited returns the timers that a fork takes: those that only pause.
func (t Timers) Inherited() Timers { return Timers{AutoPause: t.AutoPause, Idle: t.Idle} }

// TimersUpdate changes the timers that are given.
type TimersUpdate struct {
	AutoPause   Setting[int]         `json:"timeout_seconds,omitzero"`
	AutoDelete  Setting[int]         `json:"auto_delete_seconds,omitzero"`
	Idle        Setting[int]         `json:"idle_timeout_seconds,omitzero"`
	MaxLifetime Setting[int]         `json:"max_lifetime_seconds,omitzero"`
	Checkpoints Setting[Checkpoints] `json:"checkpoints,omitzero"`
}

// Apply lays the update over old. A new AutoPause, even none, takes the place of a deadline.
func (u TimersUpdate) Apply(old Timers) Timers {
	if u.AutoPause.Given {
		old.Deadline = nil
	}
	return Timers{
		Deadline:    old.Deadline,
		AutoPause:   u.AutoPause.over(old.AutoPause),
		AutoDelete:  u.AutoDelete.over(old.AutoDelete),
		Idle:        u.Idle.over(old.Idle),
		MaxLifetime: u.MaxLifetime.over(old.MaxLifetime),
		Checkpoints: u.Checkpoints.over(old.Checkpoints),
	}
}

func (u TimersUpdate) check() error {
	checkpoints := cmp.Or(u.Checkpoints.Value, &Checkpoints{IntervalSeconds: 1, Keep: 1})
	return cmp.Or(
		CheckSeconds("timeout_seconds", u.AutoPause.Value, 1, maxAutoPause),
		CheckSeconds("auto_delete_seconds", u.AutoDelete.Value, 0, MaxAutoDelete),
		CheckSeconds("idle_timeout_seconds", u.Idle.Value, 1, MaxSeconds),
		CheckSeconds("max_lifetime_seconds", u.MaxLifetime.Value, 1, MaxSeconds),
		CheckRange("checkpoints.interval_seconds", checkpoints.IntervalSeconds, 1, MaxSeconds),
		CheckRange("checkpoints.keep", checkpoints.Keep, 1, 1000),
	)
}

// After returns when a timer that began at start runs out, or zero if it is off.
func After(start time.Time, seconds *int) time.Time {
	if seconds == nil {
		return time.Time{}
	}
	return start.Add(time.Duration(*seconds) * time.Second)
}

// AutoDeleteAt is when a paused sandbox will be deleted, or zero. A pause that nobody asked for never counts.
func (s Sandbox) AutoDeleteAt() time.Time {
	if s.Status != Paused || s.ShouldRun {
		return time.Time{}
	}
	return After(s.Since, s.Timers.AutoDelete)
}

// NextTimer returns the first timer to run out, and when; zero if none is running.
// The idle timeout is not among them, because only the guest can tell.
func (s Sandbox) NextTimer() (at time.Time, cause Cause) {
	consider := func(t time.Time, c Cause) {
		if !t.IsZero() && (at.IsZero() || t.Before(at)) {
			at, cause = t, c
		}
	}
	if s.Status == Deleted {
		return at, cause
	}
	consider(After(s.CreatedAt, s.Timers.MaxLifetime), ByMaxLifetime)
	consider(s.AutoDeleteAt(), ByAutoDelete)
	if s.Status == Active {
		consider(After(s.Since, s.Timers.AutoPause), ByAutoPause)
		deadline, _ := s.NextDeadline()
		consider(deadline, ByDeadline)
		if c := s.Timers.Checkpoints; c != nil {
			consider(s.nextCheckpoint(*c), ByCheckpoint)
		}
	}
	return at, cause
}

// nextCheckpoint counts time paused too, or short stretches of work would never get a checkpoint.
func (s Sandbox) nextCheckpoint(c Checkpoints) time.Time {
	last := s.CreatedAt
	if !s.LastCheckpoint.IsZero() {
		last = s.LastCheckpoint
	}
	return After(last, &c.IntervalSeconds)
}
