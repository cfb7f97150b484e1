package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"emberbox/egress/rules"
	"emberbox/secrets"
)

func TestAnEndpointsKeyGoesOnlyToItsOwnPortAndPaths(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "key: ", r.Header.Get("Authorization") == "Bearer "+realKey, ", ", r.Header["X-Original-Url"])
	})
	const keyed, refused = "key: true, []", "credential_host_mismatch"
	ours := r.url + "/ours"
	for _, row := range []struct{ endpoint, path, want string }{
		{ours, "/ours/v1/messages?beta=true", keyed},
		{ours, "/theirs/v1/messages", refused},
		{ours, "/ours/v1/../../theirs/v1/messages", refused},
		{ours, "/ours/v1/%2e%2e/%2e%2e/theirs/v1/messages", refused},
		{ours, "/ours/v1/..%2f..%2ftheirs/v1/messages", refused},
		{ours, "/theirs/../ours/v1/messages", refused},
		{r.url, "/v1/messages", keyed},
		{r.url, "/key/generate", refused},
		{"https://good.test", "/v1/messages", refused},
		{strings.Replace(r.url, "https:", "http:", 1), "/v1/messages", refused},
	} {
		r.Set(rules.Open, []secrets.Key{endpointKey(t, row.endpoint)})
		for _, h2 := range []bool{false, true} {
			request := r.request(http.MethodGet, row.path, nil)
			request.Header.Set("X-Original-Url", "/key/generate")
			if _, body := r.do(r.guest(h2), request); !strings.Contains(body, row.want) {
				t.Errorf("%+v: got %s", row, body)
			}
		}
	}
}
