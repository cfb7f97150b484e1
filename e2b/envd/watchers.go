package envd

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

// watcherLife is how long a watcher lasts after its last poll. Programs often never stop theirs.
const watcherLife = time.Hour

// watchers has the watches that are polled. They are kept in memory, on the node that runs their sandbox.
// One that has ended stays for the rest of its life, so that a poll learns why, unless its place is needed.
type watchers struct {
	mu        sync.Mutex
	bySandbox map[string]map[string]*watcher
}

type watcher struct {
	*guest.Watch
	expiry *time.Timer
}

func (ws *watchers) create(ctx context.Context, who caller, request *spec.WatchRequest) (*spec.Watcher, error) {
	watch, err := startWatch(ctx, who, request)
	if err != nil {
		return nil, err
	}
	id, err := ws.add(who.sandboxID, watch)
	if err != nil {
		watch.Close()
		return nil, err
	}
	return &spec.Watcher{WatcherId: id}, nil
}

func (ws *watchers) events(ctx context.Context, who caller, request *spec.Watcher) (*spec.WatcherEvents, error) {
	found, err := ws.use(who.sandboxID, request.WatcherId)
	if err != nil {
		return nil, err
	}
	changes, err := found.Take(ctx, 0)
	if err != nil {
		return nil, err
	}
	response := &spec.WatcherEvents{}
	for _, change := range changes {
		response.Events = append(response.Events, showChange(change))
	}
	return response, nil
}

func (ws *watchers) remove(_ context.Context, who caller, request *spec.Watcher) (*spec.Removed, error) {
	if _, err := ws.use(who.sandboxID, request.WatcherId); err != nil {
		return nil, err
	}
	ws.drop(who.sandboxID, request.WatcherId)
	return &spec.Removed{}, nil
}

func (ws *watchers) add(sandboxID string, watch *guest.Watch) (id string, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id, old := range ws.bySandbox[sandboxID] {
		if len(ws.bySandbox[sandboxID]) == guest.MaxWatches && old.Context().Err() != nil {
			ws.dropLocked(sandboxID, id)
		}
	}
	// The guest has this limit too, but is not trusted to keep it.
	if len(ws.bySandbox[sandboxID]) == guest.MaxWatches {
		return "", core.Errorf(core.TooLarge, "a sandbox may have %d watchers at once; stop some", guest.MaxWatches)
	}
	if ws.bySandbox[sandboxID] == nil {
		ws.bySandbox[sandboxID] = map[string]*watcher{}
	}
	id = rand.Text()
	ws.bySandbox[sandboxID][id] = &watcher{Watch: watch, expiry: time.AfterFunc(watcherLife, func() { ws.drop(sandboxID, id) })}
	return id, nil
}

// use finds a watcher, and starts its life afresh.
func (ws *watchers) use(sandboxID, id string) (*watcher, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	found := ws.bySandbox[sandboxID][id]
	if found == nil {
		return nil, core.Errorf(core.NotFound, "there is no watcher %.40q: it was stopped, was not polled for an hour, "+
			"or was lost when the server restarted or the sandbox moved; watch again", id)
	}
	found.expiry.Reset(watcherLife)
	return found, nil
}

func (ws *watchers) drop(sandboxID, id string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.dropLocked(sandboxID, id)
}

func (ws *watchers) dropLocked(sandboxID, id string) {
	if found := ws.bySandbox[sandboxID][id]; found != nil {
		found.expiry.Stop()
		found.Close()
	}
	delete(ws.bySandbox[sandboxID], id)
	if len(ws.bySandbox[sandboxID]) == 0 {
		delete(ws.bySandbox, sandboxID)
	}
}
