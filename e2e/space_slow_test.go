//go:build slow

package e2e

import (
	"testing"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
	"emberbox/vm/store"
)

func TestSlowADeleteFreesWhatWasShown(t *testing.T) {
	c := private(t, 8*core.GiB).client(t)
	free := func() int64 {
		bytes, err := store.Free(c.server.storePath())
		testenv.Must(t, err)
		return bytes
	}
	b := c.create(nil)
	b.sh("head -c 48M /dev/urandom >/workspace/first; sync")
	first := b.snapshot(nil)
	b.sh("head -c 48M /dev/urandom | dd of=/workspace/first conv=notrunc status=none; sync")
	second, third := b.snapshot(nil), b.snapshot(nil)

	c.Call("PATCH", ourTeam, object{"quota": object{"disk_mib": 10}}).Is(200)
	c.reclaimable(third.Path())
	b.Call("POST", b.Path("/fork"), nil).Fails(429, "disk_quota_exceeded", "delete snapshots")
	b.pause()
	b.resume()
	b.Call("POST", b.Path("/rollback"), object{"snapshot_id": third.ID}).Is(200)
	b.pause()

	usedMiB := func() int64 {
		return apitest.Get[[]struct {
			Used struct {
				DiskMiB int64 `json:"disk_mib"`
			}
		}](c.Client, "/teams")[0].Used.DiskMiB
	}
	c.reclaimable(b.Path(""))
	total, atFirst := usedMiB()*core.MiB, free()
	// The file system's own records, and the blocks that it sets aside for later writes, are in no figure.
	isNear := func(a, b int64) bool { return max(a-b, b-a) < 3*core.MiB }
	for _, path := range []string{second.Path(), first.Path(), b.Path(""), third.Path()} {
		shown, before := c.reclaimable(path), free()
		c.Call("DELETE", path, nil).Is(204)
		testenv.Eventually(t, "the blocks to be freed", func() bool { return isNear(free()-before, shown) })
		t.Logf("%s: shown %d KiB, freed %d KiB, of a size of %d KiB", path, shown>>10, (free()-before)>>10, third.SizeBytes>>10)
	}
	t.Logf("the team had %d KiB, and %d KiB were freed", total>>10, (free()-atFirst)>>10)
	if total < 96*core.MiB || !isNear(free()-atFirst, total) {
		t.Error("that is not what the team had")
	}
	c.create(nil)
}
