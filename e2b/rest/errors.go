package rest

import (
	"fmt"
	"net/http"
	"slices"

	"emberbox/core"
	"emberbox/server/edge"
)

// Failure is an error in E2B's shape.
type Failure struct {
	// Status repeats the answer's HTTP status.
	Status  int       `json:"code"`
	Message string    `json:"message"`
	Code    core.Code `json:"error_code"`
}

// lasting has the refusals that E2B's clients would retry by their status, though a moment changes nothing.
var lasting = []core.Code{core.TooManySandboxes, core.TooManySnapshots, core.TooManyTemplates, core.OverDiskQuota}

// atCapacity has the refusals that end when other work does. Frameworks wait for room if they find capacityWords.
var atCapacity = []core.Code{core.TooManySandboxes, core.TooManyBuilds}

const capacityWords = "the team has its maximum number of concurrent sandboxes or builds: "

// WriteError answers with a failure.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	status, public := edge.Refusal(r, err)
	if slices.Contains(lasting, public.Code) {
		w.Header().Set("Should-Retry", "false")
	}
	failure := Failure{Status: status, Message: public.Message, Code: public.Code}
	if slices.Contains(atCapacity, public.Code) {
		failure.Message = capacityWords + failure.Message
	}
	edge.WriteJSON(w, status, failure)
}

// StatusOf returns the HTTP status that WriteError gives an error, or 0 for nil.
func StatusOf(err error) int { return edge.Status(core.CodeOf(err)) }

// Unsupported is the error for a part of E2B that Emberbox lacks. The cure says what to do instead.
func Unsupported(what, cure string) error {
	return core.Errorf(core.Unsupported, "Emberbox does not support E2B's %s; %s", what, cure)
}

// UnknownRoute is the error for a route that is not served.
func UnknownRoute(r *http.Request) error {
	route := fmt.Sprintf("route %.16s %.200s", r.Method, r.URL.Path)
	return Unsupported(route, "docs/guides/coming-from-e2b.md lists what differs")
}
