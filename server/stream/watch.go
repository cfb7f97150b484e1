package stream

import (
	"context"
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/sandbox/process"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
	"emberbox/vm/guest"
)

// WatchFiles streams the changes under a directory, from before its answer begins until an error says why there are no more.
// It does not keep the sandbox from being idle.
func WatchFiles(processes *process.Service) Handler {
	return func(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
		watch, err := startWatch(r, processes, actor, id)
		if err != nil {
			return err
		}
		defer watch.Close()
		return sendLive(w, r, api.WatchProtocol, func(ctx context.Context, send sender) { sendChanges(ctx, watch, send) })
	}
}

func startWatch(r *http.Request, processes *process.Service, actor core.Actor, id string) (*guest.Watch, error) {
	session, err := processes.Observe(r.Context(), actor, id)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	// A browser's EventSource reconnects by itself, and its page would never learn of the changes in between.
	if r.Header.Get("Last-Event-ID") != "" {
		return nil, core.Errorf(core.BadRequest, "a watch cannot go on where it ended; start a new one, and list the directory")
	}
	recursive, err := edge.QueryOf(r).Flag("recursive")
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	return session.Watch(r.Context(), query.Get("path"), guest.WatchOptions{Recursive: recursive, Exclude: query["exclude"]})
}

func sendChanges(ctx context.Context, watch *guest.Watch, send sender) {
	var sent int64
	for {
		changes, err := watch.Take(ctx, time.Minute)
		if err != nil {
			_ = send(sent, api.Failure{Error: edge.Explain(ctx, "watch", err)}) // the stream ends either way
			return
		}
		for _, change := range changes {
			sent++
			path := string(change.Path)
			event := api.FileEvent{
				Type: string(change.Kind), Path: path, PathBase64: show.ExactUnlessUTF8(path), IsDir: change.IsDir,
			}
			if send(sent, event) != nil {
				return
			}
		}
	}
}
