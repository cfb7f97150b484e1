//go:build slow && !firecracker

package e2e

import "testing"

func TestSlowE2BBuildsAndTags(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.prints("done", u.program(e2bPython, "builds.py"))
}

func TestSlowE2BBuildsFromAnImageWithAnOlderSDK(t *testing.T) {
	offerUbuntu(t)
	u := newE2BUser(t, alongside(t))
	u.prints("done", u.program(e2bOlderPython, "builds.py", "ubuntu:22.04"))
}
