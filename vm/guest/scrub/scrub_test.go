package scrub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"emberbox/testenv"
	"emberbox/vm/guest/scrub"
)

func TestStandInsLeaveTheFilesThatHaveChanged(t *testing.T) {
	root := t.TempDir()
	since := time.Now().Add(-time.Hour).Truncate(time.Second)
	rows := map[string]struct {
		before, after string
		changed       time.Time
	}{
		"text":   {"url = https://FIRST@host\ntoken=SECOND FIRST\n", "url = https://@host\ntoken= \n", since},
		"binary": {"\x00FIRST\x01", "\x00xxxxx\x01", since.Add(time.Minute)},
		"clean":  {"nothing", "nothing", since},
		"older":  {"FIRST", "FIRST", since.Add(-time.Minute)},
	}
	for name, row := range rows {
		path := filepath.Join(root, name)
		testenv.Must(t, os.WriteFile(path, []byte(row.before), 0o600), os.Chtimes(path, row.changed, row.changed))
	}
	testenv.Must(t, os.Symlink("older", filepath.Join(root, "link")))

	var report strings.Builder
	testenv.Must(t, scrub.Tree(root, since, []string{"FIRST", "SECOND"}, &report))
	for name, row := range rows {
		path := filepath.Join(root, name)
		content, readErr := os.ReadFile(path)
		info, statErr := os.Stat(path)
		testenv.Must(t, readErr, statErr)
		if string(content) != row.after || info.Mode() != 0o600 || !info.ModTime().Equal(row.changed) {
			t.Errorf("%s: got %q, %v, %v", name, content, info.Mode(), info.ModTime())
		}
		if named := strings.Contains(report.String(), path); named != (row.before != row.after) {
			t.Errorf("%s is in the report: %t", name, named)
		}
	}
}
