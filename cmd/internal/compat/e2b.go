package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/internal/forward"
	"emberbox/server/api"
)

const (
	// e2bHost is the domain that E2B's clients are given, both in E2B_DOMAIN and in every answer.
	e2bHost            = "e2b." + controlHost
	trafficTokenHeader = "E2B-Traffic-Access-Token"
)

// e2bDomains also has the vendor's, for a program that names one itself.
var e2bDomains = []string{e2bHost, "e2b.app", "e2b.dev", "e2b.pro"}

// e2bRelay answers for E2B's host names, each by the server's host of the same first label.
type e2bRelay struct {
	server   client.Client
	standIns *standIns
	// serverDomain is the server's own, and givenDomain is what the program sees in its place. Each may have a port.
	serverDomain, givenDomain string
	// trafficTokens has, by sandbox id, what opens each address that the server keeps private.
	trafficTokens sync.Map
	// askedPrivate has the id of each sandbox that the program itself closed to public traffic.
	askedPrivate sync.Map
}

// addVariables leads E2B's clients to the relay.
func (e *e2bRelay) addVariables(env variables) {
	env["E2B_DOMAIN"] = e.givenDomain
	env["E2B_API_KEY"] = ident.Key(e.standIns.issue(e.server.APIKey))
	delete(env, "E2B_ACCESS_TOKEN")
	// Each of these would lead elsewhere. An empty one counts as unset, and is not filled from a .env file.
	for _, name := range []string{"E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "E2B_DEBUG"} {
		env[name] = ""
	}
}

func (e *e2bRelay) serve(w http.ResponseWriter, r *http.Request, fromProgram bool) {
	label, domain, _ := strings.Cut(hostOf(r), ".")
	digits, address, _ := strings.Cut(label, "-")
	port, _ := strconv.Atoi(digits)
	err := forward.Serve(w, r, func(out *http.Request) (*http.Response, error) {
		send := e.server.Relay
		switch {
		case !slices.Contains(e2bDomains, domain) || (label != "api" && port == 0):
			return nil, core.Errorf(core.NotFound, "nothing is sent to %s, and it is neither the API nor a sandbox", hostOf(r))
		case e.serverDomain == "":
			return nil, core.Errorf(core.NotFound, "the server at %s does not speak E2B's protocol; upgrade it", e.server.URL)
		case label == "api":
			send = e.call
		case port == core.AgentPort:
			e.signAgain(out)
		case fromProgram:
			e.supplyTrafficToken(out, address)
		}
		e.redeem(out.Header)
		out.Header.Set("X-Forwarded-Proto", "https")
		return sendAs(out, "https://"+r.Host, fmt.Sprintf("https://%s.%s", label, e.serverDomain), send)
	})
	if err != nil {
		refuseAsE2B(w, err)
	}
}

// redeem replaces only a stand-in that is a header's whole value, which the server keeps from a sandbox's apps.
func (e *e2bRelay) redeem(header http.Header) {
	for _, name := range []string{api.KeyHeader, api.TokenHeader, trafficTokenHeader} {
		if credential, ok := e.standIns.credentials.Load(ident.ParseKey(header.Get(name))); ok {
			header.Set(name, credential.(string))
		}
	}
}

// signAgain gives a file's URL that was signed with a stand-in the signature of the real token. The server judges the rest.
func (e *e2bRelay) signAgain(out *http.Request) {
	query := out.URL.Query()
	if !query.Has("signature") {
		return
	}
	operation := "read"
	if out.Method == http.MethodPost {
		operation = "write"
	}
	sign := func(token string) string {
		return ident.Signature(query.Get("path"), operation, query.Get("username"), token, query.Get("signature_expiration"))
	}
	// An unescaped plus arrives as a space.
	given := strings.ReplaceAll(query.Get("signature"), " ", "+")
	for standIn, token := range e.standIns.credentials.Range {
		if sign(standIn.(string)) == given {
			query.Set("signature", sign(token.(string)))
			out.URL.RawQuery = query.Encode()
			return
		}
	}
}

// supplyTrafficToken opens to the program an address that it expects to be public. A restricted key's never are.
func (e *e2bRelay) supplyTrafficToken(out *http.Request, address string) {
	id, _ := ident.ParseSandboxID(address)
	token, isPrivate := e.trafficTokens.Load(id)
	_, asked := e.askedPrivate.Load(id)
	if isPrivate && !asked && out.Header.Get(trafficTokenHeader) == "" {
		out.Header.Set(trafficTokenHeader, token.(string))
	}
}

// refuseAsE2B answers for the relay itself. It never says 502, which E2B's clients take for a sandbox that has ended.
func refuseAsE2B(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if core.IsNotFound(err) {
		status = http.StatusNotFound
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"code": status, "message": "emberbox compat: " + err.Error()})
}
