package engine

import (
	"path/filepath"
	"testing"
)

func TestABatchOfLargeRowsEndsEarly(t *testing.T) {
	conn, err := OpenSQLite(filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	const threeRows = "SELECT hex(zeroblob(?)) AS body FROM (VALUES (1), (2), (3))"
	rows, err := conn.With(t.Context()).Raw(threeRows, copyBatchBytes/4).Rows()
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{2, 1, 0} {
		if batch, err := readBatch(rows, columns); err != nil || len(batch) != want {
			t.Fatalf("a batch has %d rows, want %d: %v", len(batch), want, err)
		}
	}
}
