package edge

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"emberbox/core"
)

// ReadBody returns a request's whole body, or core.TooLarge if it is over the limit.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	return io.ReadAll(LimitBody(w, r, limit))
}

// LimitBody returns a request's body as a reader that stops at the limit. Its errors are safe to show to the caller.
func LimitBody(w http.ResponseWriter, r *http.Request, limit int64) io.Reader {
	return limitedBody{Reader: http.MaxBytesReader(w, r.Body, limit), limit: limit, announcedOver: r.ContentLength > limit}
}

type limitedBody struct {
	io.Reader
	limit         int64
	announcedOver bool
}

func (b limitedBody) Read(p []byte) (n int, err error) {
	if !b.announcedOver {
		n, err = b.Reader.Read(p)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || b.announcedOver {
		return n, core.Errorf(core.TooLarge, "this request's body may have %d MiB at most", b.limit/core.MiB)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = core.Errorf(core.BadRequest, "the request's body broke off: %v", err)
	}
	return n, err
}

// Decode reads one JSON object strictly. No body at all reads as an empty object.
func Decode(body []byte, into any) error {
	return DecodeWithCure(body, into, "GET /openapi.yaml lists the fields")
}

// DecodeWithCure is Decode for another API than the one in openapi.yaml. The cure is for a field that into lacks.
func DecodeWithCure(body []byte, into any, cure string) error {
	// Some Windows tools start a file with a byte order mark.
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return nil
	}
	// The decoder would silently replace such bytes.
	if !utf8.Valid(body) {
		return core.Errorf(core.BadRequest, "the body is not UTF-8; save it as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil && decoder.InputOffset() < int64(len(body)) {
		return core.Errorf(core.BadRequest, "the body goes on after its JSON object, at byte %d", decoder.InputOffset())
	}
	return explainJSON(err, cure)
}

func explainJSON(err error, cure string) error {
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path runs through embedded Go types, which mean nothing to a caller.
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		if field == "" {
			return core.Errorf(core.BadRequest, "the body must be a JSON object, not a JSON %s", wrong.Value)
		}
		return core.Errorf(core.BadRequest, "%s: expected %s, got a JSON %s", field, jsonType(wrong.Type), wrong.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return core.Errorf(core.BadRequest, "the body is not valid JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return core.Errorf(core.BadRequest, "unknown field %s; %s", field, cure)
	}
	return core.Errorf(core.BadRequest, "the body is not valid JSON: %v", err)
}

func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Int:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}
