package e2b

import (
	"net/http"
	"slices"

	"emberbox/e2b/rest"
	"emberbox/preview"
	"emberbox/sandbox/tokens"
	"emberbox/server/api"
)

// trafficTokenHeader carries the token of an address that takes no public traffic.
const trafficTokenHeader = "E2B-Traffic-Access-Token"

// interpreterPorts are where E2B's code interpreter, and the Jupyter server behind it, run whatever they are sent.
var interpreterPorts = []int{49999, 8888}

// addressGuard stands before the previews of a sandbox's secret address.
type addressGuard struct {
	tokens   *tokens.Signer
	previews http.Handler
}

// serve passes a visit on, with its token where previews look for one. Whoever was shown an app has its address,
// so the interpreter always needs the sandbox's access token too.
func (g addressGuard) serve(w http.ResponseWriter, r *http.Request, target preview.Target) {
	ctx := r.Context()
	if slices.Contains(interpreterPorts, target.Port) {
		pass, _, err := g.tokens.AdmitToken(ctx, r.Header.Get(api.TokenHeader), target.SandboxID)
		if err != nil {
			rest.WriteError(w, r, err)
			return
		}
		defer pass.Close()
		ctx = pass.Context
	}
	r = r.Clone(ctx)
	if token := r.Header.Get(trafficTokenHeader); token != "" {
		r.Header.Del(trafficTokenHeader)
		r.Header.Set(preview.TokenHeader, token)
	}
	g.previews.ServeHTTP(w, r)
}
