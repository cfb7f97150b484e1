//go:build slow && !firecracker

package e2e

import "testing"

func TestSlowE2BFilesWithTheOlderSDK(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.runs(e2bOlderPython, "files.py")
}
