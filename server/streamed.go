package server

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/server/api"
)

// Stream answers an actor about a sandbox, without Fiber, which would have to buffer.
// One that returns an error must not have written anything.
type Stream func(w http.ResponseWriter, r *http.Request, actor core.Actor, sandboxID string) error

// streamed serves a Stream to an API key. With tokens it also takes the
// access token of the route's sandbox, for browsers' WebSockets.
func (s *server) streamed(handle Stream, tokens bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		id, key := core.CleanID(r.PathValue("id")), r.Header.Get(api.KeyHeader)
		pass, err := s.accounts.AdmitKey(r.Context(), key)
		if token := accessToken(r); tokens && key == "" && token != "" {
			pass, id, err = s.service.AdmitToken(r.Context(), token, id)
		}
		if err == nil {
			defer pass.Close()
			r = r.WithContext(pass.Context)
			err = handle(w, r, pass.Actor, id)
		}
		if err != nil {
			WriteError(w, r, err)
		}
	})
}

// position reads where to go on from: a reconnecting client's Last-Event-ID, else a query parameter.
func position(r *http.Request, name string) (at int64, given bool, err error) {
	text := strings.TrimSpace(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get(name)))
	if at, err = strconv.ParseInt(cmp.Or(text, "0"), 10, 64); err != nil {
		err = core.Errorf(core.BadRequest, "%s must be a whole number, not %q", name, text)
	}
	return at, text != "", err
}
