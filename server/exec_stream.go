package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

const keepaliveInterval = 15 * time.Second

func execStream(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	command, err := prepareHTTP(w, r, session)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	events := &eventStream{w: w}
	_ = http.NewResponseController(w).Flush()
	stop := every(r.Context(), keepaliveInterval, func() { _ = events.write(": keepalive\n\n") })
	defer stop()

	var pending [core.Stderr + 1]runeJoiner
	exit, err := session.Run(r.Context(), command, func(stream core.Stream, data []byte) error {
		return events.output(stream, pending[stream].add(data))
	}, httpPatience)
	for _, stream := range []core.Stream{core.Stdout, core.Stderr} {
		_ = events.output(stream, string(pending[stream]))
	}
	_ = events.send(ending(r, exit, err))
	return nil
}

// every calls f at each interval until ctx is done. Stop waits for a call in progress.
func every(ctx context.Context, interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f()
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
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

func (e *eventStream) output(stream core.Stream, text string) error {
	if text == "" {
		return nil
	}
	event := api.ExecOutput{Timestamp: api.Time{Time: time.Now()}, Stdout: text}
	if stream == core.Stderr {
		event.Stdout, event.Stderr = "", text
	}
	return e.send(event)
}

// runeJoiner holds back the start of a character until the rest of it arrives.
type runeJoiner []byte

func (j *runeJoiner) add(data []byte) string {
	text := slices.Concat(*j, data)
	cut := len(text)
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax+1, 0); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				cut = i
			}
			break
		}
	}
	*j = text[cut:]
	return string(text[:cut])
}
