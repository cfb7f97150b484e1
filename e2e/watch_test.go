package e2e

import (
	"testing"

	"emberbox/testenv/apitest"
)

type fileEvent struct {
	Type, Path string
	Error      struct{ Code string }
}

func TestAWatchOutlastsASnapshotAndEndsWithARollback(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	b.Call("POST", "/files/directory?path=/workspace/seen&owner=user", nil).Is(201)
	b.expect("stat -c %U /workspace/seen", "user")
	b.Call("POST", "/files/move?path=/workspace/seen&to=/run/seen", nil).Fails(400, "bad_request", "different file systems")
	b.Call("POST", "/files/move?path=/workspace/seen", nil).Fails(400, "bad_request", "to is required")
	b.Call("GET", "/files/watch?path=/etc/passwd", nil).Fails(400, "bad_request", "not a directory")

	next, _ := apitest.Follow[fileEvent](b.Client, "/files/watch?path=/workspace/seen")
	taken := b.snapshot(nil)
	b.sh("mkdir /workspace/seen/new")
	if event, _ := next(); event.Type != "create" || event.Path != "new" {
		t.Errorf("the first event is %+v", event)
	}
	b.Call("POST", b.Path("/rollback"), object{"snapshot_id": taken.ID}).Is(200)
	if event, _ := next(); event.Error.Code != "sandbox_interrupted" {
		t.Errorf("the last event is %+v", event)
	}
}
