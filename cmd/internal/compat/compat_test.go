package compat

import (
	"maps"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestOnlyTheVendorsNamesAreRelayed(t *testing.T) {
	for host, want := range map[string]bool{
		"superserve.ai": true, "3000-x.Sandbox.Superserve.AI.": true, controlHost: true, "api.e2b.app": true,
		"notsuperserve.ai": false, "superserve.ai.example.com": false, "ai": false, "note2b.dev": false, "": false,
	} {
		if isRelayed(host) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}

func TestNoExceptionLetsARelayedNamePast(t *testing.T) {
	names := []string{
		"*", "ai", "serve.ai", "SUPERSERVE.ai", "sandbox.superserve.ai", "invalid", "app", "e2b.app",
		"example.com", "localhost", "10.0.0.0/8", "::1",
	}
	entry := rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"", " ", ".", "*."}).Draw(t, "start")
		name := rapid.SampledFrom(names).Draw(t, "name")
		return start + name + rapid.SampledFrom([]string{"", ":443"}).Draw(t, "port")
	})
	property.Check(t, func(t *rapid.T) {
		env := variables{"NO_PROXY": strings.Join(append(rapid.SliceOf(entry).Draw(t, "entries"), "kept.test"), ",")}
		env.useProxy("http://127.0.0.1:1")
		proxyFor := (&httpproxy.Config{HTTPSProxy: env["HTTPS_PROXY"], NoProxy: env["NO_PROXY"]}).ProxyFunc()
		for host, want := range map[string]bool{
			"sandbox.superserve.ai": true, "boxd-x.sandbox.superserve.ai": true, controlHost: true, "kept.test": false,
			"api.e2b.app": true, "api." + e2bHost: true,
		} {
			if proxy, _ := proxyFor(&url.URL{Scheme: "https", Host: host}); (proxy != nil) != want {
				t.Fatalf("with %q, %s goes to %v", env["NO_PROXY"], host, proxy)
			}
		}
	})
}

func TestAnExceptionForEveryHostStillHoldsForPlainHTTP(t *testing.T) {
	env := variables{"no_proxy": "*", "http_proxy": "theirs", "ALL_PROXY": "theirs"}
	env.useProxy("ours")
	if !maps.Equal(env, variables{"no_proxy": "", "HTTPS_PROXY": "ours", "https_proxy": "ours", "wss_proxy": "ours"}) {
		t.Errorf("got %v", env)
	}
}

func TestTokensAreHiddenAndNothingElseIs(t *testing.T) {
	for _, body := range []string{
		`{"id":"a","access_token":"REAL","metadata":{"token":"kept"}}`,
		`[{"id":"a","name":"kept"},{"id":"b","access_token":"REAL"}]`,
		`{"token":"REAL","url":"https://kept/?token=REAL"}`,
	} {
		var rl relay
		hidden := string(rl.hideTokens([]byte(body), false))
		if strings.Contains(hidden, "REAL") || !strings.Contains(hidden, "kept") || rl.standIns.redeem(hidden) != body {
			t.Errorf("%s became %s", body, hidden)
		}
	}
}

func TestAnAppGetsNoRealKeyInItsOwnParameters(t *testing.T) {
	var s standIns
	standIn := s.issue("REAL")
	if got := s.redeemPairs("key="+standIn+"&token="+standIn, "&", "token"); got != "key="+standIn+"&token=REAL" {
		t.Errorf("got %s", got)
	}
}
