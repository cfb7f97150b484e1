package core

import "slices"

// Status is a sandbox's place in its life. Superserve's clients reject any
// other value, so new facts go in new fields.
type Status string

// The statuses of a sandbox.
const (
	Starting Status = "starting"
	Active   Status = "active"
	Pausing  Status = "pausing"
	Paused   Status = "paused"
	Resuming Status = "resuming"
	Failed   Status = "failed"
	Deleted  Status = "deleted"
)

// Statuses lists every Status.
var Statuses = []Status{Starting, Active, Pausing, Paused, Resuming, Failed, Deleted}

// transitions is the one table of legal moves.
var transitions = map[Status][]Status{
	Starting: {Active, Failed, Deleted},
	Active:   {Pausing, Paused, Deleted}, // straight to Paused when its memory is lost or given up
	Pausing:  {Paused, Active, Deleted},  // back to Active when the pause failed
	Paused:   {Resuming, Deleted},
	Resuming: {Active, Paused, Deleted}, // back to Paused when the resume failed
	Failed:   {Deleted},
}

// CanBecome reports whether a sandbox may move from s to next.
func (s Status) CanBecome(next Status) bool {
	return slices.Contains(transitions[s], next)
}
