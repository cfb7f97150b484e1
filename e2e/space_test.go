package e2e

import "emberbox/testenv"

// reclaimable waits until it is known what deleting a sandbox or a snapshot would free.
func (c client) reclaimable(path string) int64 {
	c.T.Helper()
	type figure struct {
		Bytes *int64 `json:"reclaimable_bytes"`
	}
	var got figure
	testenv.Eventually(c.T, "a figure for "+path, func() bool {
		got = as[figure](c.Call("GET", path, nil).Is(200))
		return got.Bytes != nil
	})
	return *got.Bytes
}
