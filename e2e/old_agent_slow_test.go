//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/vm/tool"
)

func TestSlowCopyingWithAnOldAgent(t *testing.T) {
	testenv.NeedVMs(t)
	s := newServer(t, testenv.Volume(t, tool.MkfsXFS, 16*core.GiB))
	s.oldProgram = firstRelease.Program(t)
	s.logOnFailure(t)
	s.start(t)
	t.Cleanup(func() { must(t, s.stop(), s.leftovers()) })
	cli := s.operator(t)
	id := cli.create("old").ID
	must(t, s.stop())
	s.oldProgram = ""
	s.start(t)
	b := s.client(t).find(id)

	app := t.TempDir()
	must(t, os.WriteFile(filepath.Join(app, "file"), []byte("text"), 0o644), os.Symlink("file", filepath.Join(app, "link")))
	if _, said, code := cli.Try("cp", app, "old:/workspace/app"); code != 0 || !strings.Contains(said, "emberbox restart") {
		t.Errorf("the upload gave %d: %s", code, said)
	}
	back := filepath.Join(t.TempDir(), "back")
	cli.Run("cp", "old:/workspace/app", back)
	if text, err := os.ReadFile(filepath.Join(back, "link")); string(text) != "text" {
		t.Errorf("the link leads to %q, %v", text, err)
	}
	b.Call("POST", files("/workspace/plain/file"), "text").Is(200)
	b.Call("GET", files("/workspace/plain")+"&format=zip", nil).Is(200)
	b.Call("GET", files("/workspace/app")+"&format=zip", nil).Fails(400, "unsupported", "restart the sandbox")
	b.Call("POST", files("/workspace/named")+"&owner=user", "").Fails(400, "unsupported", "restart the sandbox")
	for _, call := range [][2]string{{"POST", "directory"}, {"POST", "move"}, {"GET", "watch"}} {
		path := "/files/" + call[1] + "?path=/workspace/app&to=/tmp/app"
		b.Call(call[0], path, nil).Fails(400, "unsupported", "restart the sandbox")
	}
	cli.Fails(1, "restart the sandbox", "cp", app, "old:/workspace/named", "--owner", "user")

	cli.Run("restart", "old")
	cli.Run("cp", app, "old:/workspace/named", "--owner", "7")
	b.expect("stat -c %u /workspace/named/link", "7")
	b.Call("GET", files("/workspace/app")+"&format=zip", nil).Is(200)
}
