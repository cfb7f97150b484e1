package sandboxcmd

import (
	"slices"

	"github.com/dustin/go-humanize"

	"emberbox/server/api"
)

// reclaimableWords writes the disk that a delete would free.
func reclaimableWords(bytes *int64) string {
	if bytes == nil {
		return "not measured yet"
	}
	return humanize.IBytes(uint64(*bytes))
}

// withReclaimable adds the column of what a delete would free, before the last, which has the ids.
// Only lists have it, since nothing is known of what has just been made.
func withReclaimable(rows [][]string, bytesOf func(i int) *int64) [][]string {
	last := len(rows[0]) - 1
	rows[0] = slices.Insert(rows[0], last, "DELETING FREES")
	for i, row := range rows[1:] {
		rows[i+1] = slices.Insert(row, last, reclaimableWords(bytesOf(i)))
	}
	return rows
}

func listedSandboxRows(sandboxes ...api.Sandbox) [][]string {
	return withReclaimable(sandboxRows(sandboxes...), func(i int) *int64 { return sandboxes[i].ReclaimableBytes })
}

func listedSnapshotRows(snapshots ...api.Snapshot) [][]string {
	return withReclaimable(snapshotRows(snapshots...), func(i int) *int64 { return snapshots[i].ReclaimableBytes })
}
