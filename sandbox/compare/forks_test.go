package compare

import (
	"fmt"
	"testing"

	"emberbox/core"
)

func TestEachOfTheFirstPathsHasARow(t *testing.T) {
	diffOf := func(path string, size int64) FileDiff { return FileDiff{Change: core.Change{Path: path, Size: size}} }
	var many []FileDiff
	for i := range MaxComparedFiles + 1 {
		many = append(many, diffOf(fmt.Sprintf("b%04d", i), 1))
	}
	rows := byPath([][]FileDiff{many, {diffOf("a", 2), diffOf("b0000", 2), diffOf("c", 2)}})
	if len(rows) != MaxComparedFiles {
		t.Fatalf("there are %d rows", len(rows))
	}
	if row := rows[0]; row.Path != "a" || row.Diffs[0] != nil || row.Diffs[1].Size != 2 {
		t.Errorf("the file that one has changed: %+v", row)
	}
	if row := rows[1]; row.Path != "b0000" || row.Diffs[0].Size != 1 || row.Diffs[1].Size != 2 {
		t.Errorf("the file that both have changed: %+v", row)
	}
}
