package web

import (
	"emberbox/fleet/route"
	"emberbox/server/edge"
)

// locator says where a request must be served. Package route explains each target.
//
// A locator that reads a form leaves a faulty form to be served here, where its handler refuses it.
type locator func(*request) route.Target

func anywhere(*request) route.Target    { return route.Anywhere{} }
func toLayers(*request) route.Target    { return route.Layers{} }
func toChange(r *request) route.Target  { return route.ChangeSandbox{ID: r.id} }
func toWake(r *request) route.Target    { return route.WakeSandbox{ID: r.id} }
func toReach(r *request) route.Target   { return route.ReachSandbox{ID: r.id} }
func toStop(r *request) route.Target    { return route.StopSandbox{ID: r.id} }
func toEnter(r *request) route.Target   { return route.EnterSandbox{ID: r.id} }
func toWatch(r *request) route.Target   { return route.WatchSandbox{ID: r.id} }
func toCompare(r *request) route.Target { return route.CompareSandboxes{IDs: r.all("id")} }
func toRebuild(r *request) route.Target { return route.RebuildTemplate{Template: r.id} }

func toWatchBuild(r *request) route.Target {
	return route.WatchBuild{Template: r.raw.PathValue("template"), Build: r.id}
}

func toCancelBuild(r *request) route.Target {
	return route.CancelBuild{Template: r.id, Build: r.text("build")}
}

func toCreate(r *request) route.Target {
	spec, err := r.sandboxSpec()
	if err != nil {
		return route.Anywhere{}
	}
	return route.CreateSandbox{Spec: spec}
}

func toUpdate(r *request) route.Target {
	update, err := r.sandboxUpdate()
	if err != nil {
		return route.Anywhere{}
	}
	return edge.UpdateTarget(r.id, update)
}

func toForkSnapshot(r *request) route.Target {
	spec, err := r.forkSpec()
	if err != nil {
		return route.Anywhere{}
	}
	return route.ForkSnapshot{ID: r.id, Spec: spec}
}

func toCreateTemplate(r *request) route.Target {
	spec, err := r.templateSpec()
	if err != nil {
		return route.Anywhere{}
	}
	return route.CreateTemplate{Spec: spec}
}

func toChangeTemplate(templates templatePages) locator {
	return func(r *request) route.Target {
		id, change, err := templates.readChange(r)
		if err != nil {
			return route.Anywhere{}
		}
		return route.RebuildTemplate{Template: id, Change: change}
	}
}

// byField makes a locator that goes by the process or the run that a field of the form names.
func byField[T any](finder edge.Finder[T], field string, locate edge.Locator[T]) locator {
	return func(r *request) route.Target { return locate(r.ctx, finder, r.Actor, r.id, r.text(field)) }
}

// byPath is byField for a stream, whose path has the name.
func byPath[T any](finder edge.Finder[T], param string, locate edge.Locator[T]) locator {
	return func(r *request) route.Target { return locate(r.ctx, finder, r.Actor, r.id, r.raw.PathValue(param)) }
}
