package compat

import (
	"cmp"
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"emberbox/testenv"
)

func TestWhatAProgramMakesHasTheVendorsLayout(t *testing.T) {
	for _, row := range []struct{ call, body, want string }{
		{"POST /sandboxes", ``, `{"layout":"superserve"}`},
		{"POST /sandboxes/", `{"from_snapshot": null}`, `{"from_snapshot":null,"layout":"superserve"}`},
		{"POST /templates", `{"build_spec": {"from": "a&b"}}`, `{"build_spec":{"from":"a&b","layout":"superserve"}}`},
		{"POST /templates/a/builds", `{"build_spec": {}}`, `{"build_spec":{"layout":"superserve"}}`},
		// These stay as they are.
		{call: "POST /sandboxes", body: `{"from_snapshot": "a"}`},
		{call: "POST /sandboxes", body: `{"layout": "standard"}`},
		{call: "POST /sandboxes", body: `{"name": `},
		{call: "POST /sandboxes", body: `null`},
		{call: "POST /templates/a/builds"},
		{call: "PATCH /sandboxes/a", body: `{"name": "b"}`},
		{call: "POST /sandboxes/a/fork", body: `{}`},
	} {
		method, path, _ := strings.Cut(row.call, " ")
		out := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(row.body))
		testenv.Must(t, askForVendorsLayout(out))
		got, err := io.ReadAll(out.Body)
		testenv.Must(t, err)
		if want := cmp.Or(row.want, row.body); string(got) != want || out.ContentLength != int64(len(want)) {
			t.Errorf("%s %s: got %s in %d bytes, want %s", row.call, row.body, got, out.ContentLength, want)
		}
	}
}
