package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"emberbox/internal/tick"
)

const keepaliveInterval = 15 * time.Second

// startEvents answers with a stream of server-sent events, and keeps it alive until stop.
func startEvents(w http.ResponseWriter, r *http.Request) (events *eventStream, stop func()) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	events = &eventStream{w: w}
	_ = http.NewResponseController(w).Flush()
	return events, tick.Every(r.Context(), keepaliveInterval, func() { _ = events.write(": keepalive\n\n") })
}

// eventStream writes server-sent events.
type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (e *eventStream) write(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := fmt.Fprintf(e.w, format, args...); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

func (e *eventStream) send(event any) error {
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return e.write("data: %s\n\n", text)
}

// sendWithID sends an event with the id that a client gives back, in Last-Event-ID, to go on after it.
func (e *eventStream) sendWithID(id int64, event any) error {
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return e.write("id: %d\ndata: %s\n\n", id, text)
}
