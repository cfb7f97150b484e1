//go:build !firecracker

package e2e

import (
	"testing"

	"emberbox/e2b/ident"
)

// onLaptop returns the user at the default local server, with no wildcard DNS and no trust in its authority.
// They have the CLI, and their settings for the vendor.
func (u e2bUser) onLaptop() e2bUser {
	u.etc = resolvingAt(u.T, dnsAddr)
	u.env = u.server.command().Env
	return u.having("TMPDIR="+u.T.TempDir(), "SSL_CERT_FILE="+u.server.caFile, "NODE_EXTRA_CA_CERTS="+u.server.caFile,
		"E2B_API_KEY=e2b_0123", "E2B_SANDBOX_URL=https://sandbox.e2b.app", "NO_PROXY=localhost,.app,.invalid")
}

// tourEveryWay runs a tour in each way that an SDK can be led to the server. newE2BUser watches the vendor.
func tourEveryWay(t *testing.T, sdk e2bSDK, tour string) {
	s := alongside(t)
	t.Run("with two variables", func(t *testing.T) {
		u := newE2BUser(t, s)
		u.prints("toured", u.program(sdk, tour))
	})
	t.Run("with only the API's URL", func(t *testing.T) {
		u := newE2BUser(t, s)
		u.having("E2B_DOMAIN=", "E2B_API_URL=https://api."+u.domain).prints("toured", u.program(sdk, tour))
	})
	t.Run("under compat", func(t *testing.T) {
		u := newE2BUser(t, s).onLaptop()
		u.prints("toured", compat(u.program(sdk, tour)))
	})
}

func TestE2BGetsNothingFromPython(t *testing.T) { tourEveryWay(t, e2bPython, "tour.py") }

// The tests that find nothing at the vendor would find a leak.
func TestE2BIsCalledWithoutItsDomain(t *testing.T) {
	u := newE2BUser(t, shared(t))
	t.Cleanup(func() { freshWorld(t) })
	// It fails, on the vendor's answer.
	_ = u.having("E2B_DOMAIN=").command(u.program(e2bPython, "connect.py")...).Run()
	got := u.world.got(t, "/v2/sandboxes")
	hasKey := got.Header.Get("X-API-Key") == ident.Key(bootstrapKey)
	if !u.world.wasConnected(e2bVendorAddr) || got.Host != "api.e2b.app" || !hasKey {
		t.Errorf("the request went to %s at %s", got.Host, got.addr)
	}
}
