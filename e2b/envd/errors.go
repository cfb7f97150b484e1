package envd

import (
	"context"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/server/edge"
)

var connectCodes = map[core.Code]connect.Code{
	core.BadRequest:   connect.CodeInvalidArgument,
	core.Unsupported:  connect.CodeUnimplemented,
	core.Unauthorized: connect.CodeUnauthenticated,
	core.Forbidden:    connect.CodePermissionDenied,
	core.NotFound:     connect.CodeNotFound,
	core.Conflict:     connect.CodeFailedPrecondition,
	core.TooLarge:     connect.CodeResourceExhausted,
	core.RateLimited:  connect.CodeResourceExhausted,
	core.StorageFull:  connect.CodeResourceExhausted,
	core.Unavailable:  connect.CodeUnavailable,
	core.Interrupted:  connect.CodeUnavailable,
}

// refusal returns what a Connect client may see of a service's error.
func refusal(ctx context.Context, err error) error {
	public := edge.Explain(ctx, "envd", err)
	code, known := connectCodes[public.Code]
	if !known {
		code = connect.CodeInternal
	}
	return connect.NewError(code, public)
}
