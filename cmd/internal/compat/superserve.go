package compat

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/internal/forward"
	"emberbox/server/api"
)

var (
	// grantingPath finds the routes whose answers may hold tokens.
	grantingPath = regexp.MustCompile(`(?i)^/(sandboxes|snapshots)(/|$)`)
	// cannotPublish finds the clients that have no call to publish a port, and expect every port to be open.
	cannotPublish = regexp.MustCompile(`^@superserve/sdk/0\.([0-7]\.\d+|8\.[01]) `)
)

// serveSuperserve answers for Superserve's names, and for controlHost.
func (rl *relay) serveSuperserve(w http.ResponseWriter, r *http.Request) {
	host := hostOf(r)
	label, _, _ := strings.Cut(host, ".")
	digits, sandboxID, _ := strings.Cut(label, "-")
	err := forward.Serve(w, r, func(out *http.Request) (*http.Response, error) {
		if port, err := strconv.Atoi(digits); err == nil {
			return rl.visit(out, "https://"+host, portOf{core.CleanID(sandboxID), port}, rl.isProgram(r))
		}
		return rl.call(out)
	})
	if err != nil {
		refuse(w, err)
	}
}

// call sends on a request for the control plane or the data plane. The server needs no host name to tell them apart,
// since a token names its sandbox.
func (rl *relay) call(out *http.Request) (*http.Response, error) {
	if err := checkBadge(out); err != nil {
		return nil, err
	}
	out.Host = ""
	rl.standIns.redeemHeaders(out.Header, api.KeyHeader, api.TokenHeader, "Sec-WebSocket-Protocol")
	if err := askForVendorsLayout(out); err != nil {
		return nil, err
	}
	if !grantingPath.MatchString(out.URL.Path) {
		return rl.server.Relay(out)
	}
	out.Header.Del("Accept-Encoding")
	if mayWish(out) {
		return rl.callNotingWishes(out)
	}
	response, _, err := rl.callHidingTokens(out)
	return response, err
}

// callNotingWishes is callHidingTokens for a request that may ask for private ports.
func (rl *relay) callNotingWishes(out *http.Request) (*http.Response, error) {
	request, err := takeBody(out)
	if err != nil {
		return nil, err
	}
	setBody(out, request)
	path := out.URL.Path
	response, answer, err := rl.callHidingTokens(out)
	if err == nil && response.StatusCode < http.StatusMultipleChoices {
		rl.wishes.note(path, request, answer)
	}
	return response, err
}

// callHidingTokens also returns the answer's body, if that is JSON.
func (rl *relay) callHidingTokens(out *http.Request) (*http.Response, []byte, error) {
	response, err := rl.server.Relay(out)
	if err != nil {
		return nil, nil, err
	}
	body, err := editJSON(response, func(body []byte) []byte {
		return rl.hideTokens(body, cannotPublish.MatchString(out.UserAgent()))
	})
	return response, body, err
}

// hideTokens puts stand-ins in a sandbox, a list of them or a preview token.
func (rl *relay) hideTokens(body []byte, openPorts bool) []byte {
	grants := make([]struct {
		ID           string `json:"id"`
		AccessToken  string `json:"access_token"`
		PreviewToken string `json:"token"`
	}, 1)
	if err := json.Unmarshal(body, &grants[0]); err != nil {
		_ = json.Unmarshal(body, &grants) // An answer of neither shape has no token.
	}
	for _, grant := range grants {
		for _, token := range []string{grant.AccessToken, grant.PreviewToken} {
			if token != "" {
				body = bytes.ReplaceAll(body, []byte(token), []byte(rl.standIns.issue(token)))
			}
		}
		if openPorts && grant.AccessToken != "" {
			rl.openSandboxes.Store(grant.ID, grant.AccessToken)
		}
	}
	return body
}

// refuse answers for the relay itself, in the API's shape, so that clients show the message.
func refuse(w http.ResponseWriter, err error) {
	status, code := http.StatusBadGateway, core.CodeOf(err)
	switch code {
	case core.Forbidden:
		status = http.StatusForbidden
	case core.NotFound:
		status = http.StatusNotFound
	case core.Unavailable:
		status = http.StatusServiceUnavailable
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(api.Failure{Error: &core.Error{Code: code, Message: "emberbox compat: " + err.Error()}})
}
