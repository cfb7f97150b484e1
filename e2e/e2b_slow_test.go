//go:build slow && !firecracker

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestSlowE2BGetsNothingFromOlderPython(t *testing.T) { tourEveryWay(t, e2bOlderPython, "tour.py") }

func TestSlowE2BGetsNothingFromNode(t *testing.T) { tourEveryWay(t, e2bNode, "tour.ts") }

func TestSlowCompatFailsClosedForE2B(t *testing.T) {
	u := newE2BUser(t, alongside(t)).onLaptop()
	u.failsClosed(e2bPython, "connect.py")
	u.failsClosed(e2bOlderPython, "connect.py")
	u.failsClosed(e2bNode, "connect.ts")
}

// failsClosed has a program under compat change its variables. With a way left to the relay it works,
// and otherwise it sends nothing.
func (u e2bUser) failsClosed(sdk e2bSDK, name string) {
	const noProxy, noScript = "-u HTTPS_PROXY -u https_proxy ", "-u NODE_OPTIONS -u PYTHONPATH "
	after := func(changes string) []string {
		return compat(slices.Concat([]string{"env"}, strings.Fields(changes), u.program(sdk, name)))
	}
	for _, changes := range []string{"-u E2B_DOMAIN", "E2B_DOMAIN=e2b.dev"} {
		if got := u.run(after(changes)); !strings.HasPrefix(got, "e2b.emberbox.invalid:") {
			u.T.Errorf("%s after env %s was given the domain %q", sdk, changes, got)
		}
	}
	// One of the two is enough for some SDKs.
	_ = u.command(after(noProxy)...).Run()
	_ = u.command(after(noScript)...).Run()
	if output, err := u.command(after(noProxy + noScript)...).CombinedOutput(); err == nil {
		u.T.Errorf("%s found a server without its relay: %s", sdk, output)
	}
}

func TestSlowCompatGivesE2BOnlyStandIns(t *testing.T) {
	u := newE2BUser(t, alongside(t)).onLaptop()
	cmd := u.command(compat(u.program(e2bPython, "holdings.py"))...)
	cmd.Stderr = os.Stderr
	stdin, stdinErr := cmd.StdinPipe()
	stdout, err := cmd.StdoutPipe()
	must(t, stdinErr, err, cmd.Start())
	var held struct{ ID, Key, Token, TrafficToken string }
	must(t, json.NewDecoder(stdout).Decode(&held))
	if held.Key == "" || held.Token == "" || held.TrafficToken == "" {
		t.Errorf("the program holds %+v", held)
	}
	v := u.Visitor(true)
	v.Get("https://api."+u.domain+"/v2/sandboxes", "X-API-Key", held.Key).Is(401)
	v.Get("https://49983-"+held.ID+"."+u.domain+"/files?path=/etc/passwd", "X-Access-Token", held.Token).Is(401)
	v.Get("https://8000-"+held.ID+"."+u.domain, "E2B-Traffic-Access-Token", held.TrafficToken).Is(403)
	must(t, stdin.Close(), cmd.Wait())

	withItsKey := shell(`curl -so /dev/null -w '%{http_code}' -H "X-API-Key: $0" "https://api.$E2B_DOMAIN/v2/sandboxes"`)
	u.prints("401", compat(withItsKey, held.Key))
}

// The server keeps a restricted key's sandboxes from the public, and the program does not know that it needs a token.
func TestSlowCompatOpensE2BPortsToARestrictedKey(t *testing.T) {
	u := newE2BUser(t, alongside(t)).onLaptop()
	_, key := u.newKey(object{"ceiling": object{"allow_out": []string{"all"}}})
	u.having("EMBERBOX_URL="+u.server.url, "EMBERBOX_API_KEY="+key.Key).prints("toured", compat(u.program(e2bPython, "tour.py")))
}
