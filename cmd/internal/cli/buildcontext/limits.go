package buildcontext

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"emberbox/core"
)

const (
	// namedDepth is how deep a directory that a refusal names may be.
	namedDepth = 6
	namedCount = 5
)

// weight measures a directory by one of the limits.
type weight struct {
	total  int64
	inside map[string]*weight
}

func (w *weight) add(name string, amount int64) {
	w.total += amount
	parts := strings.Split(name, "/")
	for _, part := range parts[:min(len(parts), namedDepth)] {
		if w.inside == nil {
			w.inside = map[string]*weight{}
		}
		if w.inside[part] == nil {
			w.inside[part] = &weight{}
		}
		w = w.inside[part]
		w.total += amount
	}
}

func (w *weight) heaviestFirst() []string {
	return slices.SortedFunc(maps.Keys(w.inside), func(a, b string) int {
		return cmp.Or(cmp.Compare(w.inside[b].total, w.inside[a].total), cmp.Compare(a, b))
	})
}

// describe lists the heaviest entries. Where one directory inside makes up nearly all of an entry, it names that instead.
func (w *weight) describe(format func(int64) string) string {
	var lines strings.Builder
	names := w.heaviestFirst()
	for _, name := range names[:min(len(names), namedCount)] {
		part := w.inside[name]
		for part.inside != nil {
			next := part.heaviestFirst()[0]
			if part.inside[next].total*10 <= part.total*9 {
				break
			}
			name, part = name+"/"+next, part.inside[next]
		}
		fmt.Fprintf(&lines, "\n  %9s  %s", format(part.total), name)
	}
	return lines.String()
}

// tally measures a context.
type tally struct{ bytes, entries weight }

func (t *tally) add(name string, size int64) {
	t.bytes.add(name, size)
	t.entries.add(name, 1)
}

// check refuses a context that is over a limit.
func (t *tally) check() error {
	const cure = "List what the build does not need in .dockerignore"
	inBytes := func(n int64) string { return humanize.IBytes(uint64(n)) }
	switch {
	case t.entries.total > core.MaxContextEntries:
		return fmt.Errorf("the context has more than the %s files and directories that a build takes. %s. The most are in:%s",
			humanize.Comma(core.MaxContextEntries), cure, t.entries.describe(humanize.Comma))
	case t.bytes.total > core.MaxContextBytes:
		return fmt.Errorf("the context has more than the %s that a build takes. %s. The largest are:%s",
			inBytes(core.MaxContextBytes), cure, t.bytes.describe(inBytes))
	}
	return nil
}
