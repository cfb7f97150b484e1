package envd

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/server/edge"
)

var connectCodes = map[core.Code]connect.Code{
	core.BadRequest:       connect.CodeInvalidArgument,
	core.Unsupported:      connect.CodeUnimplemented,
	core.Unauthorized:     connect.CodeUnauthenticated,
	core.Forbidden:        connect.CodePermissionDenied,
	core.NotFound:         connect.CodeNotFound,
	core.Conflict:         connect.CodeFailedPrecondition,
	core.TooLarge:         connect.CodeResourceExhausted,
	core.RateLimited:      connect.CodeResourceExhausted,
	core.StorageFull:      connect.CodeResourceExhausted,
	core.TooManySandboxes: connect.CodeResourceExhausted,
	core.NoCapacity:       connect.CodeResourceExhausted,
	core.Interrupted:      connect.CodeUnavailable,
	core.StillPausing:     connect.CodeUnavailable,
	core.Draining:         connect.CodeUnavailable,
	core.NodeUnavailable:  connect.CodeUnavailable,
	core.DatabaseDown:     connect.CodeUnavailable,
	core.StoreDown:        connect.CodeUnavailable,
}

// E2B's clients search a message for "was not found" and "port is not open", to tell why a sandbox is out of reach.
const (
	notRunning   = "the running sandbox was not found: "
	notAnswering = "the sandbox is running, but its port is not open: "
)

// outOfReach has the beginning of the message for each failure that E2B's proxy answers with a 502.
var outOfReach = map[core.Code]string{
	core.RouteStale:        notRunning,
	core.Unavailable:       notRunning,
	core.GuestUnresponsive: notAnswering,
	core.VMMStalled:        notAnswering,
}

// refusal returns what a Connect client may see of a service's error.
func refusal(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errDeadline()
	}
	return connectError(edge.Explain(ctx, "envd", err))
}

func errDeadline() error {
	return connect.NewError(connect.CodeDeadlineExceeded, errors.New("the call's timeout has passed"))
}

func connectError(public *core.Error) error {
	if prefix, found := outOfReach[public.Code]; found {
		return connect.NewError(connect.CodeUnavailable, errors.New(prefix+public.Message))
	}
	code, known := connectCodes[public.Code]
	if !known {
		code = connect.CodeInternal
	}
	return connect.NewError(code, public)
}

var procedureErrors = connect.NewErrorWriter()

// refuse answers with a failure, in Connect's shape for a procedure, and otherwise in that of the REST API.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	addCommonHeaders(w)
	status, public := edge.Refusal(r, err)
	if strings.HasPrefix(r.URL.Path, "/process.") || strings.HasPrefix(r.URL.Path, "/filesystem.") {
		_ = procedureErrors.Write(w, r, connectError(public)) // It fails only if the client has gone.
		return
	}
	edge.DrainBody(w, r)
	failure := rest.Failure{Status: status, Message: public.Message, Code: public.Code}
	if prefix, found := outOfReach[public.Code]; found {
		failure.Status = http.StatusBadGateway
		failure.Message = prefix + public.Message
	}
	edge.WriteJSON(w, failure.Status, failure)
}
