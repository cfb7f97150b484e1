//go:build !firecracker

package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"emberbox/testenv/manual"
)

// guide has what a page's own text cannot tell its reader. It names commands by their first words.
type guide struct {
	// notRun has the commands that cannot run in the tests, each with the reason.
	notRun map[string]string
	// failing has the commands that the page shows failing.
	failing []string
}

const (
	firstGuide = "docs/guides/first-sandbox.md"

	installs    = "it installs on the host, and the tests have started their own server"
	opensEditor = "it opens an editor"
	isPrivate   = "it is for a private address, and the tests' network has none"
	needsIndex  = "the tests' network has no package index, so the package is fetched beforehand"
	isFragment  = "it is a fragment of a program, and no command"
)

// guides has every page whose commands are run. What a page needs beforehand is in preparations.
var guides = map[string]guide{
	"README.md": {notRun: map[string]string{
		"make run": installs, "make test": "it would start these tests again", "await using": isFragment,
	}},
	firstGuide:                         {notRun: map[string]string{"make run": installs}},
	"docs/guides/api-keys.md":          {},
	"docs/guides/coming-from-e2b.md":   {notRun: map[string]string{"pip install": needsIndex}},
	"docs/guides/dev-containers.md":    {},
	"docs/guides/docker.md":            {},
	"docs/guides/dockerfiles.md":       {},
	"docs/guides/editors.md":           {notRun: map[string]string{"code ": opensEditor, "cursor ": opensEditor}},
	"docs/guides/evaluations.md":       {notRun: map[string]string{"pip install": needsIndex}},
	"docs/guides/lock-the-network.md":  {failing: []string{"emberbox exec agent -- curl -sS https://example.org"}},
	"docs/guides/long-running-work.md": {},
	"docs/guides/model-endpoints.md": {notRun: map[string]string{
		"sudo emberbox serve": isPrivate, "emberbox secret set local": isPrivate,
		"client.secrets": isFragment, "await client": isFragment,
	}},
	"docs/guides/preview-an-app.md": {},
	"docs/guides/repositories.md":   {},
	"docs/guides/snapshots.md":      {},
	"docs/guides/webhooks.md":       {notRun: map[string]string{"pip install": needsIndex}},
}

func (g guide) whyNotRun(line string) string {
	for start, reason := range g.notRun {
		if strings.HasPrefix(line, start) {
			return reason
		}
	}
	return ""
}

// commandsOf returns what a reader is to run of a block. A block of an unknown kind counts as one command, so that
// a guide cannot have code that is passed over in silence.
func commandsOf(block manual.Block) []manual.Command {
	switch {
	case block.File != "" || block.Language == "text":
		return nil
	case slices.Contains([]string{"", "sh", "console"}, block.Language):
		return block.Commands()
	}
	return []manual.Command{{Line: block.Text}}
}

func TestEveryGuideIsKnown(t *testing.T) {
	paths, err := filepath.Glob("../docs/guides/*.md")
	must(t, err)
	for _, path := range paths {
		if _, known := guides[strings.TrimPrefix(path, "../")]; !known {
			t.Errorf("no test follows %s: add it to guides, and what it needs to preparations", path)
		}
	}
	for path, g := range guides {
		var commands []manual.Command
		for _, block := range manual.Read(t, "../"+path).Blocks {
			commands = append(commands, commandsOf(block)...)
		}
		if len(commands) <= len(g.notRun) {
			t.Errorf("%s has no command to run", path)
		}
		for _, start := range slices.AppendSeq(slices.Clone(g.failing), maps.Keys(g.notRun)) {
			if !slices.ContainsFunc(commands, func(c manual.Command) bool { return strings.HasPrefix(c.Line, start) }) {
				t.Errorf("%s no longer has a command that starts with %q", path, start)
			}
		}
	}
}

func TestTheFirstGuide(t *testing.T) {
	newReader(t, guides[firstGuide]).follow("../" + firstGuide)
}
