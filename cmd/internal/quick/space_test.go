package quick

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"emberbox/core"
	"emberbox/sandbox/files"
	"emberbox/testenv/apitest"
	"emberbox/vm/store"
)

// putFile puts a file of some MiB into the store.
func (s *server) putFile(area store.Area, name string, mib int) {
	must(s.t, s.store.Put(area, name, func(dir string) error {
		must(s.t, os.Mkdir(dir, 0o700))
		return os.WriteFile(filepath.Join(dir, "file"), make([]byte, mib*core.MiB), 0o600)
	}))
}

// occupied returns a sandbox that takes 3 MiB and its snapshot that takes 5, once both have been measured.
func (s *server) occupied() (apitest.Sandbox, apitest.Snapshot) {
	b := s.paused(object{"name": "hoard"})
	taken := s.snapshot(b)
	s.putFile(store.Logs, b.ID, 3)
	s.putFile(store.Images, files.SnapshotImage(taken.ID), 5)
	eventually(s.t, "the survey", func() bool { return s.Call("GET", "/teams", nil).Has(`"snapshots":1,"disk_mib":8,`) })
	return b, taken
}

func TestEveryFrontEndShowsWhatADeleteWouldFree(t *testing.T) {
	s := start(t)
	b, taken := s.occupied()
	s.setQuota(object{"disk_mib": 100})
	const ofSandbox, ofSnapshot = `"reclaimable_bytes":3145728`, `"reclaimable_bytes":5242880`
	for path, want := range map[string]string{
		"/sandboxes": ofSandbox, b.Path(""): ofSandbox, "/snapshots": ofSnapshot, taken.Path(): ofSnapshot,
	} {
		s.Call("GET", path, nil).Says(200, want)
	}

	viewer := s.person("viewer")
	for path, want := range map[string]string{
		"/sandboxes": "3 MiB", b.Path(""): "3 MiB", "/snapshots": "5 MiB", b.Path("/branches"): "Deleting frees 5 MiB",
		"/team/quotas": `<strong>8 MiB</strong> <span class="muted">of 100 MiB`,
	} {
		viewer.Page(path).Says(200, want)
	}

	c := s.cli()
	c.Prints("3.0 MiB", "ls")
	c.Prints("3.0 MiB", "inspect", "hoard")
	c.Prints("5.0 MiB", "snapshot", "ls")
	c.Prints("8.0 MiB of 100 MiB", "quota")

	m := s.unrestrictedModel()
	m.send("sandbox_list", nil).Says(200, ofSandbox)
	m.send("sandbox_info", object{"sandbox_id": b.ID}).Says(200, ofSandbox)
	m.send("sandbox_snapshot_list", nil).Says(200, ofSnapshot)
	m.send("sandbox_snapshot_list", nil).Says(200, `"team_disk":{"used_mib":8,"quota_mib":100}`)

	s.otherTeam().Call("GET", "/teams", nil).Says(200, `"disk_mib":0,"disk_measured_at"`)
}

func TestNoFigureIsShownBeforeItIsMeasured(t *testing.T) {
	s, _ := startFrozen(t)
	b := s.paused(nil)
	s.snapshot(b)
	for _, path := range []string{"/sandboxes", b.Path(""), "/snapshots"} {
		if answer := s.Call("GET", path, nil).Is(200); answer.Has("reclaimable_bytes") {
			t.Errorf("%s has a figure: %s", path, answer.Body)
		}
	}
	s.Call("GET", "/teams", nil).Says(200, `"snapshots":1}`)
	viewer := s.person("viewer")
	for _, path := range []string{"/sandboxes", b.Path(""), "/snapshots", "/team/quotas"} {
		viewer.Page(path).Says(200, "Measuring…")
	}
	s.cli().Prints("not measured yet", "snapshot", "ls")
	s.cli().Prints("not measured yet", "quota")
}

func TestAFullDiskQuotaRefusesWhatWouldAddUntilADelete(t *testing.T) {
	s := start(t)
	s.failedTemplate("earlier", object{})
	b, taken := s.occupied()
	s.setQuota(object{"disk_mib": 6})
	export := apitest.Forge(t, func(forgery) {})
	template := object{"name": "more", "build_spec": object{"from": absentImage}}
	for path, body := range map[string]any{
		"/sandboxes":                nil,
		b.Path("/fork"):             nil,
		b.Path("/snapshot"):         nil,
		taken.Path() + "/fork":      nil,
		"/sandboxes/import":         export,
		"/snapshots/import":         export,
		"/templates":                template,
		"/templates/earlier/builds": nil,
	} {
		s.Call("POST", path, body).Fails(429, "disk_quota_exceeded", "disk is 6.0 MiB, and it uses 8.0 MiB; delete snapshots")
	}
	s.Call("GET", "/templates/more", nil).Is(404)
	s.otherTeam().Call("POST", "/templates", template).Is(202)

	s.Call("DELETE", taken.Path(), nil).Is(204)
	s.Call("POST", "/templates", template).Is(202)
}

func TestABuildThatWaitsForASurveyHoldsUpNoOtherTeam(t *testing.T) {
	s, clock := startFrozen(t)
	b, small := s.paused(nil), s.paused(nil)
	s.putFile(store.Logs, b.ID, 3)
	eventually(t, "the survey", func() bool {
		clock.Advance(time.Minute)
		return s.Call("GET", "/teams", nil).Has(`"disk_mib":3,`)
	})
	s.setQuota(object{"disk_mib": 1})
	s.Call("DELETE", small.Path(""), nil).Is(204)
	full := core.Actor{TeamID: s.Team().ID, Role: core.Owner}
	other := core.Actor{TeamID: s.otherTeam().Team().ID, Role: core.Owner}

	// The bubble's time passes only while both calls wait.
	synctest.Test(t, func(t *testing.T) {
		refused := make(chan error)
		go func() {
			_, _, err := s.all.Templates.Create(t.Context(), full, core.TemplateSpec{
				Name: "more", Build: core.BuildSpec{From: absentImage},
			})
			refused <- err
		}()
		synctest.Wait()
		began := time.Now()
		if err := s.all.Templates.Delete(t.Context(), other, "absent"); !core.IsNotFound(err) || time.Since(began) > 0 {
			t.Errorf("another team's call gave %v after %s", err, time.Since(began))
		}
		if err := <-refused; core.CodeOf(err) != core.OverDiskQuota {
			t.Errorf("the build gave %v", err)
		}
	})
}

func TestAFullDiskQuotaLetsInACheckpointThatDisplacesAnother(t *testing.T) {
	s := start(t)
	b, _ := s.occupied()
	source := s.row(b)
	source.Timers.Checkpoints = &core.Checkpoints{IntervalSeconds: 60, Keep: 1}
	begin := func(id string) (core.Snapshot, error) {
		checkpoint := core.Snapshot{ID: id, TeamID: source.TeamID, SandboxID: b.ID, Node: source.Node, Automatic: true}
		return checkpoint, s.all.Quotas.BeginSnapshot(t.Context(), source, checkpoint)
	}
	first, err := begin("first")
	must(t, err, s.db.Snapshots.Finish(t.Context(), first, core.NetworkState{}))
	s.setQuota(object{"disk_mib": 1})
	_, err = begin("displacing")
	must(t, err)
	source.Timers.Checkpoints.Keep = 2
	if _, err := begin("one more"); core.CodeOf(err) != core.OverDiskQuota {
		t.Errorf("a checkpoint that displaces none gave %v", err)
	}
}

func TestASnapshotsNameCanBeCleared(t *testing.T) {
	s := start(t)
	b, member := s.paused(nil), s.person("member")
	for how, clearName := range map[string]func(path string){
		"null":     func(path string) { s.Call("PATCH", path, object{"name": nil}).Is(200) },
		"blank":    func(path string) { s.Call("PATCH", path, object{"name": " "}).Is(200) },
		"the form": func(path string) { member.Submit(path+"/settings", "name", "", "expiry", "unchanged").Is(200) },
	} {
		taken := s.namedSnapshot(b, "before")
		s.Call("PATCH", taken.Path(), object{"expires_in_seconds": 3600}).Says(200, `"name":"before"`)
		clearName(taken.Path())
		if now := apitest.Get[apitest.Snapshot](s.Client, taken.Path()); now.Name != nil {
			t.Errorf("after %s its name is %q", how, *now.Name)
		}
	}
}
