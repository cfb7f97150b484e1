package core

import (
	"fmt"
	"time"
)

// Imminent is how near a deletion must be to count as immediate. A change of settings that brings a deletion so near
// is refused: it is nearly always a mistaken unit or starting point, and leaves no time to notice that.
const Imminent = 10 * time.Second

// CheckSpares returns a BadRequest if the update would delete a sandbox at once, or several of its checkpoints.
// A timer that the update leaves alone is never the reason.
func (u TimersUpdate) CheckSpares(sb Sandbox, checkpoints int, now time.Time) error {
	sb.Timers = u.Apply(sb.Timers)
	isSoon := func(at time.Time) bool { return !at.IsZero() && at.Before(now.Add(Imminent)) }
	refuse := func(format string, args ...any) error {
		cure := Advice("to delete it, run: emberbox rm "+sb.ID, "choose Delete in its menu")
		return Errorf(BadRequest, "%s, so that would delete it at once; give a longer time, or %s",
			fmt.Sprintf(format, args...), cure)
	}
	switch {
	case u.MaxLifetime.Given && isSoon(After(sb.CreatedAt, sb.Timers.MaxLifetime)):
		age := now.Sub(sb.CreatedAt).Round(time.Second)
		return refuse("a lifetime counts from creation, and %q is %v old", sb.Name, age)
	case u.AutoDelete.Given && sb.Status == Paused && isSoon(After(now, sb.Timers.AutoDelete)):
		return refuse("%q is paused already", sb.Name)
	}
	if pause := u.nextPause(sb, now); !pause.IsZero() && isSoon(After(pause, sb.Timers.AutoDelete)) {
		return refuse("%q would be paused now, and its auto-delete is %d s", sb.Name, *sb.Timers.AutoDelete)
	}
	if lost := u.displaced(sb, checkpoints, now); lost > 1 {
		return Errorf(BadRequest, "that would delete %d of the %d checkpoints of %q at once; "+
			"keep more, or first delete those that can go, %s",
			lost, checkpoints, sb.Name, Advice("with: emberbox snapshot rm", "under Snapshots"))
	}
	return nil
}

// nextPause returns the earliest that a timer which the update sets can pause a running sandbox, or zero.
func (u TimersUpdate) nextPause(sb Sandbox, now time.Time) time.Time {
	if sb.Status != Active {
		return time.Time{}
	}
	idle, timeout := After(now, u.Idle.Value), After(sb.Since, u.AutoPause.Value)
	switch {
	case timeout.IsZero(), !idle.IsZero() && idle.Before(timeout):
		return idle
	case timeout.Before(now):
		return now
	}
	return timeout
}

// displaced counts the checkpoints that a sandbox would lose to new ones at once, or as soon as it is resumed.
func (u TimersUpdate) displaced(sb Sandbox, existing int, now time.Time) int {
	c := u.Checkpoints.Value
	if c == nil {
		return 0
	}
	left := Imminent - max(sb.nextCheckpoint(*c).Sub(now), 0)
	if left <= 0 {
		return 0
	}
	taken := 1 + int((left-1)/(time.Duration(c.IntervalSeconds)*time.Second))
	return min(existing, existing+taken-c.Keep)
}
