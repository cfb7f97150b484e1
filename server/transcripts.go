package server

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// RunEvents serves a run's transcript: a page of it, or all that comes, as events or over a WebSocket.
func RunEvents(service *sandbox.Service) Stream {
	return func(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
		offset, _, offsetErr := position(r, "offset")
		follow, followErr := follows(r)
		raw, rawErr := OneOf("raw", r.URL.Query().Get("raw"), "true", "false")
		if err := cmp.Or(offsetErr, followErr, rawErr); err != nil {
			return err
		}
		t, err := service.OpenTranscript(r.Context(), actor, id, r.PathValue("run"), offset)
		if err != nil {
			return err
		}
		reader := transcript{t, raw == "true"}
		if !follow {
			return reader.sendPage(w, r)
		}
		sendLive(w, r, api.RunsProtocol, reader.follow)
		return nil
	}
}

type transcript struct {
	*sandbox.Transcript
	raw bool
}

func (t transcript) show(entry core.Entry) api.RunEvent {
	event := api.RunEvent{RunEvent: entry.RunEvent, Offset: entry.Offset, NextOffset: entry.Next, At: api.Time{Time: entry.At}}
	if !t.raw {
		event.Raw = ""
	}
	if event.Type == core.EventEnd {
		event.Run = new(ShowRun(t.Run))
	}
	return event
}

func (t transcript) sendPage(w http.ResponseWriter, r *http.Request) error {
	page := api.RunEvents{Events: []api.RunEvent{}, HasMore: true}
	for start := t.Offset; page.HasMore && t.Offset-start < logPageBytes; {
		entries, err := t.Next(r.Context(), false)
		if err != nil {
			return err
		}
		page.Finished = len(entries) > 0 && entries[0].Type == core.EventEnd
		page.Events, page.HasMore = append(page.Events, ShowAll(entries, t.show)...), len(entries) > 0 && !page.Finished
	}
	page.NextOffset, page.Run = t.Offset, ShowRun(t.Run)
	writeJSON(w, http.StatusOK, page)
	return nil
}

func (t transcript) follow(ctx context.Context, send func(next int64, value any) error) {
	for {
		entries, err := t.Next(ctx, true)
		if err != nil {
			last := t.show(core.Entry{At: time.Now(), Offset: t.Offset, Next: t.Offset})
			last.Error = Explain(ctx, "a followed run", err)
			last.Type, last.Text = core.EventError, last.Error.Message
			_ = send(last.NextOffset, last)
			return
		}
		for _, entry := range entries {
			if send(entry.Next, t.show(entry)) != nil || entry.Type == core.EventEnd {
				return
			}
		}
	}
}
