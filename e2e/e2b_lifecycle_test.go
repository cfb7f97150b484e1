//go:build !firecracker

package e2e

import (
	"testing"

	"emberbox/e2b/ident"
)

func checkE2BLifecycle(t *testing.T, sdk e2bSDK, args ...string) {
	u := newE2BUser(t, alongside(t))
	_, restricted := u.NewKey(object{"name": "e2b", "restricted": true})
	u = u.having("RESTRICTED_KEY=" + ident.Key(restricted.Key))
	u.prints("done", u.program(sdk, "lifecycle.py", args...))
}

func TestE2BLifecycle(t *testing.T) { checkE2BLifecycle(t, e2bPython) }
