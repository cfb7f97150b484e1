//go:build !firecracker

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"emberbox/e2b/ident"
	"emberbox/testenv/internet"
)

const (
	// e2bVendorAddr is where E2B's names lead in the mock world.
	e2bVendorAddr = "203.0.113.71"
	// wildcardDNSAddr has a resolver that also knows every name under the servers' domain.
	wildcardDNSAddr = "203.0.113.54"
)

var e2bVendorDomains = []string{"e2b.app", "e2b.dev"}

// e2bSDK is an interpreter that has one of E2B's SDKs, by its path in .tools/e2b.
type e2bSDK string

const (
	e2bPython      e2bSDK = "current/bin/python"
	e2bOlderPython e2bSDK = "older/bin/python"
	// e2bNode is installed for the slow tests alone.
	e2bNode e2bSDK = "node/bin/node"
)

func e2bTool(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../.tools/e2b", name))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run: make -C e2e/testdata/e2b slow-deps", err)
	}
	return path
}

var wildcardDNS = sync.OnceValues(func() (resolver *internet.Resolver, err error) {
	w, err := theWorld()
	if err != nil {
		return nil, err
	}
	w.Point(e2bVendorAddr, e2bVendorDomains...)
	err = w.Do(func() error {
		socket, err := net.ListenPacket("udp4", wildcardDNSAddr+":53")
		if err != nil {
			return err
		}
		resolver = internet.NewResolver(socket)
		resolver.Point("127.0.0.1", "sandbox.localhost")
		resolver.Point(e2bVendorAddr, e2bVendorDomains...)
		resolver.Point(goodAddr, "good.test", "api.openai.com")
		return nil
	})
	return resolver, err
})

// e2bUser runs the programs in testdata/e2b as on a server with a real domain: its names resolve, its certificate is
// trusted, and E2B_DOMAIN and E2B_API_KEY are all that is set. The vendor can be reached, and is trusted too.
type e2bUser struct {
	porter
	// domain is the value of E2B_DOMAIN, which has a port.
	domain string
}

var previewsAt = regexp.MustCompile(`Previews are at https://<port>-<id>\.([a-z.]+:\d+)`)

// newE2BUser returns a user with the server's first key. The test fails if the vendor is called.
func newE2BUser(t testing.TB, s *server) e2bUser {
	t.Helper()
	_, err := wildcardDNS()
	must(t, err)
	u := e2bUser{porter: porter{client: s.client(t), world: sharedWorld(t), etc: resolvingAt(t, wildcardDNSAddr)}}
	starts := previewsAt.FindAllStringSubmatch(s.log.String(), -1)
	u.domain = starts[len(starts)-1][1]

	// Node looks for packages beside the program.
	u.dir = t.TempDir()
	packages := filepath.Join(e2bTool(t, "."), "npm/node_modules")
	must(t, os.CopyFS(u.dir, os.DirFS("testdata/e2b")), os.Symlink(packages, u.dir+"/node_modules"))

	trusted := filepath.Join(t.TempDir(), "trusted.pem")
	worldsCA, err := os.ReadFile(s.caFile)
	must(t, err, os.WriteFile(trusted, slices.Concat(worldsCA, u.Call("GET", "/ca.crt", nil).Is(200).Body), 0o644))
	u.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "SSL_CERT_FILE=" + trusted, "NODE_EXTRA_CA_CERTS=" + trusted,
		"E2B_DOMAIN=" + u.domain, "E2B_API_KEY=" + ident.Key(bootstrapKey),
	}
	t.Cleanup(func() {
		if u.world.wasConnected(e2bVendorAddr) {
			t.Error("E2B was called")
		}
	})
	u.warm("base")
	return u
}

// having adds variables, or replaces them.
func (u e2bUser) having(variables ...string) e2bUser {
	u.porter = u.porter.having(variables...)
	return u
}

// rest calls E2B's REST API with no SDK, and with the server's first key.
func (u e2bUser) rest(method, path, body string) answer {
	u.T.Helper()
	return u.Visitor(true).Send(method, "https://api."+u.domain+path, strings.NewReader(body),
		"X-API-Key", ident.Key(bootstrapKey), "Content-Type", "application/json")
}

// warmed has each server's templates that have been booted.
var warmed sync.Map

// warm has a template built and booted, which on an emulated CPU may take longer than the SDKs wait.
func (u e2bUser) warm(template string) {
	u.T.Helper()
	key := [2]string{u.server.Data, template}
	if _, done := warmed.Load(key); done {
		return
	}
	made := as[struct{ SandboxID string }](u.rest("POST", "/v2/sandboxes", `{"templateID": "`+template+`"}`).Is(201))
	u.rest("DELETE", "/sandboxes/"+made.SandboxID, "").Is(204)
	warmed.Store(key, true)
}

// program is the command line for a program in testdata/e2b.
func (u e2bUser) program(sdk e2bSDK, name string, args ...string) []string {
	u.T.Helper()
	return append([]string{e2bTool(u.T, string(sdk)), name}, args...)
}

// runs fails the test unless a program in testdata/e2b succeeds.
func (u e2bUser) runs(sdk e2bSDK, name string, args ...string) {
	u.T.Helper()
	u.run(u.program(sdk, name, args...))
}
