package server

import (
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

func execStream(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	command, err := prepareHTTP(w, r, session)
	if err != nil {
		return err
	}
	events, stop := startEvents(w, r)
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
