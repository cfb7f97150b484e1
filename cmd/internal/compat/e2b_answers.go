package compat

import (
	"encoding/json"
	"net/http"
	"strings"

	"emberbox/e2b/ident"
)

// call sends on a request for E2B's REST API, and translates the answer.
func (e *e2bRelay) call(out *http.Request) (*http.Response, error) {
	asksPrivate, err := asksForPrivateTraffic(out)
	if err != nil {
		return nil, err
	}
	out.Header.Del("Accept-Encoding")
	response, err := e.server.Relay(out)
	if err != nil {
		return nil, err
	}
	_, err = editJSON(response, func(body []byte) []byte { return e.translate(body, asksPrivate) })
	return response, err
}

func asksForPrivateTraffic(out *http.Request) (bool, error) {
	if out.Method != http.MethodPost || !creatingPath.MatchString(strings.TrimPrefix(out.URL.Path, "/v2")) {
		return false, nil
	}
	body, err := takeBody(out)
	if err != nil {
		return false, err
	}
	setBody(out, body)
	var spec struct {
		Network struct{ AllowPublicTraffic *bool }
	}
	_ = json.Unmarshal(body, &spec) // A malformed request is the server's to refuse.
	return spec.Network.AllowPublicTraffic != nil && !*spec.Network.AllowPublicTraffic, nil
}

// translate puts stand-ins for an answer's tokens, and the relay's domain for the server's. It looks into an object, a
// list of them and the list that a fork gives, and no deeper, since metadata may use the same names.
func (e *e2bRelay) translate(answer []byte, askedPrivate bool) []byte {
	var list []json.RawMessage
	if json.Unmarshal(answer, &list) == nil {
		for i := range list {
			list[i] = e.translate(list[i], askedPrivate)
		}
		translated, _ := json.Marshal(list) // the values were read as JSON
		return translated
	}
	var object fields
	if json.Unmarshal(answer, &object) != nil {
		return answer
	}
	if fork, ok := object["sandbox"]; ok {
		object["sandbox"] = e.translate(fork, askedPrivate)
	}
	if token := object.text("trafficAccessToken"); token != "" {
		id, _ := ident.ParseSandboxID(object.text("sandboxID"))
		e.trafficTokens.Store(id, token)
		if askedPrivate {
			e.askedPrivate.Store(id, true)
		}
	}
	object.editText("envdAccessToken", e.standIns.issue)
	object.editText("trafficAccessToken", e.standIns.issue)
	object.editText("domain", func(string) string { return e.givenDomain })
	// A template's files are uploaded there.
	object.editText("url", func(url string) string { return strings.Replace(url, e.serverDomain, e.givenDomain, 1) })
	return object.encode()
}

// text is "" for a field that is absent, or is no string.
func (f fields) text(name string) (value string) {
	_ = json.Unmarshal(f[name], &value)
	return value
}

func (f fields) editText(name string, edit func(string) string) {
	if value := f.text(name); value != "" {
		f[name], _ = json.Marshal(edit(value)) // a string cannot fail
	}
}
