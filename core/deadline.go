package core

import (
	"cmp"
	"time"
)

// Ending is what a deadline does to a running sandbox.
type Ending string

// The endings.
const (
	EndInPause Ending = "pause"
	// EndInShutdown is a pause that keeps only the disk.
	EndInShutdown Ending = "shut_down"
	EndInDelete   Ending = "delete"
)

// Words says what becomes of the sandbox, for a person.
func (e Ending) Words() string {
	return map[Ending]string{EndInPause: "paused", EndInShutdown: "paused without its memory", EndInDelete: "deleted"}[e]
}

// minRenewal is the least time that a sandbox gets when it is resumed after its deadline was set.
const minRenewal = 5 * time.Minute

// Deadline is a timer that a program keeps moving for as long as it needs a running sandbox.
//
// It holds only until the sandbox next stops running. After any later resume it counts again from that resume, and
// ends in a pause. So a sandbox that somebody has paused and resumed by hand is never deleted by an old deadline.
type Deadline struct {
	Start   time.Time `json:"start"`
	Seconds int       `json:"seconds"`
	Then    Ending    `json:"then"`
	// Assumed marks a time that nobody chose. Such a deadline pauses where it would have deleted.
	Assumed bool `json:"assumed,omitempty"`
}

// NextDeadline returns when a sandbox's deadline runs out, and what happens then. The time is zero if it has none,
// or does not run.
func (s Sandbox) NextDeadline() (time.Time, Ending) {
	d := s.Timers.Deadline
	if d == nil || s.Status != Active {
		return time.Time{}, ""
	}
	length := time.Duration(d.Seconds) * time.Second
	switch {
	case d.Start.Before(s.Since):
		return s.Since.Add(max(length, minRenewal)), EndInPause
	case d.Assumed && d.Then == EndInDelete:
		return d.Start.Add(length), EndInPause
	}
	return d.Start.Add(length), d.Then
}

// DeadlineRequest sets a deadline, or moves one.
type DeadlineRequest struct {
	Seconds int
	Assumed bool
	// Then defaults to the ending that the sandbox's deadline has, or else to a pause.
	Then Ending
	// OnlyLater leaves a later deadline as it is, and gives none to a sandbox that has none.
	OnlyLater bool
	// Resumed lifts OnlyLater for a deadline from before the sandbox's last resume, which the caller asked for.
	Resumed bool
}

// Over returns the deadline that a running sandbox has once the request is granted.
func (r DeadlineRequest) Over(sb Sandbox, now time.Time) *Deadline {
	old := sb.Timers.Deadline
	oldEnd, oldEnding := sb.NextDeadline()
	if r.OnlyLater && old == nil {
		return nil
	}
	if r.OnlyLater && !After(now, &r.Seconds).After(oldEnd) && (!r.Resumed || !old.Start.Before(sb.Since)) {
		return old
	}
	next := Deadline{Start: now, Seconds: r.Seconds, Then: cmp.Or(r.Then, EndInPause)}
	if old != nil {
		next.Then = cmp.Or(r.Then, old.Then)
	}
	// Putting off a deletion that was asked for does not call it off.
	next.Assumed = r.Assumed && oldEnding != EndInDelete
	return &next
}
