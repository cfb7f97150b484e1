package e2b

import (
	"net/http"

	"emberbox/e2b/rest"
	"emberbox/preview"
	"emberbox/sandbox/tokens"
	"emberbox/server/api"
)

const (
	// trafficTokenHeader carries the token of an address that takes no public traffic.
	trafficTokenHeader = "E2B-Traffic-Access-Token"
	// interpreterPort is where E2B's code interpreter runs whatever it is sent.
	interpreterPort = 49999
)

// addressGuard stands before the previews of a sandbox's secret address.
type addressGuard struct {
	tokens   *tokens.Signer
	previews http.Handler
}

// serve passes a visit on, with its token where previews look for one. Whoever was shown an app has its address,
// so the interpreter always needs the sandbox's access token too.
func (g addressGuard) serve(w http.ResponseWriter, r *http.Request, target preview.Target) {
	ctx := r.Context()
	if target.Port == interpreterPort {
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
