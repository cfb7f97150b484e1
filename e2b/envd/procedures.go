package envd

import (
	"context"
	"math"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"emberbox/core"
)

// maxMessageBytes bounds one message of a request, unless its procedure has a limit of its own.
const maxMessageBytes = 4 * core.MiB

// procedureOptions hold for every procedure.
var procedureOptions = connect.WithHandlerOptions(
	connect.WithCodec(strictJSON("json")),
	connect.WithCodec(strictJSON("json; charset=utf-8")),
	connect.WithReadMaxBytes(maxMessageBytes),
	// Compressing each small message of a stream would only slow it.
	connect.WithCompressMinBytes(math.MaxInt32),
)

// strictJSON is a codec, by its name. Unlike Connect's own it refuses an unknown field, so that none is silently ignored.
type strictJSON string

func (c strictJSON) Name() string { return string(c) }

func (strictJSON) Marshal(message any) ([]byte, error) {
	return protojson.Marshal(message.(proto.Message))
}

func (strictJSON) Unmarshal(text []byte, message any) error {
	return protojson.Unmarshal(text, message.(proto.Message))
}

// addProcedure adds one that has one request and one answer. Its handler returns services' errors as they are.
func addProcedure[Request, Answer any](
	routes *http.ServeMux, path string, handle func(context.Context, caller, *Request) (*Answer, error),
	options ...connect.HandlerOption,
) {
	routes.Handle(path, connect.NewUnaryHandlerSimple(path, func(ctx context.Context, request *Request) (*Answer, error) {
		answer, err := handle(ctx, callerOf(ctx), request)
		if err != nil {
			return nil, refusal(ctx, err)
		}
		return answer, nil
	}, procedureOptions, connect.WithHandlerOptions(options...)))
}
