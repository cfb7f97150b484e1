//go:build !firecracker

package e2e

import (
	"testing"

	"emberbox/testenv"
	"emberbox/testenv/internet"
	"emberbox/testenv/services"
)

// TestSlowFleet has the rest of what a fleet does, with three nodes and a real S3 server.
func TestASandboxIsReachedThroughAnotherNodeAndMovesThere(t *testing.T) {
	testenv.NeedVMs(t)
	t.Parallel()
	f := newFleetWithoutBucket(t)
	f.bucket = services.StartMemoryS3(t, internet.OnLAN)
	f.start(t, 2)
	f.run(t, "journey", func(t *testing.T, f *fleet) {
		home, gate := f.nodes[0], f.nodes[1]
		c := gate.client(t)
		var b box
		// Each node has booted the default size already.
		f.onlyOn(t, home, func() { b = c.own(as[box](c.Call("POST", "/sandboxes", nil).Is(201))) })
		if f.home(b) != home || !home.hasVM(b) || gate.hasVM(b) {
			t.Fatalf("a create through %s did not go to %s", gate.name, home.name)
		}
		b.expect("echo only in memory | tee /dev/shm/note", "only in memory")
		b.start("web", "exec python3 -m http.server --directory /dev/shm 3000", object{"ready": object{"port": 3000}})
		note := b.publish(object{"port": 3000, "access": "public"}).URL + "/note"
		gate.visitor(t, true).Get(note).Says(200, "only in memory")
		echo := b.envd().start(shellRequest("exec cat"))

		b.pause()
		b.awaitStored(b.Path(""))
		if gate.client(t).reclaimable(b.Path("")) == 0 {
			t.Error("another node says that deleting it frees nothing")
		}
		b.resume()
		if f.home(b) != home {
			t.Error("a resume took it from the node that has its files")
		}
		b.sh("echo after the pause >>/dev/shm/note")

		gate.operator(t).Prints("Sandboxes moved: 1", "node", "drain", home.name)
		if now := b.get(); now.Status != "active" || now.DiskBoots != 0 || f.home(b) != gate || home.hasVM(b) {
			t.Fatalf("after the drain it is %+v", now)
		}
		b.hasEvents("paused/request", "resumed/request", "paused/drain", "moved/drain", "resumed/drain")
		b.via(home).expect("cat /dev/shm/note", "only in memory\nafter the pause")
		home.visitor(t, false).Get(note).Says(200, "after the pause")
		must(t, b.via(home).envd().input(byPID(echo.pid), "moved"))
		b.via(home).envd().follow(byPID(echo.pid)).await("moved")
	})
}
