package edge

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"net/http"

	"emberbox/core"
	"emberbox/server/api"
)

var statuses = map[core.Code]int{
	core.BadRequest:        http.StatusBadRequest,
	core.Unsupported:       http.StatusBadRequest,
	core.Unauthorized:      http.StatusUnauthorized,
	core.Forbidden:         http.StatusForbidden,
	core.NotReady:          http.StatusConflict,
	core.Draining:          http.StatusServiceUnavailable,
	core.NodeUnavailable:   http.StatusServiceUnavailable,
	core.DatabaseDown:      http.StatusServiceUnavailable,
	core.StoreDown:         http.StatusServiceUnavailable,
	core.NotFound:          http.StatusNotFound,
	core.RouteStale:        http.StatusNotFound,
	core.WrongMethod:       http.StatusMethodNotAllowed,
	core.Conflict:          http.StatusConflict,
	core.StillPausing:      http.StatusConflict,
	core.Interrupted:       http.StatusConflict,
	core.GuestUnresponsive: http.StatusConflict,
	core.VMMStalled:        http.StatusConflict,
	core.DiskDamaged:       http.StatusConflict,
	core.Gone:              http.StatusGone,
	core.TooLarge:          http.StatusRequestEntityTooLarge,
	core.RateLimited:       http.StatusTooManyRequests,
	core.TooManySandboxes:  http.StatusTooManyRequests,
	core.TooManySnapshots:  http.StatusTooManyRequests,
	core.OverDiskQuota:     http.StatusTooManyRequests,
	core.TooManyBuilds:     http.StatusTooManyRequests,
	core.TooManyTemplates:  http.StatusTooManyRequests,
	core.MissingCredential: http.StatusConflict,
	core.GitFailed:         http.StatusUnprocessableEntity,
	core.BuildFailed:       http.StatusUnprocessableEntity,
	core.BadReference:      http.StatusUnprocessableEntity,
	core.PullFailed:        http.StatusUnprocessableEntity,
	core.WrongPlatform:     http.StatusUnprocessableEntity,
	core.ImageUnsafe:       http.StatusUnprocessableEntity,
	core.ImageTooLarge:     http.StatusUnprocessableEntity,
	core.BootFailed:        http.StatusUnprocessableEntity,
	core.SnapshotFailed:    http.StatusUnprocessableEntity,
	core.StartFailed:       http.StatusUnprocessableEntity,
	core.ReadyFailed:       http.StatusUnprocessableEntity,
	core.Internal:          http.StatusInternalServerError,
	core.ExecFailed:        http.StatusInternalServerError,
	core.FilesystemFault:   http.StatusInternalServerError,
	core.NoCapacity:        http.StatusServiceUnavailable,
	core.Unavailable:       http.StatusServiceUnavailable,
	core.StorageFull:       http.StatusInsufficientStorage,
}

// Codes returns every error code that has a status.
func Codes() iter.Seq[core.Code] { return maps.Keys(statuses) }

// Status returns the HTTP status of an error code, or 0 if it has none.
func Status(code core.Code) int { return statuses[code] }

// Explain returns what the caller may see of err, and logs what they may not.
func Explain(ctx context.Context, route string, err error) *core.Error {
	public := core.Public(err)
	if public.Code != core.Internal {
		reader, _ := ctx.Value(readerKey{}).(core.Reader)
		return public.For(reader)
	}
	if errors.Is(err, core.ErrOutage) {
		return &core.Error{Code: core.DatabaseDown, Message: "the database cannot be reached; sandboxes run on, so try again"}
	}
	if cause, ok := errors.AsType[*core.Error](context.Cause(ctx)); ok {
		return cause
	}
	if ctx.Err() != nil {
		// A caller who has gone reads nothing, so only the callers of a stopping server see this message.
		return &core.Error{Code: core.Interrupted, Message: "the server is stopping; try again when it is back"}
	}
	slog.ErrorContext(ctx, "a request failed", "route", route, "error", err)
	return public
}

type readerKey struct{}

// WithReader returns a request whose errors are worded for a reader. Otherwise they are worded for the API.
func WithReader(r *http.Request, reader core.Reader) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), readerKey{}, reader))
}

// Refusal returns the status and the message that a request's failure is answered with.
func Refusal(r *http.Request, err error) (int, *core.Error) {
	if r.UserAgent() == api.CLIAgent {
		r = WithReader(r, core.CLIReader)
	}
	public := Explain(r.Context(), r.Method+" "+r.URL.Path, err)
	noteRefusal(r.Context(), public.Code)
	return statuses[public.Code], public
}

// WriteError answers with a failure, as JSON.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	status, public := Refusal(r, err)
	WriteJSON(w, status, api.Failure{Error: public})
}

// WriteJSON answers with a value.
func WriteJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
