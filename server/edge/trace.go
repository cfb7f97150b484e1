package edge

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/felixge/httpsnoop"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/server/api"
)

// trace is what the log will say of one request.
type trace struct {
	id   string
	code core.Code
}

type traceKey struct{}

var usableID = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Trace gives each request an id, in its answer and its context, and logs how it ended.
// Queries, headers, bodies and the words of a refusal may all hold credentials, so none is logged.
func Trace(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := &trace{id: r.Header.Get(api.RequestIDHeader)}
		if !usableID.MatchString(t.id) {
			t.id = strings.ToLower(rand.Text()[:16])
		}
		w.Header().Set(api.RequestIDHeader, t.id)
		ctx := context.WithValue(r.Context(), traceKey{}, t)
		defer func() {
			if cause := recover(); cause != nil {
				if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
					slog.ErrorContext(ctx, "a request panicked", "error", fmt.Sprint(cause), "stack", string(debug.Stack()))
				}
				panic(http.ErrAbortHandler)
			}
		}()
		served := httpsnoop.CaptureMetrics(next, w, r.WithContext(ctx))
		t.log(ctx, r, served)
	})
}

func (t *trace) log(ctx context.Context, r *http.Request, served httpsnoop.Metrics) {
	level := slog.LevelDebug
	if served.Code >= http.StatusInternalServerError {
		level = slog.LevelWarn
	} else if served.Code >= http.StatusBadRequest {
		level = slog.LevelInfo
	}
	if !slog.Default().Enabled(ctx, level) {
		return
	}
	attrs := []any{"method", fmt.Sprintf("%.16s", r.Method), "path", loggedPath(r), "status", served.Code}
	if t.code != "" {
		attrs = append(attrs, "code", t.code)
	}
	attrs = append(attrs, "duration_ms", served.Duration.Milliseconds(), "remote", r.RemoteAddr)
	slog.Log(ctx, level, "request", attrs...)
}

// loggedPath is a request's path as the log may have it. Somebody may give any route the id that an E2B client has.
func loggedPath(r *http.Request) string {
	return fmt.Sprintf("%.200s", ident.WithoutSecret(r.URL.Path))
}

// RequestID returns the id that Trace gave to ctx's request, or "".
func RequestID(ctx context.Context) string {
	if t, ok := ctx.Value(traceKey{}).(*trace); ok {
		return t.id
	}
	return ""
}

func noteRefusal(ctx context.Context, code core.Code) {
	if t, ok := ctx.Value(traceKey{}).(*trace); ok {
		t.code = code
	}
}
