package space

import (
	"cmp"
	"math"
	"slices"

	"emberbox/vm/store"
)

// claim says whose some blocks are. It has the same size however many files share them.
type claim struct {
	// holder is the index of the only holder that has the blocks, or several.
	holder int32
	// payer is the number of the team that is charged for the blocks, or undecided, or host.
	payer int32
}

const (
	several = -1

	// undecided is the payer of a cache. If a team has the same blocks, that team pays.
	undecided = 0
	// host is the payer of the system's base, whoever else has its blocks.
	host = -1
)

// with returns the claim on blocks that two different holders have.
func (c claim) with(other claim) claim {
	switch {
	case other.payer == undecided, other.payer == c.payer:
		return claim{holder: several, payer: c.payer}
	case c.payer == undecided:
		return claim{holder: several, payer: other.payer}
	}
	// Teams share nothing but the base, so blocks that two teams have are those of an earlier base.
	return claim{holder: several, payer: host}
}

// span is a run of bytes on the store's device. A list of spans is in order, and none overlaps another.
type span struct {
	start, end uint64
	claim
}

// extend adds a span that begins no earlier than the last one. They may overlap only if their claims are the same.
func extend(spans []span, next span) []span {
	last := len(spans) - 1
	if last < 0 || spans[last].claim != next.claim || spans[last].end < next.start {
		return append(spans, next)
	}
	spans[last].end = max(spans[last].end, next.end)
	return spans
}

// spansOf returns one holder's blocks, each once. It sorts the runs.
func spansOf(runs []store.Run, c claim) (spans []span) {
	slices.SortFunc(runs, func(a, b store.Run) int { return cmp.Compare(a.Start, b.Start) })
	for _, run := range runs {
		spans = extend(spans, span{start: run.Start, end: run.Start + run.Length, claim: c})
	}
	return spans
}

// overlay combines the spans of two sets of holders that have no holder in common.
func overlay(a, b []span) []span {
	both := make([]span, 0, max(len(a), len(b)))
	var done uint64
	for len(a)+len(b) > 0 {
		first, second := firstAfter(a, done), firstAfter(b, done)
		if second.start < first.start {
			first, second = second, first
		}
		if first.start == second.start {
			first.end = min(first.end, second.end)
			first.claim = first.with(second.claim)
		} else {
			first.end = min(first.end, second.start)
		}
		both = extend(both, first)
		done = first.end
		if len(a) > 0 && a[0].end == done {
			a = a[1:]
		}
		if len(b) > 0 && b[0].end == done {
			b = b[1:]
		}
	}
	return both
}

// firstAfter returns the part of a list's first span that lies after an address. An empty list's begins past all others.
func firstAfter(spans []span, address uint64) span {
	if len(spans) == 0 {
		return span{start: math.MaxUint64}
	}
	first := spans[0]
	first.start = max(first.start, address)
	return first
}

// overlayAll reads and combines the holders from one index up to another, of which there is at least one.
// It combines them as it goes, so the blocks that a thousand forks share are never in memory a thousand times.
func overlayAll(from, to int, read func(holder int) ([]span, error)) ([]span, error) {
	if to-from == 1 {
		return read(from)
	}
	middle := (from + to) / 2
	left, err := overlayAll(from, middle, read)
	if err != nil {
		return nil, err
	}
	right, err := overlayAll(middle, to, read)
	return overlay(left, right), err
}
