//go:build slow && !firecracker

package e2e

import "testing"

func TestSlowE2BOnNodeNeedsTwoVariables(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.prints(u.domain, u.program(e2bNode, "connect.ts"))
}
