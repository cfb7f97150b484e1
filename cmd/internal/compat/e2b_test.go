package compat

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"emberbox/e2b/ident"
	"emberbox/server/api"
)

func newE2BRelay() *e2bRelay {
	return &e2bRelay{standIns: new(standIns), serverDomain: "server.test:7443", givenDomain: e2bHost + ":1"}
}

func TestE2BAnswersAreTranslatedAndMetadataIsNot(t *testing.T) {
	const sandbox = `{"domain":"server.test:7443","envdAccessToken":"REAL","metadata":{"domain":"kept"},` +
		`"trafficAccessToken":"REAL2"}`
	for _, answer := range []string{
		sandbox, "[" + sandbox + "]", `[{"error":{"code":429}},{"sandbox":` + sandbox + `}]`,
		`{"present":false,"url":"https://api.server.test:7443/upload?at=1"}`,
		`{"domain":null,"size":12345678901234567890}`, "[]", "null", `"text"`, "{broken",
	} {
		e := newE2BRelay()
		got := string(e.translate([]byte(answer), false))
		want := strings.ReplaceAll(answer, e.serverDomain, e.givenDomain)
		if strings.Contains(got, "REAL") || e.standIns.redeem(got) != want {
			t.Errorf("%s became %s", answer, got)
		}
	}
}

func TestOnlyAWholeStandInIsRedeemedForE2B(t *testing.T) {
	e := newE2BRelay()
	standIn := e.standIns.issue("REAL")
	for given, want := range map[string]string{
		standIn: "REAL", ident.Key(standIn): "REAL", standIn + " more": standIn + " more", "e2b_00": "e2b_00",
	} {
		header := http.Header{}
		header.Set(api.KeyHeader, given)
		e.redeem(header)
		if got := header.Get(api.KeyHeader); got != want {
			t.Errorf("%q became %q", given, got)
		}
	}
}

func TestOnlyAGoodSignatureIsSignedAgain(t *testing.T) {
	e := newE2BRelay()
	given := ident.Signature("/a b", "read", "root", e.standIns.issue("REAL"), "99")
	for _, c := range []struct{ method, path, expires, want string }{
		{"GET", "/a b", "99", ident.Signature("/a b", "read", "root", "REAL", "99")},
		{"POST", "/a b", "99", given},
		{"GET", "/other", "99", given},
		{"GET", "/a b", "100", given},
	} {
		query := url.Values{"path": {c.path}, "username": {"root"}, "signature": {given}, "signature_expiration": {c.expires}}
		request := httptest.NewRequestWithContext(t.Context(), c.method, "/files?"+query.Encode(), nil)
		e.signAgain(request)
		if got := request.URL.Query().Get("signature"); got != c.want {
			t.Errorf("%+v got the signature %s", c, got)
		}
	}
}

func TestTheRelayRefusesInE2BsShape(t *testing.T) {
	e := newE2BRelay()
	e.serverDomain = ""
	for host, want := range map[string]string{
		"e2b.dev": "nothing is sent to e2b.dev", "www.e2b.app": "neither the API nor a sandbox", "api.e2b.app": "upgrade it",
	} {
		answer := httptest.NewRecorder()
		e.serve(answer, httptest.NewRequestWithContext(t.Context(), "GET", "https://"+host, nil), true)
		if got := answer.Body.String(); !strings.HasPrefix(got, `{"code":404,"message":`) || !strings.Contains(got, want) {
			t.Errorf("%s answered %s", host, got)
		}
	}
}
