package compare

import (
	"slices"
	"testing"
	"time"

	"emberbox/db"
)

func TestTheCommonAncestorIsWhereTheFirstLineLeavesTheOthers(t *testing.T) {
	moment := func(sandbox string, rollback, at int64, name string) db.Ancestor {
		return db.Ancestor{Stretch: db.Stretch{SandboxID: sandbox, Rollback: rollback}, At: time.Unix(at, 0), SnapshotID: name}
	}
	now := func(sandbox string) db.Ancestor { return moment(sandbox, 0, 99, "now") }
	start, early, late := moment("root", 0, 0, "start"), moment("root", 0, 1, "early"), moment("root", 0, 2, "late")
	ofEarly, ofLate := []db.Ancestor{now("a"), early, start}, []db.Ancestor{now("b"), late, start}
	for name, row := range map[string]struct {
		lines [][]db.Ancestor
		want  []string
	}{
		"forks of two snapshots": {[][]db.Ancestor{ofLate, ofEarly}, []string{"early", "start"}},
		"a fork and its parent":  {[][]db.Ancestor{{now("root"), start}, ofLate}, []string{"late", "start"}},
		"a fork of a fork": {
			[][]db.Ancestor{{now("c"), moment("b", 0, 5, "of b"), late, start}, ofLate}, []string{"of b", "late", "start"},
		},
		"a parent that went back": {
			[][]db.Ancestor{ofLate, {moment("root", 7, 99, "now"), early, start}}, []string{"early", "start"},
		},
		"strangers": {[][]db.Ancestor{ofLate, {now("other"), moment("other", 0, 0, "its start")}}, nil},
	} {
		var got []string
		for _, ancestor := range commonAncestors(row.lines) {
			got = append(got, ancestor.SnapshotID)
		}
		if !slices.Equal(got, row.want) {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}
