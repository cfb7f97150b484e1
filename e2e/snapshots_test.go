package e2e

import (
	"os"
	"testing"
)

func TestSnapshotOutlivesItsSource(t *testing.T) {
	c := shared(t).client(t)
	source := c.create(object{"env_vars": object{"A": "source", "B": "source"}, "metadata": object{"owner": "me"}})
	source.sh("echo remembered >/dev/shm/note")
	older, taken := source.snapshot(nil), source.snapshot(object{"name": " first ", "kind": "mem+fs"})
	if *taken.Name != "first" || older.Name != nil || taken.SandboxID != source.ID || taken.SizeBytes == 0 {
		t.Errorf("snapshots: %+v, %+v", older, taken)
	}
	source.remove()

	page := c.call("GET", source.path("/snapshots?limit=1"), nil).is(200)
	if listed := as[[]snapshot](page); len(listed) != 1 || listed[0].ID != taken.ID || page.header.Get("X-Total-Count") != "2" {
		t.Errorf("the list is %s of %s", page.body, page.header.Get("X-Total-Count"))
	}
	if renamed := as[snapshot](c.call("PATCH", taken.path(), object{"name": "second"}).is(200)); *renamed.Name != "second" {
		t.Errorf("the name is %q", *renamed.Name)
	}

	fork := c.create(object{"from_snapshot": taken.ID, "env_vars": object{"B": "fork"}})
	if fork.ParentID != source.ID || fork.SourceSnapshotID != taken.ID || len(fork.Metadata) > 0 {
		t.Errorf("the fork is %+v", fork)
	}
	c.call("POST", "/sandboxes", object{"from_snapshot": taken.ID, "vcpu": 2}).fails(400, "bad_request", "snapshot's size")
	c.call("DELETE", taken.path(), nil).is(204)
	c.call("GET", taken.path(), nil).fails(404, "not_found", taken.ID)
	c.call("POST", taken.path()+"/fork", nil).fails(404, "not_found", taken.ID)

	grandchild := fork.fork(1)[0]
	grandchild.expect("cat /dev/shm/note; echo $A $B", "remembered\nsource fork")
	if grandchild.ParentID != fork.ID {
		t.Errorf("its parent is %s", grandchild.ParentID)
	}
}

func TestSnapshotIdempotencyKey(t *testing.T) {
	c := alongside(t).client(t)
	b, request := c.create(nil), object{"idempotency_key": "once"}
	first := b.snapshot(request)
	if again := as[snapshot](b.call("POST", b.path("/snapshot"), request).is(200)); again.ID != first.ID {
		t.Errorf("a replay took %s after %s", again.ID, first.ID)
	}
	c.create(nil).snapshot(request)
	b.call("DELETE", first.path(), nil).is(204)
	b.call("POST", b.path("/snapshot"), request).fails(410, "gone", "idempotency_key")
}

func TestRollback(t *testing.T) {
	b := shared(t).client(t).create(nil)
	write := func(text string) { b.sh("echo " + text + " | tee /dev/shm/note >/workspace/note") }
	const read = "cat /dev/shm/note /workspace/note"
	write("good")
	name := b.sh("hostname")
	b.start("kept", "n=0; while read -r _; do echo $((n += 1)); done", nil)
	bump := func(want string) {
		b.call("POST", b.processPath("kept", "/stdin"), "\n").is(204)
		b.awaitLog("kept", want)
	}
	bump("1\n")
	good := b.snapshot(nil)

	write("bad")
	bump("1\n2\n")
	b.call("POST", b.processPath("kept", "/stop"), nil).is(200)
	b.start("later", "sleep 999", object{"restart": "always"})
	socket := b.connect("echo started; sleep 999")
	socket.next()
	if now := as[box](b.call("POST", b.path("/rollback"), object{"snapshot_id": good.ID}).is(200)); now.ID != b.ID || now.Token != b.Token || now.Status != "active" {
		t.Errorf("it is now %+v", now)
	}
	if r := socket.rest(); r.Code != "sandbox_interrupted" {
		t.Errorf("a command from after the snapshot gave %+v", r)
	}
	b.expect(read+"; hostname; pgrep -c sleep; true", "good\ngood\n"+name+"\n0")
	b.clockIsRight()
	// The process is back where it was, and its log has lost nothing.
	bump("1\n2\n2\n")
	if p := b.process("later", ""); p.Status != "lost" {
		t.Errorf("a process from after the snapshot is %+v", p)
	}

	write("bad")
	b.pause()
	b.call("POST", b.path("/rollback"), object{"snapshot_id": good.ID}).is(200)
	damaged := b.snapshot(nil)
	must(t, os.Truncate(b.server.storePath("images", "snapshot-"+damaged.ID, "disk"), 4096))
	b.call("POST", b.path("/rollback"), object{"snapshot_id": damaged.ID}).fails(409, "conflict", "damaged")
	b.call("DELETE", good.path(), nil).is(204)
	b.expect(read, "good\ngood")
	b.hasEvents("created/request", "rolled_back/request", "paused/request", "rolled_back/request", "snapshot_deleted/request")
}
