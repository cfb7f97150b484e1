package edge

import (
	"context"

	"emberbox/core"
	"emberbox/fleet/route"
)

// These are the targets that take more than a sandbox's id to work out, and that every front end has a use for.
// Each keeps a call working while the sandbox's node is down, if that call needs only the database.

// UpdateTarget is where a sandbox's settings are changed. Only new rules and timers concern its node.
func UpdateTarget(id string, update core.SandboxUpdate) route.Target {
	if update.Network == nil && update.TimersUpdate == (core.TimersUpdate{}) {
		return route.Anywhere{}
	}
	return route.ChangeSandbox{ID: id}
}

// Finder is a service that finds a sandbox's process or run by a name or an id.
type Finder[T any] interface {
	Get(ctx context.Context, actor core.Actor, sandboxID, ref string) (T, error)
}

// Locator says where a call about a sandbox's process or run is served. A call that is going to be refused, or that
// has nothing left to do, is served anywhere, so that it moves nothing.
type Locator[T any] func(ctx context.Context, finder Finder[T], actor core.Actor, id, ref string) route.Target

// StopProcessTarget is where a process is stopped.
func StopProcessTarget(ctx context.Context, processes Finder[core.Process], actor core.Actor, id, ref string) route.Target {
	p, err := processes.Get(ctx, actor, id, ref)
	if core.IsNotFound(err) || err == nil && p.Ended() {
		return route.Anywhere{}
	}
	return route.WakeSandbox{ID: id}
}

// RemoveProcessTarget is where a process is stopped, and its log deleted.
func RemoveProcessTarget(ctx context.Context, processes Finder[core.Process], actor core.Actor, id, ref string) route.Target {
	p, err := processes.Get(ctx, actor, id, ref)
	switch {
	case core.IsNotFound(err):
		return route.Anywhere{}
	case err == nil && p.Ended():
		return route.ChangeSandbox{ID: id}
	}
	return route.WakeSandbox{ID: id}
}

// RunningProcessTarget is where a process is given input or a signal.
func RunningProcessTarget(ctx context.Context, processes Finder[core.Process], actor core.Actor, id, ref string) route.Target {
	p, err := processes.Get(ctx, actor, id, ref)
	if core.IsNotFound(err) || err == nil && p.Status != core.ProcessRunning {
		return route.Anywhere{}
	}
	return route.WakeSandbox{ID: id}
}

// ProcessLogTarget is where a process's log is read. A terminal's log is only for members.
func ProcessLogTarget(ctx context.Context, processes Finder[core.Process], actor core.Actor, id, ref string) route.Target {
	p, err := processes.Get(ctx, actor, id, ref)
	switch {
	case core.IsNotFound(err):
		return route.Anywhere{}
	case err == nil && p.Command.Terminal != nil:
		return route.ReachSandbox{ID: id}
	}
	return route.ReadSandbox{ID: id}
}

// CancelRunTarget is where a run is cancelled.
func CancelRunTarget(ctx context.Context, runs Finder[core.Run], actor core.Actor, id, ref string) route.Target {
	run, err := runs.Get(ctx, actor, id, ref)
	if core.IsNotFound(err) || err == nil && run.Ended() {
		return route.Anywhere{}
	}
	return route.ChangeSandbox{ID: id}
}

// ContinueRunTarget is where a run that has ended early is continued.
func ContinueRunTarget(ctx context.Context, runs Finder[core.Run], actor core.Actor, id, ref string) route.Target {
	run, err := runs.Get(ctx, actor, id, ref)
	if core.IsNotFound(err) || err == nil && run.CheckContinuable() != nil {
		return route.Anywhere{}
	}
	return route.WakeSandbox{ID: id}
}

// TranscriptTarget is where a run's events are read.
func TranscriptTarget(ctx context.Context, runs Finder[core.Run], actor core.Actor, id, ref string) route.Target {
	if _, err := runs.Get(ctx, actor, id, ref); core.IsNotFound(err) {
		return route.Anywhere{}
	}
	return route.ReachSandbox{ID: id}
}
