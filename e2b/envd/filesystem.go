package envd

import (
	"context"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

const filesystemService = "/filesystem.Filesystem/"

// addFileRoutes serves the Filesystem service and /files.
func addFileRoutes(routes *http.ServeMux) {
	watchers := &watchers{bySandbox: map[string]map[string]*watcher{}}
	addProcedure(routes, filesystemService+"Stat", asUser(stat))
	addProcedure(routes, filesystemService+"ListDir", asUser(listDir))
	addProcedure(routes, filesystemService+"Move", asUser(move))
	addProcedure(routes, filesystemService+"Remove", asUser(remove))
	addProcedure(routes, filesystemService+"CreateWatcher", watchers.create)
	addProcedure(routes, filesystemService+"GetWatcherEvents", watchers.events)
	addProcedure(routes, filesystemService+"RemoveWatcher", watchers.remove)
	const makeDirPath, watchDirPath = filesystemService + "MakeDir", filesystemService + "WatchDir"
	routes.Handle(makeDirPath, connect.NewUnaryHandlerSimple(makeDirPath, serveMakeDir, procedureOptions))
	routes.Handle(watchDirPath, connect.NewServerStreamHandlerSimple(watchDirPath, watchDir, procedureOptions))
	routes.Handle("GET "+filesRoute, transfer(download))
	routes.Handle("POST "+filesRoute, transfer(upload))
}

// asUser runs a procedure for the user that its caller has named.
func asUser[In, Out any](
	handle func(context.Context, fileUser, *In) (*Out, error),
) func(context.Context, caller, *In) (*Out, error) {
	return func(ctx context.Context, who caller, request *In) (*Out, error) {
		user, err := who.fileUser(ctx)
		if err != nil {
			return nil, err
		}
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

// serveMakeDir gives the one code that no service's error has. Clients return false for it.
func serveMakeDir(ctx context.Context, request *spec.PathRequest) (*spec.EntryResponse, error) {
	answer, err := asUser(makeDir)(ctx, callerOf(ctx), request)
	if err != nil && connect.CodeOf(err) != connect.CodeAlreadyExists {
		return nil, refusal(ctx, err)
	}
	return answer, err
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
