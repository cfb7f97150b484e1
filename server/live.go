package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"
)

// follows reports whether a request wants all that comes, rather than a page.
func follows(r *http.Request) (bool, error) {
	follow, err := queryFlag(r.URL.Query().Get("follow"), "follow")
	return follow || websocket.IsWebSocketUpgrade(r) || strings.Contains(r.Header.Get("Accept"), "text/event-stream"), err
}

// sendLive answers with what follow sends: over a WebSocket if one is asked for, else as events. Next is where a client would go on from.
func sendLive(w http.ResponseWriter, r *http.Request, protocol string, follow func(ctx context.Context, send func(next int64, value any) error)) {
	if !websocket.IsWebSocketUpgrade(r) {
		events, stop := startEvents(w, r)
		defer stop()
		follow(r.Context(), events.sendWithID)
		return
	}
	socket := upgrade(w, r, protocol, 1024)
	if socket == nil {
		return
	}
	defer socket.Close()
	converse(r.Context(), socket, func(context.Context) {
		for err := error(nil); err == nil; {
			_, _, err = socket.NextReader()
		}
	}, func(ctx context.Context) {
		follow(ctx, func(_ int64, value any) error { return socket.WriteJSON(value) })
		sendClose(socket, websocket.CloseNormalClosure, "")
	})
}
