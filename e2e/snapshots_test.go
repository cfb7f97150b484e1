package e2e

import "testing"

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
	c := shared(t).client(t)
	b, request := c.create(nil), object{"idempotency_key": "once"}
	first := b.snapshot(request)
	if again := as[snapshot](b.call("POST", b.path("/snapshot"), request).is(200)); again.ID != first.ID {
		t.Errorf("a replay took %s after %s", again.ID, first.ID)
	}
	c.create(nil).snapshot(request)
	b.call("DELETE", first.path(), nil).is(204)
	b.call("POST", b.path("/snapshot"), request).fails(410, "gone", "idempotency_key")
}
