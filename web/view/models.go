package view

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"emberbox/core"
	"emberbox/sandbox/patch"
)

// SandboxList is a page of sandboxes, with the team's and the host's totals.
type SandboxList struct {
	Sandboxes []core.Sandbox
	Total     int
	Counts    map[core.Status]int
	Capacity  core.Capacity
}

func (l SandboxList) all() (n int) {
	for _, count := range l.Counts {
		n += count
	}
	return n
}

// Port is one that is published, which then has a URL, or that something listens on, or both.
type Port struct {
	core.Port
	URL      string
	Listener *core.Listener
}

// Traffic is a page of a network log. Next is the id that the following page comes before, or zero.
type Traffic struct {
	Rows []core.NetworkEvent
	Next int64
}

// AuditLog is a page of a team's events, with those whom it can be filtered by.
type AuditLog struct {
	Events  []core.Event
	Next    int64
	Members []core.Membership
	Keys    []core.Key
}

func (l AuditLog) actors() []choice {
	choices := []choice{{"", "Anyone"}}
	for _, m := range l.Members {
		choices = append(choices, choice{m.User.ID, m.User.Email})
	}
	for _, key := range l.Keys {
		choices = append(choices, choice{key.ID, key.Actor().Name})
	}
	return choices
}

func memberName(members []core.Membership, userID string) string {
	if at := slices.IndexFunc(members, func(m core.Membership) bool { return m.User.ID == userID }); at >= 0 {
		return members[at].User.Name
	}
	return "The host"
}

// Bounds of what a page shows of a guest's files.
const (
	MaxShownBytes   = 256 << 10
	maxShownEntries = 1000
	maxShownLines   = 400
	maxLineBytes    = 500
)

// File is a path in a guest: a directory with its listing, or a file with the start of its content.
type File struct {
	Path    string
	IsDir   bool
	Listing core.Listing
	Content []byte
	Failure string
}

func (f File) isText() bool { return bytes.IndexByte(f.Content, 0) < 0 }

func (f File) text() string {
	return strings.ToValidUTF8(string(f.Content[:min(len(f.Content), MaxShownBytes)]), "\uFFFD")
}

// entries has directories first.
func (f File) entries() []core.FileInfo {
	rank := func(e core.FileInfo) int { return either(e.IsDir, 0, 1) }
	sorted := slices.SortedStableFunc(slices.Values(f.Listing.Entries), func(a, b core.FileInfo) int { return rank(a) - rank(b) })
	return sorted[:min(len(sorted), maxShownEntries)]
}

// ancestors returns the path of each directory down to the file, and its own.
func (f File) ancestors() (paths []string) {
	for at := f.Path; path.IsAbs(at) && at != "/"; at = path.Dir(at) {
		paths = slices.Insert(paths, 0, at)
	}
	return paths
}

func entryIcon(e core.FileInfo) string {
	switch {
	case e.IsDir:
		return "folder"
	case e.Target != "":
		return "link"
	}
	return "file"
}

// diffLine is a line of a diff. Its kind is "" for one that is unchanged, and "gap" between hunks.
type diffLine struct {
	kind, text string
	number     int64
}

func shortened(line string) string {
	if len(line) > maxLineBytes {
		line = line[:maxLineBytes] + "…"
	}
	return strings.ToValidUTF8(line, "\uFFFD")
}

// diffLines returns the first of a diff's lines, and how many it left out.
func diffLines(hunks []patch.Hunk) (lines []diffLine, more int) {
	for i, hunk := range hunks {
		if i > 0 {
			lines = append(lines, diffLine{kind: "gap"})
		}
		before, after := hunk.OldPosition, hunk.NewPosition
		for _, line := range hunk.Lines {
			shown := diffLine{text: shortened(strings.TrimRight(line.Line, "\r\n")), number: after}
			switch line.Op {
			case gitdiff.OpAdd:
				shown.kind, after = "added", after+1
			case gitdiff.OpDelete:
				shown.kind, shown.number, before = "removed", before, before+1
			default:
				before, after = before+1, after+1
			}
			lines = append(lines, shown)
		}
	}
	return lines[:min(len(lines), maxShownLines)], max(len(lines)-maxShownLines, 0)
}
