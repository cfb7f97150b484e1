package server

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/server/api"
)

// streamed serves a control-plane route whose answer Fiber would have to buffer.
// With tokens it also takes the access token of the route's sandbox, for browsers' WebSockets.
// A handler that returns an error must not have written anything.
func (s *server) streamed(handle func(http.ResponseWriter, *http.Request, core.Actor, string) error, tokens bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		id, key := core.CleanID(r.PathValue("id")), r.Header.Get(api.KeyHeader)
		actor, err := s.service.Authenticate(r.Context(), key)
		if token := accessToken(r); tokens && key == "" && token != "" {
			actor, id, err = s.service.ReadToken(r.Context(), token, id)
		}
		if err == nil {
			err = handle(w, r, actor, id)
		}
		if err != nil {
			writeError(w, r, err)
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
