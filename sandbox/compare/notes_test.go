package compare

import (
	"strings"
	"testing"

	"emberbox/vm/guest/wire"
)

func TestALinkAndAChmodSayWhatTheyAre(t *testing.T) {
	var none wire.TreeEntry
	file, program := wire.TreeEntry{Inode: 1}, wire.TreeEntry{Inode: 1, Executable: true}
	link, other := wire.TreeEntry{Target: "a"}, wire.TreeEntry{Target: "b\n"}
	for _, row := range []struct {
		before, after wire.TreeEntry
		want          string
	}{
		{file, file, ""},
		{program, program, ""},
		{program, none, ""},
		{file, program, "made executable"},
		{program, file, "no longer executable"},
		{none, link, `a link to "a"`},
		{program, link, `a link to "a", and was a file`},
		{link, other, `a link to "b\n", and was one to "a"`},
		{link, none, `was a link to "a"`},
		{link, program, `was a link to "a"; made executable`},
	} {
		if got := strings.Join(kindNotes(row.before, row.after), "; "); got != row.want {
			t.Errorf("from %+v to %+v: got %q, want %q", row.before, row.after, got, row.want)
		}
	}
}

func TestAChangeOfLineEndsSaysWhatItIs(t *testing.T) {
	for _, row := range []struct {
		before, after, want string
		only                bool
	}{
		{"a\n", "b\n", "", false},
		{"", "a\r\n", "", false},
		{"a\nb\n", "a\r\nb\r\n", "line ends changed from LF to CRLF", true},
		{"a\r\nb\r\n", "a\r\nc\n", "line ends changed from CRLF to mixed", false},
		{"a\r\nb\n", "a\nb\r\n", "only some line ends changed", true},
		{"a\n", "a", "no newline at the end any more", true},
		{"a", "a\r\n", "a newline added at the end", true},
	} {
		notes, only := lineEndNotes([]byte(row.before), []byte(row.after))
		if got := strings.Join(notes, "; "); got != row.want || only != row.only {
			t.Errorf("%+v: got %q, %v", row, got, only)
		}
	}
}
