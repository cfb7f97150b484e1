package envd

import (
	"context"
	"time"

	"connectrpc.com/connect"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

// watchKeepalive is shorter than the interval that E2B's clients ask for.
const watchKeepalive = 15 * time.Second

// startWatch opens a watch, which the caller must close. Until then it counts among the caller's followers.
func startWatch(ctx context.Context, who caller, request *spec.WatchRequest) (*guest.Watch, error) {
	user, err := who.fileUser(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := user.resolve(request.Path)
	if err != nil {
		return nil, err
	}
	leave, err := accounts.Follow(ctx)
	if err != nil {
		return nil, err
	}
	options := guest.WatchOptions{Recursive: request.Recursive, WithEntries: request.IncludeEntry, Namespace: metadataNamespace}
	watch, err := user.Watch(ctx, dir, options)
	if err != nil {
		leave()
		return nil, err
	}
	context.AfterFunc(watch.Context(), leave)
	if watch.Remote && !request.AllowNetworkMounts {
		watch.Close()
		return nil, core.Errorf(core.BadRequest,
			"%q is on a network file system, whose changes may go unseen; set allow_network_mounts to watch it anyway", dir)
	}
	return watch, nil
}

type watchStream = connect.ServerStream[spec.WatchDirResponse]

// watchDir serves a watch that lasts as long as its call.
func watchDir(ctx context.Context, request *spec.WatchRequest, stream *watchStream) error {
	watch, err := startWatch(ctx, callerOf(ctx), request)
	if err != nil {
		return refusal(ctx, err)
	}
	defer watch.Close()
	return refusal(ctx, sendChanges(ctx, watch, stream))
}

// sendChanges returns only when the watch or the stream fails.
func sendChanges(ctx context.Context, watch *guest.Watch, stream *watchStream) error {
	mark := &spec.WatchDirResponse_Mark{}
	if err := stream.Send(&spec.WatchDirResponse{Event: &spec.WatchDirResponse_Start{Start: mark}}); err != nil {
		return err
	}
	for {
		changes, err := watch.Take(ctx, watchKeepalive)
		if err != nil {
			return err
		}
		if len(changes) == 0 {
			if err := stream.Send(&spec.WatchDirResponse{Event: &spec.WatchDirResponse_Keepalive{Keepalive: mark}}); err != nil {
				return err
			}
		}
		for _, change := range changes {
			event := &spec.WatchDirResponse_Filesystem{Filesystem: showChange(change)}
			if err := stream.Send(&spec.WatchDirResponse{Event: event}); err != nil {
				return err
			}
		}
	}
}
