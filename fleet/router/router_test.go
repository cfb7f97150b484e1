package router_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/fleet/route"
	"emberbox/testenv/services"
)

const (
	unavailable = string(core.NodeUnavailable)
	noCapacity  = string(core.NoCapacity)
)

func TestRouting(t *testing.T) {
	postgres := services.StartPostgres(t, "127.0.0.1")
	run := func(name string, test func(*rig)) {
		t.Run(name, func(t *testing.T) { test(newRig(t, postgres)) })
	}
	run("a request goes to the owner", goesToTheOwner)
	run("a caller who will be refused moves nothing", refusedCallersMoveNothing)
	run("an unowned sandbox is fetched by the node with most room", unownedIsFetched)
	run("an owner that cannot be reached", ownerIsUnreachable)
	run("a lost owner", ownerIsLost)
	run("a full node hands a stored sandbox on", fullNodeHandsOn)
	run("new sandboxes are placed", newSandboxesArePlaced)
	run("uploaded layers stay on one node", layersStayOnOneNode)
	run("sandboxes are gathered for a comparison", sandboxesAreGathered)
	run("a fenced VM is halted before the handler runs", fencedVMIsHalted)
	run("a request waits for a move, and follows it", requestFollowsAMove)
	run("a wake does not wait long for a pause", wakeGivesUpOnAPause)
	run("a stream does not hold up a move", streamLetsGo)
	run("previews remember owners", previewsRememberOwners)
	// This leaves the server stopped, so it comes last.
	run("the database is away", func(r *rig) { databaseIsAway(r, postgres) })
}

func targetsOf(id string) []route.Target {
	return []route.Target{
		route.ChangeSandbox{ID: id}, route.WakeSandbox{ID: id}, route.ReadSandbox{ID: id}, route.StopSandbox{ID: id},
		route.EnterSandbox{ID: id}, route.InspectSandbox{ID: id}, route.WatchSandbox{ID: id},
		route.ReachSandbox{ID: id}, route.CompareSandboxes{IDs: []string{id}},
	}
}

func goesToTheOwner(r *rig) {
	for _, target := range targetsOf(r.running("b")) {
		r.a.expect(target, "b")
		r.b.expect(target, "b")
	}
	r.a.expect(route.Anywhere{}, "a")
}

func refusedCallersMoveNothing(r *rig) {
	id := r.stored("")
	stranger := core.Actor{TeamID: "another", Role: core.Owner}
	for _, target := range targetsOf(id) {
		r.a.expectFor(stranger, target, "a")
	}
	deleted := r.running("b")
	r.set(deleted, "status = 'deleted'")
	for _, target := range append(targetsOf("nothing"), targetsOf(deleted)...) {
		// Only its node may still have rows of its network log.
		if watch, ok := target.(route.WatchSandbox); ok && watch.ID == deleted {
			r.a.expect(target, "b")
			continue
		}
		r.a.expect(target, "a")
	}
	r.a.expect(route.CreateSandbox{Spec: core.SandboxSpec{Name: new("")}}, "a")
	r.a.expect(route.ForkSnapshot{ID: r.snapshot("b"), Spec: core.ForkSpec{Count: new(0)}}, "a")

	viewer := core.Actor{TeamID: r.member.TeamID, Role: core.Viewer}
	r.a.expectFor(viewer, route.ChangeSandbox{ID: id}, "a")
	r.a.expectFor(viewer, route.ReachSandbox{ID: id}, "a")
	r.a.expectFor(viewer, route.WakeSandbox{ID: id}, "a")
	r.a.expectFor(viewer, route.CreateSandbox{}, "a")
	r.a.expectFor(viewer, route.ReadSandbox{ID: id}, "c", "c fetches")
}

func unownedIsFetched(r *rig) {
	id := r.stored("")
	for _, needsNoFiles := range []route.Target{
		route.StopSandbox{ID: id}, route.EnterSandbox{ID: id}, route.InspectSandbox{ID: id}, route.WatchSandbox{ID: id},
	} {
		r.a.expect(needsNoFiles, "a")
	}
	r.c.fetchErr = core.Errorf(core.StoreDown, "the store is away")
	r.a.expect(route.ChangeSandbox{ID: id}, string(core.StoreDown), "c fetches")
	r.c.fetchErr = nil
	r.a.expect(route.ChangeSandbox{ID: id}, "c", "c fetches")
	r.b.expect(route.ChangeSandbox{ID: id}, "c")
}

func ownerIsUnreachable(r *rig) {
	running, stored := r.running("c"), r.stored("c")
	r.c.unplug()
	r.a.expect(route.ChangeSandbox{ID: running}, unavailable)
	r.a.expect(route.StopSandbox{ID: running}, unavailable)
	r.a.expect(route.EnterSandbox{ID: running}, unavailable)
	r.a.expect(route.WatchSandbox{ID: running}, "a")
	r.a.expect(route.StopSandbox{ID: stored}, "a")
	r.a.expect(route.InspectSandbox{ID: stored}, "a")
	// Node b believes a, which has told it that c is away.
	r.a.expect(route.WakeSandbox{ID: stored}, "b", "b fetches")
}

func ownerIsLost(r *rig) {
	stranded := r.running("b")
	r.set(stranded, "status = 'paused'")
	r.b.setState(core.NodeLost)
	r.a.expect(route.WakeSandbox{ID: stranded}, unavailable)
	r.a.expect(route.WatchSandbox{ID: stranded}, "a")
	r.a.expect(route.StopSandbox{ID: stranded}, "a")
}

func fullNodeHandsOn(r *rig) {
	id := r.stored("c")
	r.c.refusal = core.Errorf(core.TooManySandboxes, "over the quota")
	r.a.expect(route.WakeSandbox{ID: id}, "c")
	r.c.refusal = core.Errorf(core.NoCapacity, "full")
	r.a.expect(route.ChangeSandbox{ID: id}, "c")
	// Node c still reports the most room, so b would send the request back if it chose again.
	r.a.expect(route.WakeSandbox{ID: id}, "b", "c gives away", "b fetches")

	unstored := r.running("c")
	r.set(unstored, "status = 'paused'")
	r.a.expect(route.WakeSandbox{ID: unstored}, "c")

	// Two full nodes pass it to and fro only until the hops run out.
	r.b.refusal = r.c.refusal
	toC, toB := []string{"b gives away", "c fetches"}, []string{"c gives away", "b fetches"}
	r.a.expect(route.WakeSandbox{ID: id}, "b", slices.Concat(toC, toB, toC, toB)...)

	r.a.setState(core.NodeDraining)
	r.c.setState(core.NodeDraining)
	r.a.expect(route.WakeSandbox{ID: id}, "b")
}

func newSandboxesArePlaced(r *rig) {
	r.a.expect(route.CreateSandbox{}, "c")
	r.a.expect(route.Import{}, "c")
	r.set(r.running("b"), "create_key = 'taken'")
	r.a.expect(route.CreateSandbox{Spec: core.SandboxSpec{Key: new("taken")}}, "b")
	r.a.expect(route.CreateSandbox{Spec: core.SandboxSpec{Key: new("free")}}, "c")

	snapshot := r.snapshot("a")
	r.b.expect(route.ForkSnapshot{ID: snapshot}, "a")
	r.b.expect(route.CreateSandbox{Spec: core.SandboxSpec{FromSnapshot: snapshot}}, "a")
	r.b.expect(route.ExportSnapshot{ID: snapshot}, "a")

	r.c.setState(core.NodeDraining)
	r.c.expect(route.CreateSandbox{}, "b")
	r.b.unplug()
	r.a.expect(route.CreateSandbox{}, "a")
	r.a.setState(core.NodeDraining)
	r.a.expect(route.CreateSandbox{}, noCapacity)
}

func layersStayOnOneNode(r *rig) {
	r.a.expect(route.Layers{}, "c")
	r.set(r.running("c"), "memory_mib = 30000")
	r.a.expect(route.CreateSandbox{}, "b")
	r.a.expect(route.Layers{}, "c")
	for _, spec := range []core.BuildSpec{{From: "image", Context: "uploaded"}, {Dockerfile: &core.Dockerfile{}}} {
		r.a.expect(route.CreateSandbox{Spec: core.SandboxSpec{Build: &spec}}, "c")
		r.a.expect(route.CreateTemplate{Spec: core.TemplateSpec{Build: spec}}, "c")
		r.a.expect(route.RebuildTemplate{Template: "any", Change: core.TemplateChange{Build: &spec}}, "c")
	}
	r.c.setState(core.NodeDraining)
	r.a.expect(route.Layers{}, "b")
}

func sandboxesAreGathered(r *rig) {
	unowned, onB := r.stored(""), r.running("b")
	r.a.expect(route.CompareSandboxes{IDs: []string{unowned, onB, r.running("c")}}, string(core.Conflict))
	r.a.expect(route.CompareSandboxes{IDs: []string{unowned, onB}}, "b", "b fetches")
}

func fencedVMIsHalted(r *rig) {
	id := r.running("a")
	r.set(id, "name = 'a'")
	r.a.expect(route.EnterSandbox{ID: id}, "a")
	r.set(id, "status = 'deleted'")
	r.a.expect(route.EnterSandbox{ID: id}, "a", "a halts")
	r.set(id, "status = 'paused', epoch = 2")
	r.a.expect(route.EnterSandbox{ID: id}, "a", "a halts")
	r.set(id, "stored = TRUE, node = ''")
	r.a.expect(route.EnterSandbox{ID: id}, "a", "a halts")
}

func requestFollowsAMove(r *rig) {
	id := r.running("a")
	answer := make(chan string, 1)
	must(r.t, r.a.router.Exclusively(r.t.Context(), id, func() error {
		go func() { answer <- r.a.send(ask{actor: r.member, target: route.WakeSandbox{ID: id}}) }()
		// The request reads the row once, for its rights, before it waits.
		for r.a.reads.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		// Those who need no lock, and other teams, are not kept waiting.
		r.a.expect(route.ReachSandbox{ID: id}, "a")
		r.a.expect(route.ReadSandbox{ID: id}, "a")
		r.a.expect(route.WatchSandbox{ID: id}, "a")
		r.a.expectFor(core.Actor{TeamID: "another", Role: core.Owner}, route.WakeSandbox{ID: id}, "a")
		r.set(id, "node = 'b'")
		return nil
	}))
	if got := <-answer; got != "b" {
		r.t.Errorf("it was answered by %q", got)
	}
}

func wakeGivesUpOnAPause(r *rig) {
	id := r.running("a")
	r.set(id, "status = 'pausing'")
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	must(r.t, r.a.router.Exclusively(ctx, id, func() error {
		go func() {
			if r.clock.BlockUntilContext(ctx, 1) == nil {
				r.clock.Advance(20 * time.Second)
			}
		}()
		r.a.expect(route.WakeSandbox{ID: id}, string(core.StillPausing))
		return nil
	}))
}

func streamLetsGo(r *rig) {
	id := r.running("a")
	move := func(ctx context.Context) error {
		return r.a.router.Exclusively(ctx, id, func() error { return nil })
	}
	r.a.send(ask{actor: r.member, target: route.ReadSandbox{ID: id}, handle: func() {
		briefly, cancel := context.WithTimeout(r.t.Context(), 50*time.Millisecond)
		defer cancel()
		if move(briefly) == nil {
			r.t.Error("a sandbox was given away under a handler that had just begun")
		}
		r.clock.Advance(time.Minute)
		patiently, cancel := context.WithTimeout(r.t.Context(), time.Minute)
		defer cancel()
		if err := move(patiently); err != nil {
			r.t.Errorf("an old stream held up a move: %v", err)
		}
	}})
}

func previewsRememberOwners(r *rig) {
	id := r.running("b")
	preview := r.publish(id, 3000)
	r.a.expect(route.Preview{SandboxID: id, Port: 3001}, "a")
	r.a.expect(preview, "b")

	// Node b, to which a still sends it, looks for itself.
	r.set(id, "node = 'c'")
	r.a.expect(preview, "c")
	r.set(id, "node = '', stored = TRUE")
	r.a.expect(preview, "b")
	r.clock.Advance(time.Minute)
	r.a.expect(preview, "a")
}

func databaseIsAway(r *rig, postgres *services.Postgres) {
	here, there := r.running("a"), r.running("b")
	preview := r.publish(there, 3000)
	r.a.expect(preview, "b")
	r.clock.Advance(time.Minute)
	postgres.Stop()

	// A VM that runs here may have been fenced off, so no handler may trust it.
	r.a.expect(route.EnterSandbox{ID: here}, string(core.CodeOf(core.ErrOutage)))
	// The owner has its own ports in memory, and its front end does not route a request for one.
	r.b.servesPreviews.Store(true)
	r.a.expect(preview, "b")
}
