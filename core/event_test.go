package core

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// matches returns the groups of each match of a pattern in a file, joined by spaces and sorted.
func matches(t *testing.T, path, pattern string) (found []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, strings.Join(match[1:], " "))
	}
	slices.Sort(found)
	return found
}

func checkSame(t *testing.T, got, want []string, where string) {
	t.Helper()
	for _, entry := range want {
		if !slices.Contains(got, entry) {
			t.Errorf("%s lacks %s", where, entry)
		}
	}
	if len(got) > len(want) {
		t.Errorf("%s has too much: %q", where, got)
	}
}

func TestTheManualListsEveryEventAndCause(t *testing.T) {
	var actions, rows []string
	for _, action := range Actions {
		actions = append(actions, string(action))
		rows = append(rows, string(action)+" "+action.Type())
	}
	checkSame(t, actions, matches(t, "event.go", `Action = "(\w+)"`), "Actions")

	const manual = "../docs/reference/events.md"
	checkSame(t, matches(t, manual, "(?m)^\\| `(\\w+)` \\| `([\\w.]+)` \\| \\w"), rows, manual)
	checkSame(t, matches(t, manual, "(?m)^\\| `(\\w+)` \\| \\w"), matches(t, "event.go", `Cause = "(\w+)"`), manual)
}
