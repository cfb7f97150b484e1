package template

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/vm/store"
)

func TestARebuildJoinsTheOpenBuildUnlessItChangesSomething(t *testing.T) {
	f := newFixture(t)
	ready := f.addReady("mine", fromBase)
	larger := core.TemplateChange{SizeRequest: core.SizeRequest{VCPU: new(ready.Size.VCPU + 1)}}
	first, started, err := f.Rebuild(t.Context(), f.member, "mine", larger)
	if err != nil || !started || first.Ready.ID != ready.Ready.ID || !first.Latest.Open() {
		t.Fatalf("started: %t, %v: %+v", started, err, first)
	}
	for _, change := range []core.TemplateChange{{}, larger} {
		again, started, err := f.Rebuild(t.Context(), f.member, "mine", change)
		if err != nil || started || again.Latest.ID != first.Latest.ID {
			t.Errorf("the same again: started: %t, %v: %+v", started, err, again.Latest)
		}
	}
	_, usual, err := f.Choose(t.Context(), f.member, core.SandboxSpec{FromTemplate: "mine"})
	if err != nil || usual != ready.Size {
		t.Errorf("during the rebuild its sandboxes get %s (%v), want %s", usual, err, ready.Size)
	}

	change := core.TemplateChange{Build: &core.BuildSpec{FromTemplate: "base", StartCmd: "serve"}}
	for ref, text := range map[string]string{"mine": "another spec", "base": "emberbox setup", "codex": "not the team's"} {
		_, _, err := f.Rebuild(t.Context(), f.member, ref, change)
		wantError(t, ref, err, core.Conflict, text)
	}
}

func TestNoRebuildOpensTheNetworkByAccident(t *testing.T) {
	f := newFixture(t)
	locked := &core.Network{AllowOut: []string{"good.test"}}
	f.addReady("own", core.BuildSpec{FromTemplate: core.BaseTemplate, Network: locked})
	heir := f.addReady("heir", core.BuildSpec{FromTemplate: "own"})
	heir.Ready.Product.Network = locked
	f.save(heir)
	denial := &core.Network{DenyOut: []string{"203.0.113.0/24"}}
	both := &core.Network{AllowOut: locked.AllowOut, DenyOut: denial.DenyOut}
	other := &core.Network{AllowOut: []string{"other.test"}}

	for name, row := range map[string]struct {
		ref  string
		next core.BuildSpec
		want *core.Network
	}{
		"rules left out":                {"own", core.BuildSpec{FromTemplate: "base", StartCmd: "serve"}, locked},
		"a denial alone":                {"own", core.BuildSpec{Network: denial}, both},
		"new rules":                     {"own", core.BuildSpec{Network: other}, other},
		"inherited, the same parent":    {"heir", core.BuildSpec{FromTemplate: "own", StartCmd: "serve"}, nil},
		"inherited, an open parent":     {"heir", fromBase, locked},
		"inherited, an image":           {"heir", core.BuildSpec{From: "images.test/tools"}, locked},
		"inherited, and a denial alone": {"heir", core.BuildSpec{Network: denial}, both},
	} {
		got, err := f.PlanRebuild(t.Context(), f.member, row.ref, core.TemplateChange{Build: &row.next})
		if err != nil || fmt.Sprint(got.Spec.Network) != fmt.Sprint(row.want) {
			t.Errorf("%s: got %v (%v), want %v", name, got.Spec.Network, err, row.want)
		}
	}
}

func TestATeamsOpenBuildsAreLimitedButForTheSystems(t *testing.T) {
	f := newFixture(t)
	for i := range core.MaxOpenBuilds {
		f.create(fmt.Sprint("t", i), fromBase)
	}
	more := core.TemplateSpec{Name: "more", Build: fromBase}
	_, _, err := f.Create(t.Context(), f.member, more)
	wantError(t, "one too many", err, core.TooManyBuilds, "cancel one")

	must(t, f.CancelBuild(t.Context(), f.member, "t0", core.Latest))
	f.create("more", fromBase)
	_, started, err := f.Rebuild(t.Context(), f.member, "codex", core.TemplateChange{})
	if err != nil || !started {
		t.Errorf("a system template's build: started: %t, %v", started, err)
	}
}

func TestACancelledBuildLeavesTheReadyOne(t *testing.T) {
	f := newFixture(t)
	ready := f.addReady("mine", fromBase)
	rebuilt, _, err := f.Rebuild(t.Context(), f.member, "mine", core.TemplateChange{})
	must(t, err)
	errWaiting := errors.New("the build waits")
	_, err = f.FollowBuild(t.Context(), rebuilt.Latest, 0, func(output core.BuildOutput, _ int64) error {
		if strings.Contains(output.Text, "Waiting") {
			return errWaiting
		}
		return nil
	})
	if progress := f.Progress(ready.ID, ready.Size); !errors.Is(err, errWaiting) || progress != "Waiting for other builds" {
		t.Fatalf("its progress is %q (%v)", progress, err)
	}

	must(t, f.CancelBuild(t.Context(), f.member, "mine", rebuilt.Latest.ID))
	if f.HasOpenBuilds() || f.Progress(ready.ID, ready.Size) != "" {
		t.Error("the build is not forgotten")
	}
	log, ended := f.follow(rebuilt.Latest)
	if ended.Status != core.BuildCancelled || !strings.HasSuffix(log, "the build was cancelled\n") {
		t.Errorf("it is %s, with the log %q", ended.Status, log)
	}
	if got := f.get("mine"); got.Ready.ID != ready.Ready.ID || !f.store.Has(store.Templates, ready.Ready.ID) {
		t.Errorf("its ready build is %q, or has lost its disk", got.Ready.ID)
	}
	must(t, f.CancelBuild(t.Context(), f.member, "mine", rebuilt.Latest.ID))
}

func TestAFailedBuildSaysWhy(t *testing.T) {
	f := newFixture(t)
	parent := f.addReady("parent", fromBase)
	parent.Ready.Product.DiskMiB = 2 * parent.Size.DiskMiB
	f.save(parent)
	child := f.create("child", core.BuildSpec{FromTemplate: "parent"})
	f.freeSlots()

	log, ended := f.follow(child.Latest)
	wantError(t, "the build", ended.Error, core.ImageTooLarge, "can grow but not shrink")
	if ended.Status != core.BuildBroken || !strings.Contains(log, ended.Error.Message) {
		t.Errorf("it is %s, with the log %q", ended.Status, log)
	}
	_, _, err := f.Choose(t.Context(), f.member, core.SandboxSpec{FromTemplate: "child"})
	wantError(t, "a sandbox of it", err, core.Conflict, "has failed to build")
}

func TestATemplateThatHasLostItsDiskIsBuiltAgain(t *testing.T) {
	f := newFixture(t)
	ready := f.addReady("mine", fromBase)
	got, err := f.Built(t.Context(), ready.TeamID, "mine")
	if err != nil || got.Ready.ID != ready.Ready.ID || f.HasOpenBuilds() {
		t.Fatalf("with its disk: %+v (%v)", got, err)
	}

	f.DropDisk(ready.Ready.ID)
	first, err := f.builder.ensureBuild(t.Context(), ready)
	must(t, err)
	second, err := f.builder.ensureBuild(t.Context(), ready)
	must(t, err)
	if !first.Open() || second.ID != first.ID {
		t.Errorf("two callers got the builds %+v and %+v", first, second)
	}

	// Whoever waits is told of the drain, so that they try again after it.
	f.config.Host.SetDraining(true)
	f.CancelBuilds(ErrBuildCutShort)
	_, err = f.Built(t.Context(), ready.TeamID, "mine")
	wantError(t, "a wait for the build", err, core.Draining, "")
	_, ended := f.follow(first)
	wantError(t, "the build", ended.Error, core.InfrastructureFailed, "was drained")
}

// inFleet is the Peers of a node whose peers have no disks to give.
type inFleet struct {
	Peers
	node string
}

func (p inFleet) IsElsewhere(b core.Build) bool { return b.Node != "" && b.Node != p.node }

func TestOnlyTheBuildsOfAnEndedServerAreFailed(t *testing.T) {
	f := newFixture(t)
	f.config.Peers = inFleet{Alone, f.store.InstallID}
	f.restart()
	for name, node := range map[string]string{"here": f.store.InstallID, "nowhere": "", "lost": "lost", "live": "live"} {
		left := f.addReady(name, fromBase)
		left.Latest = core.Build{ID: name, TemplateID: left.ID, Status: core.BuildRunning, Node: node, CreatedAt: f.clock.Now()}
		f.save(left)
	}
	wantOpen := func(when string, want map[string]bool) {
		t.Helper()
		got := map[string]bool{}
		for _, name := range []string{"here", "nowhere", "lost", "live"} {
			if latest := f.get(name).Latest; latest.Open() {
				got[name] = true
			} else {
				wantError(t, name, latest.Error, core.InfrastructureFailed, "the server stopped")
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s these are open: %v, want %v", when, got, want)
		}
	}
	must(t, f.Recover(t.Context()))
	wantOpen("after a start", map[string]bool{"lost": true, "live": true})
	must(t, f.FailOpenBuilds(t.Context(), "lost"))
	wantOpen("after a loss", map[string]bool{"live": true})
	wantError(t, "a cancel", f.CancelBuild(t.Context(), f.member, "live", core.Latest), core.NodeUnavailable, "another node")
}

func TestABuildThatAnotherNodeHasEndedStaysEnded(t *testing.T) {
	f := newFixture(t)
	created := f.create("mine", fromBase)
	running := f.builder.find(created.Latest.ID)
	must(t, f.FailOpenBuilds(t.Context(), f.store.InstallID))

	running.cancel(errBuildCancelled)
	must(t, running.wait(t.Context()))
	wantError(t, "the build", f.get("mine").Latest.Error, core.InfrastructureFailed, "the server stopped")
}

func TestAFailureIsExplainedWithoutTheServersDetails(t *testing.T) {
	for failure, want := range map[error]core.Code{
		errors.New("open /secret/path"):         core.InfrastructureFailed,
		context.Canceled:                        core.InfrastructureFailed,
		core.Errorf(core.Draining, "/secret"):   core.InfrastructureFailed,
		core.Errorf(core.BuildFailed, "a step"): core.BuildFailed,
	} {
		status, shown := explain(failure, "id")
		if status != core.BuildBroken || shown.Code != want || strings.Contains(shown.Message, "secret") {
			t.Errorf("%v is shown as %s: %+v", failure, status, shown)
		}
	}
}
