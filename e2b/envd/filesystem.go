package envd

import (
	"context"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/sandbox/process"
	"emberbox/vm/guest"
)

const filesystemService = "/filesystem.Filesystem/"

// filesystemOptions allow for two paths of the greatest length, with every byte escaped.
var filesystemOptions = connect.WithReadMaxBytes(64 << 10)

// addFileRoutes serves the Filesystem service and /files.
func addFileRoutes(routes *http.ServeMux, processes *process.Service) {
	watchers := &watchers{processes: processes, bySandbox: map[string]map[string]*watcher{}}
	addFileCall(routes, "Stat", asUser(processes, stat))
	addFileCall(routes, "ListDir", asUser(processes, listDir))
	addFileCall(routes, "MakeDir", asUser(processes, makeDir))
	addFileCall(routes, "Move", asUser(processes, move))
	addFileCall(routes, "Remove", asUser(processes, remove))
	addFileCall(routes, "CreateWatcher", watchers.create)
	addFileCall(routes, "GetWatcherEvents", watchers.events)
	addFileCall(routes, "RemoveWatcher", watchers.remove)
	const watchDir = filesystemService + "WatchDir"
	routes.Handle(watchDir, connect.NewServerStreamHandler(watchDir, watchStreams{processes}.serve, filesystemOptions))
	routes.Handle("GET "+filesRoute, transfer(processes, download))
	routes.Handle("POST "+filesRoute, transfer(processes, upload))
}

func addFileCall[In, Out any](routes *http.ServeMux, method string, handle func(context.Context, *In) (*Out, error)) {
	worded := func(ctx context.Context, request *In) (*Out, error) {
		response, err := handle(ctx, request)
		if err != nil && connect.CodeOf(err) == connect.CodeUnknown {
			err = refusal(ctx, err)
		}
		return response, err
	}
	procedure := filesystemService + method
	routes.Handle(procedure, connect.NewUnaryHandlerSimple(procedure, worded, filesystemOptions))
}

// asUser runs a call in the caller's sandbox, for the user that the caller has named.
func asUser[In, Out any](
	processes *process.Service, handle func(context.Context, fileUser, *In) (*Out, error),
) func(context.Context, *In) (*Out, error) {
	return func(ctx context.Context, request *In) (*Out, error) {
		user, err := enterAs(ctx, processes, "")
		if err != nil {
			return nil, err
		}
		defer user.Close()
		return handle(ctx, user, request)
	}
}

func entryAt(ctx context.Context, user fileUser, path string) (*spec.EntryResponse, error) {
	entry, err := user.Describe(ctx, path, metadataNamespace)
	if err != nil {
		return nil, err
	}
	return &spec.EntryResponse{Entry: showEntry(entry)}, nil
}

func stat(ctx context.Context, user fileUser, request *spec.PathRequest) (*spec.EntryResponse, error) {
	path, err := user.resolve(request.Path)
	if err != nil {
		return nil, err
	}
	return entryAt(ctx, user, path)
}

func listDir(ctx context.Context, user fileUser, request *spec.ListDirRequest) (*spec.ListDirResponse, error) {
	dir, err := user.resolve(request.Path)
	if err != nil {
		return nil, err
	}
	entries, err := user.Walk(ctx, dir, max(int(request.Depth), 1), metadataNamespace)
	if err != nil {
		return nil, err
	}
	listing := &spec.ListDirResponse{}
	for _, entry := range entries {
		listing.Entries = append(listing.Entries, showEntry(entry))
	}
	return listing, nil
}

func makeDir(ctx context.Context, user fileUser, request *spec.PathRequest) (*spec.EntryResponse, error) {
	dir, err := user.resolve(request.Path)
	if err != nil {
		return nil, err
	}
	made, err := user.MakeDir(ctx, dir, user.owner())
	if err != nil {
		return nil, err
	}
	if !made {
		return nil, connect.NewError(connect.CodeAlreadyExists, fmt.Errorf("the directory %q exists already", dir))
	}
	return entryAt(ctx, user, dir)
}

func move(ctx context.Context, user fileUser, request *spec.MoveRequest) (*spec.EntryResponse, error) {
	from, err := user.resolveNamed(request.Source)
	if err != nil {
		return nil, err
	}
	to, err := user.resolveNamed(request.Destination)
	if err != nil {
		return nil, err
	}
	if err := user.Move(ctx, from, guest.Move{To: to, Replace: true, Owner: user.owner()}); err != nil {
		return nil, err
	}
	return entryAt(ctx, user, to)
}

// remove takes a directory with all that is in it, and succeeds if there was nothing to remove.
func remove(ctx context.Context, user fileUser, request *spec.PathRequest) (*spec.Removed, error) {
	path, err := user.resolveNamed(request.Path)
	if err != nil {
		return nil, err
	}
	if err := user.Remove(ctx, path, true); err != nil && !core.IsNotFound(err) {
		return nil, err
	}
	return &spec.Removed{}, nil
}
