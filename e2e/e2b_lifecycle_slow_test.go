//go:build slow && !firecracker

package e2e

import "testing"

func TestSlowE2BLifecycleWithAnOlderSDK(t *testing.T) {
	checkE2BLifecycle(t, e2bOlderPython, "--reboot")
}
