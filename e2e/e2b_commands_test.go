//go:build !firecracker

package e2e

import (
	"testing"

	"connectrpc.com/connect"

	"emberbox/e2b/ident"
)

func TestE2BsSDKsRunCommands(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.warm("e2b-base")
	for _, sdk := range []e2bSDK{e2bPython, e2bOlderPython} {
		u.runs(sdk, "commands.py", "e2b-base")
	}
}

func TestAnE2BCommandResumesASandboxThatAsksForIt(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	made := u.rest("POST", "/v2/sandboxes", `{"templateID": "base", "autoPause": true, "autoResume": {"enabled": true}}`).Is(201)
	id, _ := ident.ParseSandboxID(as[struct{ SandboxID string }](made).SandboxID)
	e := u.find(id).envd()
	e.pause()
	e.fetch("/health").Says(502, "was not found")
	e.refused(e.sending("X-Access-Token", "").start(shellRequest("")).rest(), connect.CodeUnauthenticated, "access token")
	if status := e.get().Status; status != "paused" {
		t.Fatalf("before any command the sandbox is %s", status)
	}
	e.prints("awake", shellRequest("echo awake"))
	e.remove()
	e.refused(e.start(shellRequest("")).rest(), connect.CodeUnavailable, "was not found")
}
