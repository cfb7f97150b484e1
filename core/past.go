package core

import (
	"slices"
	"time"
)

// Limits on the runs that a fork inherits. It gets the newest that fit both.
const (
	MaxPastRuns  = 100
	MaxPastBytes = 256 << 10 // of prompts and final messages; every fork and snapshot stores its own copy
)

// Undoing says when a rollback took a run's work away. It is stored as JSON, under these names.
type Undoing struct {
	At time.Time `json:"at"`
	// Partly means that the sandbox went back to a moment during the run, and has the work up to there.
	Partly bool `json:"partly,omitempty"`
}

// Past is the conversation that led to one moment of a sandbox. It is made of copies, which outlive the sandboxes
// that they name. Each list of runs begins with the newest. It is stored as JSON, under these names.
type Past struct {
	// Inherited are the runs of other sandboxes, from before a fork or from a rollback to another sandbox's snapshot.
	Inherited []Run `json:"inherited,omitempty"`
	// Own are the sandbox's runs that had ended, and whose work it had.
	Own []Run `json:"own,omitempty"`
	// Undone says, by id, which of the sandbox's runs had been undone.
	Undone map[string]Undoing `json:"undone,omitempty"`
}

// ForFork returns the runs that a fork of that moment inherits.
func (p Past) ForFork() []Run { return PastRuns(slices.Concat(p.Own, p.Inherited)) }

// PastRuns returns as many of the first runs as a Past holds. It leaves out their MCP servers and arguments,
// which may hold keys, and what only a live run needs.
func PastRuns(runs []Run) (kept []Run) {
	bytes := 0
	for _, run := range runs {
		bytes += len(run.Spec.Prompt) + len(run.Tally.Message)
		if len(kept) == MaxPastRuns || bytes > MaxPastBytes {
			break
		}
		run.Spec.MCPServers = nil
		run.Spec.Args = nil
		run.Tally = Tally{Message: run.Tally.Message, Spending: run.Tally.Spending}
		kept = append(kept, run)
	}
	return kept
}

// Span is a time in a sandbox's life that no rollback interrupts. From is zero if it began with the sandbox.
type Span struct{ From, To time.Time }

// began reports whether a run began in the span, and still stood at its end. A fleet's recovery can undo a run within a span.
func (s Span) began(run Run) bool {
	within := !run.StartedAt.Before(s.From) && run.StartedAt.Before(s.To)
	return within && (run.Undone == nil || run.Undone.At.After(s.To))
}

// UndoingOf returns what a run's Undone becomes when its sandbox goes back to a snapshot, whose past this is.
// The past may lack the run, or be empty, and the times then tell. For a snapshot of another sandbox,
// shared are the spans of the run's sandbox that the snapshot descends from.
func (p Past) UndoingOf(run Run, to Snapshot, shared []Span, now time.Time) *Undoing {
	isRun := func(other Run) bool { return other.ID == run.ID && other.SandboxID == run.SandboxID }
	isItsAgent := func(p Process) bool { return p.ID == run.ID && p.Run != nil && !p.Run.Ended() }
	wasUnderWay := slices.ContainsFunc(to.Processes, isItsAgent)
	ownSnapshot := to.SandboxID == run.SandboxID
	undoneThen, wasUndone := p.Undone[run.ID]
	span := slices.IndexFunc(shared, func(s Span) bool { return s.began(run) })
	switch {
	case run.StartedAt.IsZero(), wasUnderWay && run.StoppedByFork():
		return nil
	case wasUndone && ownSnapshot:
		return &undoneThen
	case wasUnderWay:
		return &Undoing{At: now, Partly: true}
	case slices.ContainsFunc(p.Own, isRun), slices.ContainsFunc(p.Inherited, isRun):
		return nil
	case span >= 0 && run.Ended() && !run.EndedAt.After(shared[span].To):
		return nil
	case span >= 0:
		return &Undoing{At: now, Partly: true}
	case run.Undone != nil && !run.Undone.Partly && (!ownSnapshot || run.Undone.At.Before(to.CreatedAt)):
		return run.Undone
	case ownSnapshot && run.Ended() && !run.EndedAt.After(to.CreatedAt):
		return nil
	}
	return &Undoing{At: now}
}
