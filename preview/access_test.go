package preview

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/internal/property"
)

func TestTokensAreCutAndAllElseIsKept(t *testing.T) {
	for _, c := range []struct {
		separator    string
		ours, theirs []string
		cut          func(string) (string, []string)
	}{
		{
			separator: "&",
			ours:      []string{TokenParameter + "=T", "%73" + TokenParameter[1:] + "=%54"},
			theirs:    []string{"a=1", "b", "c=%zz;d", "x" + TokenParameter + "=1", "q=" + TokenParameter},
			cut:       cutTokens,
		},
		{
			separator: "; ",
			ours:      []string{TokenCookie + "=T"},
			theirs:    []string{"a=1", `b={"x": 1}`, "nameless", "x" + TokenCookie + "=1"},
			cut:       func(text string) (string, []string) { return cutCookies([]string{text}) },
		},
	} {
		property.Check(t, func(t *rapid.T) {
			parts := rapid.SliceOf(rapid.SampledFrom(slices.Concat(c.ours, c.theirs))).Draw(t, "parts")
			rest, tokens := c.cut(strings.Join(parts, c.separator))
			kept := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return slices.Contains(c.ours, part) })
			if rest != strings.Join(kept, c.separator) || strings.Join(tokens, "") != strings.Repeat("T", len(parts)-len(kept)) {
				t.Fatalf("got %q and %q", rest, tokens)
			}
		})
	}
}

func TestHostNames(t *testing.T) {
	const id = "0b7f3c1e-5a52-4c1d-9d0e-2f6a8b9c0d1e"
	site := Site{Domain: "sandbox.test", Port: 443}
	property.Check(t, func(t *rapid.T) {
		port := core.Port{SandboxID: id, Number: rapid.IntRange(1024, 65535).Draw(t, "port")}
		end := rapid.SampledFrom([]string{"", ".", ":8443", ".:443"}).Draw(t, "end")
		host := strings.TrimPrefix(site.URL(port), "https://") + end
		for _, spelling := range []string{host, strings.ToUpper(host), strings.Replace(host, "-", "-sb-use-", 1)} {
			if got, ok := site.Find(spelling); !ok || got != (Target{SandboxID: id, Port: port.Number}) {
				t.Fatalf("%s is %+v, %v", spelling, got, ok)
			}
		}
		secret := rapid.StringMatching(`[a-z2-7]{25}`).Draw(t, "secret")
		address := strings.Replace(host, id, ident.SandboxID(id, secret), 1)
		if got, _ := site.Find(strings.ToUpper(address)); got != (Target{SandboxID: id, Port: port.Number, Secret: secret}) {
			t.Fatalf("%s is %+v", address, got)
		}
	})
	for host, isPreview := range map[string]bool{
		"sandbox.test":                    false,
		"boxd-" + id + ".sandbox.test":    false,
		"127.0.0.1:8080":                  false,
		"[::1]:8080":                      false,
		"3000-" + id + ".notsandbox.test": false,
		"3000-typo.sandbox.test":          true,
	} {
		if _, ok := site.Find(host); ok != isPreview {
			t.Errorf("%s is a preview's: %v", host, ok)
		}
	}
}
