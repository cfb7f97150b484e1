//go:build slow && !firecracker

package e2e

import (
	"strings"
	"testing"
	"time"

	"emberbox/e2b/ident"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
	"emberbox/testenv/internet"
	"emberbox/testenv/services"
)

// e2bHost is the address of one of the host names under a server's domain.
func (c client) e2bHost(label string) string {
	return "https://" + label + "." + apitest.Get[struct{ Domain string }](c.Client, "/health").Domain
}

func (c client) callE2B(method, path, body string) answer {
	c.T.Helper()
	return c.Visitor(true).Send(method, c.e2bHost("api")+path, strings.NewReader(body), "X-API-Key", bootstrapKey)
}

// createByE2B returns a sandbox of the base template, and the id that E2B's clients know it by.
func (c client) createByE2B() (b box, address string) {
	c.T.Helper()
	made := c.callE2B("POST", "/v2/sandboxes", `{"templateID": "emberbox/base", "timeout": 3600}`).Is(201)
	address = as[struct{ SandboxID string }](made).SandboxID
	id, _ := ident.ParseSandboxID(address)
	return c.own(as[box](c.Call("GET", "/sandboxes/"+id, nil).Is(200))), address
}

func TestSlowE2BReachesASandboxThroughAnyNode(t *testing.T) {
	testenv.NeedVMs(t)
	t.Parallel()
	f := newFleetWithoutBucket(t)
	f.bucket = services.StartMemoryS3(t, internet.OnLAN)
	f.start(t, 2)
	f.run(t, "journey", func(t *testing.T, f *fleet) {
		home, gate := f.nodes[0], f.nodes[1]
		c := gate.client(t)
		var b box
		var address string
		f.onlyOn(t, home, func() { b, address = c.createByE2B() })
		path := "/sandboxes/" + address
		visit := func(c client) answer { return c.Visitor(true).Get(c.e2bHost("3000-" + address)) }
		b.start("web", "exec python3 -m http.server 3000", object{"ready": object{"port": 3000}})
		visit(c).Says(200, "Directory listing")
		c.callE2B("POST", path+"/pause", "").Is(204)
		c.callE2B("POST", "/v2"+path+"/connect", `{"timeout": 3600}`).Is(201)

		gate.operator(t).Prints("Sandboxes moved: 1", "node", "drain", home.name)
		drained := home.client(t)
		visit(drained).Says(200, "Directory listing")
		drained.Call("POST", b.Path("/address/rotate"), nil).Is(204)
		visit(drained).Is(404)
		drained.callE2B("POST", path+"/timeout", `{"timeout": 0}`).Is(204)
		eventually(t, "the timeout has deleted it", func() bool { return c.callE2B("GET", path, "").Status == 404 })
	})
}

func TestSlowATimeoutThatRunsOutWhileTheServerIsDownOnlyPauses(t *testing.T) {
	s := shared(t)
	b, address := s.client(t).createByE2B()
	b.callE2B("POST", "/sandboxes/"+address+"/timeout", `{"timeout": 8}`).Is(204)
	s.kill()
	end := time.Now().Add(8 * time.Second)
	eventually(t, "the timeout has run out", func() bool { return time.Now().After(end) })
	s.start(t)
	b.awaitStatus("paused")
}
