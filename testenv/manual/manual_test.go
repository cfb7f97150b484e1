package manual_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"emberbox/testenv/manual"
)

func TestAPageIsReadAsGitHubReadsIt(t *testing.T) {
	const source = "# 1. A `tcp://` rule, or_not\n## Twice\n## Twice\n" +
		"| A |\n|---|\n| [a](a.md#b) `one \\| two` ![c](c.png) |\n\n" +
		"```python title=\"a.py\"\n# [no](link.md)\n```\n\n" +
		"1. Run:\n\n   ```console\n   $ echo a \\\n   b\n   a b\n   $ true\n   ```\n\nOr:\n\n    ls\n\n    pwd\n"
	path := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	page := manual.Read(t, path)
	anchors := slices.Sorted(maps.Keys(page.Anchors))
	if !slices.Equal(anchors, []string{"1-a-tcp-rule-or_not", "twice", "twice-1"}) {
		t.Errorf("the anchors are %q", anchors)
	}
	if !slices.Equal(page.Links, []string{"a.md#b", "c.png"}) || !slices.Equal(page.Spans, []string{"tcp://", "one | two"}) {
		t.Errorf("the links are %q, and the spans %q", page.Links, page.Spans)
	}
	if len(page.Blocks) != 3 || page.Blocks[0] != (manual.Block{Language: "python", File: "a.py", Text: "# [no](link.md)\n"}) {
		t.Fatalf("the blocks are %q", page.Blocks)
	}
	commands := append(page.Blocks[1].Commands(), page.Blocks[2].Commands()...)
	want := []manual.Command{{Line: "echo a b", Shown: "a b\n"}, {Line: "true"}, {Line: "ls"}, {Line: "pwd"}}
	if !slices.Equal(commands, want) {
		t.Errorf("the commands are %q", commands)
	}
}

func TestOutputMatchesWhatIsShown(t *testing.T) {
	for _, row := range []struct {
		shown, output string
		want          bool
	}{
		{"", "anything", true},
		{"demo  active\n", "demo active\r\n\n", true},
		{"demo  active\n", "demo paused\n", false},
		{"demo\n", "demo\nmore\n", false},
		{"demo\n", "", false},
		{"a.c\n", "abc\n", false},
		{"demo …\n", "demo active\n", true},
		{"demo …\n", "demo active\nmore\n", false},
		{"…\nlast\n…\n", "first\nsecond\nlast\n", true},
		{"…\nlast\n", "last\nfirst\n", false},
		{"now 4m12s $0.81\n", "2 seconds ago 9s $0.01\n", true},
		{"now\n", "9s\n", false},
		{"200\n", "403\n", false},
	} {
		if got := (manual.Command{Shown: row.shown}).Matches(row.output); got != row.want {
			t.Errorf("%q against %q gave %t", row.output, row.shown, got)
		}
	}
}
