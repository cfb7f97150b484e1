package compat

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"

	"emberbox/core"
)

var (
	// creatingPath is the route that makes a sandbox, and buildingPath finds those that take a template's spec.
	creatingPath = regexp.MustCompile(`(?i)^/sandboxes/?$`)
	buildingPath = regexp.MustCompile(`(?i)^/templates(/.+/builds)?/?$`)
)

// fields is a JSON object whose values stay as they were written.
type fields map[string]json.RawMessage

// askForVendorsLayout makes a request for a sandbox or a template ask for the home and the directory that the vendor's have.
func askForVendorsLayout(out *http.Request) error {
	var edit func(body []byte) []byte
	switch {
	case out.Method == http.MethodPost && creatingPath.MatchString(out.URL.Path):
		edit = sandboxWithLayout
	case out.Method == http.MethodPost && buildingPath.MatchString(out.URL.Path):
		edit = templateWithLayout
	default:
		return nil
	}
	body, err := takeBody(out)
	if err != nil {
		return err
	}
	setBody(out, edit(body))
	return nil
}

// sandboxWithLayout leaves a fork alone, which has its snapshot's layout.
func sandboxWithLayout(body []byte) []byte {
	if len(body) == 0 {
		body = []byte("{}")
	}
	var spec struct {
		FromSnapshot string `json:"from_snapshot"`
	}
	if json.Unmarshal(body, &spec) != nil || spec.FromSnapshot != "" {
		return body
	}
	return withLayout(body)
}

func templateWithLayout(body []byte) []byte {
	var template fields
	if json.Unmarshal(body, &template) != nil || template["build_spec"] == nil {
		return body
	}
	template["build_spec"] = withLayout(template["build_spec"])
	return template.encode()
}

// withLayout adds the layout to an object that names none. Anything else is left for the server to judge.
func withLayout(object []byte) []byte {
	var spec fields
	if json.Unmarshal(object, &spec) != nil || spec == nil || spec["layout"] != nil {
		return object
	}
	spec["layout"] = json.RawMessage(`"` + core.SuperserveLayout + `"`)
	return spec.encode()
}

func (f fields) encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	// Escapes could take a long script past the server's limit.
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(f) // the values were read as JSON
	return bytes.TrimSpace(text.Bytes())
}
