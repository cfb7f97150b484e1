package compat

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"emberbox/core"
)

// wishes remember which ports the program asked to be private. Superserve's are public unless asked,
// and the server's are private, so the relay supplies a token for all the others.
type wishes struct {
	mu sync.Mutex
	// defaults has the preview_access that the program gave a sandbox.
	defaults map[string]core.Access
	ports    map[portOf]core.Access
}

type portOf struct {
	sandboxID string
	number    int
}

// wishingPath finds the routes that create or change a sandbox, or publish a port.
var wishingPath = regexp.MustCompile(`(?i)^/sandboxes(?:/([^/]+)(/preview-ports)?)?/?$`)

func mayWish(r *http.Request) bool {
	return (r.Method == http.MethodPost || r.Method == http.MethodPatch) && wishingPath.MatchString(r.URL.Path)
}

// note takes what a call to a wishingPath asked for, once the server has granted it.
func (w *wishes) note(path string, request, answer []byte) {
	var asked struct {
		Port          int
		Access        string
		PreviewAccess string `json:"preview_access"`
	}
	var made struct{ ID string }
	// An empty body asks for nothing, and only a create's answer has an id.
	_ = json.Unmarshal(request, &asked)
	_ = json.Unmarshal(answer, &made)
	parts := wishingPath.FindStringSubmatch(path)
	sandboxID := cmp.Or(core.CleanID(parts[1]), made.ID)
	access := core.Access(strings.ToLower(strings.TrimSpace(cmp.Or(asked.Access, asked.PreviewAccess))))

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ports == nil {
		w.defaults, w.ports = map[string]core.Access{}, map[portOf]core.Access{}
	}
	if parts[2] == "" {
		w.defaults[sandboxID] = cmp.Or(access, w.defaults[sandboxID])
		return
	}
	port := portOf{sandboxID, asked.Port}
	w.ports[port] = cmp.Or(access, w.ports[port], w.defaults[sandboxID], core.PublicAccess)
}

func (w *wishes) isPrivate(sandboxID string, number int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.ports[portOf{sandboxID, number}], w.defaults[sandboxID]) == core.PrivateAccess
}
