//go:build !firecracker

package e2e

import "testing"

func TestE2BsSDKsRunCommands(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.warm("e2b-base")
	for _, sdk := range []e2bSDK{e2bPython, e2bOlderPython} {
		u.runs(sdk, "commands.py", "e2b-base")
	}
}
