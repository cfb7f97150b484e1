package guest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// MaxWatches is how many watches a guest serves at once.
const MaxWatches = wire.MaxWatches

// Change is one event of a watch. Its kind is one of those below, and its path is within the watched directory.
type Change = wire.Change

// ChangeKind says what happened to a file.
type ChangeKind = wire.ChangeKind

// The kinds of change.
const (
	Created           = wire.Created
	Written           = wire.Written
	Removed           = wire.Removed
	Renamed           = wire.Renamed
	AttributesChanged = wire.AttributesChanged
)

// WatchOptions say what a watch reports.
type WatchOptions struct {
	Recursive bool
	// Exclude has patterns for the names or paths to leave out.
	Exclude []string
	// WithEntries has each change describe its file, with the extended attributes in Namespace.
	WithEntries bool
	Namespace   string
}

// Watch is an open watch of a directory. Its changes wait in the guest until they are asked for.
type Watch struct {
	// Remote is set on a network or FUSE file system, where changes from elsewhere go unseen.
	Remote bool

	client *Client
	call   *call
	// mu is held for a whole poll.
	mu    sync.Mutex
	ended error
}

var errWatchStopped = core.Errorf(core.Interrupted,
	"the watch has ended, because the sandbox was paused, rolled back, restarted or deleted; once it runs, watch again")

// Watch starts a watch, which sees every change from its return on. The context bounds only the start.
// The caller must close the watch.
func (c *Client) Watch(ctx context.Context, dir string, options WatchOptions) (*Watch, error) {
	if err := checkExclude(options.Exclude); err != nil {
		return nil, err
	}
	request := wire.Request{Op: wire.OpWatch, Path: wire.Raw(dir), Recursive: options.Recursive, Exclude: options.Exclude}
	request.WithEntries = options.WithEntries
	request.Namespace = options.Namespace
	lasting, started := onlyUntilDialled(ctx, silenceLimit)
	defer started()
	var watching wire.Watching
	d, err := c.startDownload(lasting, request, &watching)
	if err != nil {
		return nil, needsNewAgent(err, "watch a directory")
	}
	return &Watch{Remote: watching.Remote, client: c, call: d.call}, nil
}

var errPollAbandoned = core.Errorf(core.Interrupted,
	"the watch has ended, because a call gave up on it and changes may have been lost; watch again")

// Take returns the changes that were made before the call and have not been returned yet. If there are none, it waits
// so long for one. An error ends the watch, and later calls return it too. If ctx ends during the call, so does the watch.
func (w *Watch) Take(ctx context.Context, wait time.Duration) ([]Change, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait+silenceLimit, errTooSlow)
	defer cancel()
	unwatch := context.AfterFunc(ctx, w.Close)
	defer unwatch()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended != nil {
		return nil, w.ended
	}
	changes, err := w.exchange(wire.Poll{Wait: wait})
	if err == nil {
		return changes, nil
	}
	w.ended = w.client.abandon(w.call, err)
	switch {
	case errors.Is(w.ended, ErrStopped):
		w.ended = errWatchStopped
	case ctx.Err() != nil:
		w.ended = errPollAbandoned
		return nil, context.Cause(ctx)
	}
	return nil, w.ended
}

func (w *Watch) exchange(poll wire.Poll) ([]Change, error) {
	if err := w.call.SendJSON(wire.KindReply, poll); err != nil {
		return nil, err
	}
	changes, tooMany, err := readLines[Change](w.call)
	if tooMany {
		const message = "the watch has ended, because too many changes were waiting; list the directory, and watch it again"
		return nil, &wire.Failure{Code: core.TooLarge, Message: message}
	}
	kinds := []ChangeKind{Created, Written, Removed, Renamed, AttributesChanged}
	for _, change := range changes {
		// Callers join the path to directories of their own.
		if !slices.Contains(kinds, change.Kind) || !filepath.IsLocal(string(change.Path)) {
			return nil, fmt.Errorf("the guest reported %.20q of %.200q", change.Kind, change.Path)
		}
	}
	return changes, err
}

// Context is done once the watch is closed, has given an error, or has lost its VM.
func (w *Watch) Context() context.Context { return w.call.ctx }

// Close ends the watch.
func (w *Watch) Close() { w.call.close() }
