package compare

import (
	"bytes"
	"fmt"

	"emberbox/vm/guest/wire"
)

// kindNotes say what has changed about a file besides its content. The zero entry is a file that does not exist.
func kindNotes(before, after wire.TreeEntry) (notes []string) {
	existed, exists := before != wire.TreeEntry{}, after != wire.TreeEntry{}
	switch {
	case after.Target != "" && before.Target != "":
		notes = append(notes, fmt.Sprintf("a link to %q, and was one to %q", after.Target, before.Target))
	case after.Target != "" && existed:
		notes = append(notes, fmt.Sprintf("a link to %q, and was a file", after.Target))
	case after.Target != "":
		notes = append(notes, fmt.Sprintf("a link to %q", after.Target))
	case before.Target != "":
		notes = append(notes, fmt.Sprintf("was a link to %q", before.Target))
	}
	isFile := exists && after.Target == ""
	wasExecutable := before.Executable && before.Target == ""
	switch {
	case isFile && after.Executable && !wasExecutable:
		notes = append(notes, "made executable")
	case isFile && !after.Executable && wasExecutable:
		notes = append(notes, "no longer executable")
	}
	return notes
}

var lf, crlf = []byte("\n"), []byte("\r\n")

// lineEndNotes say how the ends of a text's lines have changed, which the lines themselves do not show.
// They are the only change if the lines read the same.
func lineEndNotes(before, after []byte) (notes []string, only bool) {
	if len(before) == 0 || len(after) == 0 || bytes.Equal(before, after) {
		return nil, false
	}
	if was, is := lineEnds(before), lineEnds(after); was != is && was != "" && is != "" {
		notes = append(notes, fmt.Sprintf("line ends changed from %s to %s", was, is))
	}
	switch had, has := bytes.HasSuffix(before, lf), bytes.HasSuffix(after, lf); {
	case had && !has:
		notes = append(notes, "no newline at the end any more")
	case has && !had:
		notes = append(notes, "a newline added at the end")
	}
	only = bytes.Equal(withoutLineEnds(before), withoutLineEnds(after))
	if only && notes == nil {
		notes = []string{"only some line ends changed"}
	}
	return notes, only
}

// lineEnds names the ends of a text's lines, or is empty if it has none.
func lineEnds(text []byte) string {
	all, windows := bytes.Count(text, lf), bytes.Count(text, crlf)
	switch {
	case all == 0:
		return ""
	case windows == 0:
		return "LF"
	case windows == all:
		return "CRLF"
	}
	return "mixed"
}

func withoutLineEnds(text []byte) []byte {
	return bytes.TrimSuffix(bytes.ReplaceAll(text, crlf, lf), lf)
}
