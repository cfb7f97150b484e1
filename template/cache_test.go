package template

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/testenv/registry"
	"emberbox/vm/store"
)

func (f *fixture) uploadContext(entries ...registry.Entry) string {
	f.t.Helper()
	digest, err := f.PutContext(f.t.Context(), f.member, bytes.NewReader(registry.Tar(f.t, entries...)))
	must(f.t, err)
	return digest
}

func TestACreateWithTheSameSpecBuildsOnlyWhatIsOutOfDate(t *testing.T) {
	f := newFixture(t)
	parent := f.addReady("parent", fromBase)
	fromParent := core.BuildSpec{FromTemplate: "parent"}
	ready := func(name string) core.Template {
		child := f.addReady(name, fromParent)
		child.Latest.StartedAt = child.Latest.CreatedAt
		return f.save(child)
	}
	again := func(spec core.TemplateSpec, existing core.Template, wantStarted bool) {
		t.Helper()
		spec.Name = existing.Name
		spec.Build = fromParent
		got, started, err := f.Create(t.Context(), f.member, spec)
		must(t, err)
		if got.ID != existing.ID || started != wantStarted || (got.Latest.ID != existing.Latest.ID) != wantStarted {
			t.Errorf("%s: got %+v, started: %t", existing.Name, got, started)
		}
	}
	again(core.TemplateSpec{}, ready("current"), false)
	again(core.TemplateSpec{NoCache: true}, f.create("pending", fromParent), false)
	again(core.TemplateSpec{NoCache: true}, ready("refreshed"), true)
	failed := ready("failed")
	failed.Latest.Error = &core.Error{Code: core.StepFailed}
	again(core.TemplateSpec{}, f.save(failed), true)

	larger := core.TemplateSpec{Name: "current", Build: fromParent, SizeRequest: core.SizeRequest{VCPU: new(2)}}
	_, _, err := f.Create(t.Context(), f.member, larger)
	wantError(t, "another size", err, core.Conflict, "already")
	f.clock.Advance(time.Second)
	f.makeReady(parent)
	again(core.TemplateSpec{}, f.get("current"), true)
}

func TestASpecNamesOnlyWhatItsBuildCanHave(t *testing.T) {
	f := newFixture(t)
	copying := []core.Step{{Copy: &core.StepCopy{From: "missing", To: "/"}}}
	context := f.uploadContext(registry.File("present", ""))
	for want, spec := range map[string]core.BuildSpec{
		"needs a context":     {From: "image", Steps: copying},
		"upload it again":     {From: "image", Steps: copying, Context: "sha256:" + strings.Repeat("0", 64)},
		"emberbox secret set": {From: "image", Secrets: map[string]string{"TOKEN": "none"}},
		"inside the context":  {Dockerfile: &core.Dockerfile{Text: "FROM scratch", Dir: "a/../.."}},
		"is empty":            {Dockerfile: &core.Dockerfile{Text: " \r\n"}},
		"exactly one":         {From: "image", Dockerfile: &core.Dockerfile{Text: "FROM scratch"}},
		"devcontainer.json":   {Devcontainer: ".devcontainer/devcontainer.json", Context: context},
		"needs an image":      {FromTemplate: "base", UseEntrypoint: true},
	} {
		_, _, err := f.Create(t.Context(), f.member, core.TemplateSpec{Name: "a", Build: spec})
		wantError(t, "a create", err, core.BadRequest, want)
	}

	// A file that is missing is found out before any VM has booted.
	f.freeSlots()
	_, ended := f.follow(f.create("a", core.BuildSpec{FromTemplate: "base", Steps: copying, Context: context}).Latest)
	wantError(t, "the build", ended.Error, core.StepFailed, `step 1: the context has no "missing"`)
}

func TestARestrictedKeySharesNoCacheAndSeesNoOthersSpec(t *testing.T) {
	f := newFixture(t)
	restricted := f.member
	restricted.KeyID = "key"
	restricted.Restricted = true
	restricted.Ceiling.Images = true
	restricted.Ceiling.AllowOut = []string{"good.test"}
	create := core.SandboxSpec{Build: &core.BuildSpec{FromTemplate: "base", Steps: []core.Step{{Run: "true"}}, CacheOf: "key"}}

	teams, _, err := f.Choose(t.Context(), f.member, create)
	must(t, err)
	keys, _, err := f.Choose(t.Context(), restricted, create)
	must(t, err)
	if teams.Spec.CacheOf != "" || keys.Spec.CacheOf != "key" ||
		teams.Network() != nil || keys.Network().AllowOut[0] != "good.test" {
		t.Errorf("the team got %+v, and the key %+v", teams.Spec, keys.Spec)
	}
	f.wantList(restricted, core.TemplateFilter{Owners: []core.TemplateOwner{core.CachedTemplate}}, 1, keys.Name)
}

func TestTheStepCacheKeepsOnlyWhatTemplatesStillUse(t *testing.T) {
	f := newFixture(t)
	context := f.uploadContext(registry.File("kept", ""))
	stray := f.uploadContext(registry.File("stray", ""))
	own := f.addReady("own", core.BuildSpec{FromTemplate: core.BaseTemplate, Context: context})
	own.Ready.Stages = []string{"current", "idle"}
	own.Latest = own.Ready
	f.save(own)
	for _, name := range []string{"current", "idle", "replaced"} {
		f.put(store.Stages, name)
	}
	f.clock.Advance(48 * time.Hour)
	f.use(store.Stages, "current")
	f.use(store.Stages, "replaced")
	f.clock.Advance(time.Hour)
	now := f.clock.Now()
	must(t, f.collector.collect(t.Context(), cutoffs{unused: now.Add(-24 * time.Hour), replaced: now.Add(-time.Minute)}))

	f.wantFiles(true, map[store.Area]string{store.Stages: "current", store.Layers: own.TeamID + "/" + context})
	f.wantFiles(false, map[store.Area]string{store.Stages: "idle", store.Layers: own.TeamID + "/" + stray})
	f.wantFiles(false, map[store.Area]string{store.Stages: "replaced"})
}

func TestAQuietBuildSaysHowLongItHasTaken(t *testing.T) {
	f := newFixture(t)
	waiting := f.create("waiting", fromBase)
	progressIs := func(want string) {
		testenv.Eventually(t, "the progress is "+want, func() bool { return f.Progress(waiting.ID, waiting.Size) == want })
	}
	progressIs("Waiting for other builds")
	f.clock.Advance(17 * time.Minute)
	progressIs("Waiting for other builds (17m0s so far)")
	must(t, f.CancelBuild(t.Context(), f.member, waiting.Name, core.Latest))
	if log, _ := f.follow(waiting.Latest); strings.Count(log, "(17m0s so far)\n") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestACreatesOwnSpecHasItsParentsRulesAndAgentBeforeItIsBuilt(t *testing.T) {
	f := newFixture(t)
	lock := &core.Network{AllowOut: []string{"good.test"}}
	locked := f.addReady("locked", core.BuildSpec{FromTemplate: core.BaseTemplate, Network: lock})
	locked.Ready.Product.Agent = core.AgentSpec{Name: "codex"}
	f.save(locked)
	spec := core.BuildSpec{FromTemplate: "locked", Steps: []core.Step{{Run: "true"}}}
	for want, given := range map[string]*core.Network{
		"&{[good.test] []}":               nil,
		"&{[good.test] [203.0.113.9/32]}": {DenyOut: []string{"203.0.113.9"}},
		"&{[other.test] []}":              {AllowOut: []string{"other.test"}},
		"&{[] []}":                        {},
	} {
		chosen, _, err := f.Choose(t.Context(), f.member, core.SandboxSpec{Build: &spec, Network: given})
		must(t, err)
		if got := fmt.Sprint(chosen.Network()); got != want || AgentOf(chosen).Name != "codex" {
			t.Errorf("with %v, it has the rules %s and the agent %v", given, got, AgentOf(chosen))
		}
	}
}

func TestATeamsTemplateKeepsItsLayoutThroughRebuilds(t *testing.T) {
	old := core.Template{Owner: core.TeamTemplate, Ready: core.Build{ID: "of the first release"}}
	old.Latest.Product.Defaults.Layout = core.StandardLayout
	moved, fresh := old, old
	moved.Spec.Layout = core.StandardLayout
	fresh.Ready = core.Build{}
	if got := fmt.Sprint(layoutOf(old), " ", layoutOf(moved), " ", layoutOf(fresh)); got != "superserve standard standard" {
		t.Errorf("got %s", got)
	}

	f := newFixture(t)
	lost := f.addReady("lost", fromBase)
	f.DropDisk(lost.Ready.ID)
	_, err := f.builder.ensureBuild(t.Context(), lost)
	must(t, err)
	if got := f.get("lost").Spec.Layout; got != core.SuperserveLayout {
		t.Errorf("without its disk, it is built with the layout %q", got)
	}
}
