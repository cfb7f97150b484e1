// Package labels writes a sandbox's labels as lines of name=value, and reads them back as people type them.
//
// A name or a value that a plain line would not give back whole is written in Go's double quotes.
package labels

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

// Format writes labels one on each line, in the order of their names.
func Format(labels map[string]string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		written := quoteIfNeeded(name)
		if strings.Contains(name, "=") {
			written = strconv.Quote(name)
		}
		lines = append(lines, written+"="+quoteIfNeeded(labels[name]))
	}
	return strings.Join(lines, "\n")
}

func quoteIfNeeded(text string) string {
	isHidden := func(r rune) bool { return !strconv.IsPrint(r) }
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, `"`) || strings.ContainsFunc(text, isHidden) {
		return strconv.Quote(text)
	}
	return text
}

// Parse reads what Format writes. It skips blank lines, and the spaces around a name and a value.
func Parse(text string) (map[string]string, error) {
	labels := map[string]string{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		// A quoted name may hold "=".
		quoted, _ := strconv.QuotedPrefix(line)
		if !strings.HasPrefix(quoted, `"`) {
			quoted = ""
		}
		rest, value, isPair := strings.Cut(line[len(quoted):], "=")
		name := unquote(quoted + rest)
		if !isPair || name == "" {
			return nil, core.Errorf(core.BadRequest,
				"%s takes name=value, one on each line, unlike %.80q", core.Field("metadata"), line)
		}
		if _, twice := labels[name]; twice {
			return nil, core.Errorf(core.BadRequest, "%s has %.80q twice; keep one", core.Field("metadata"), name)
		}
		labels[name] = unquote(value)
	}
	return labels, nil
}

func unquote(text string) string {
	text = strings.TrimSpace(text)
	if plain, err := strconv.Unquote(text); err == nil && strings.HasPrefix(text, `"`) {
		return plain
	}
	return text
}

// Merge returns the present labels with the changes that lead from before to after. It keeps what others have changed since.
func Merge(present, before, after map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, present)
	for name := range before {
		if _, kept := after[name]; !kept {
			delete(merged, name)
		}
	}
	for name, value := range after {
		if old, had := before[name]; !had || old != value {
			merged[name] = value
		}
	}
	return merged
}
