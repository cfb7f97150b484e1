package quick

import (
	"maps"
	"net/url"
	"slices"
	"testing"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
)

// seedRow gives the first team the row of a sandbox, with what no create can ask for.
func (s *server) seedRow(status core.Status, edit func(*core.Sandbox)) apitest.Sandbox {
	s.t.Helper()
	now := s.clock.Now()
	row := core.Sandbox{
		ID: uuid.NewString(), TeamID: s.Team().ID, Name: "seeded", Status: status, Size: testenv.Size,
		PreviewAccess: core.PrivateAccess, Node: s.store.InstallID, Epoch: 1, CreatedAt: now, Since: now,
	}
	edit(&row)
	must(s.t, s.db.Sandboxes.Add(s.t.Context(), &core.Draft{Edit: core.Edit{Sandbox: row}}))
	return apitest.Get[apitest.Sandbox](s.Client, "/sandboxes/"+row.ID)
}

func (s *server) hasLabels(b apitest.Sandbox, want map[string]string) {
	s.t.Helper()
	if got := s.row(b).Metadata; !maps.Equal(got, want) {
		s.t.Errorf("the labels are %q, want %q", got, want)
	}
}

// createInTheForm submits the form for a new sandbox. The sandbox gets its row, and then fails to start.
func (s *server) createInTheForm(p apitest.Person, name string, pairs ...string) apitest.Sandbox {
	s.t.Helper()
	p.Submit("/sandboxes", append(pairs, "name", name)...).Is(200)
	return apitest.Get[[]apitest.Sandbox](s.Client, "/sandboxes?q="+name)[0]
}

func TestLabelsCanBeSetEverywhere(t *testing.T) {
	s := start(t)
	member, c := s.person("member"), s.cli()
	made := s.createInTheForm(member, "made", "labels", "owner = Zoé Müller\r\n\r\nlr=0.01")
	s.hasLabels(made, map[string]string{"owner": "Zoé Müller", "lr": "0.01"})

	b := s.paused(object{"metadata": object{"a": "1", "note": "two\nlines"}})
	const shown = "a=1\r\n" + `note="two\nlines"`
	member.Page(b.Path("/settings")).Says(200, "a=1\nnote=&#34;two\\nlines&#34;</textarea>")
	c.Run("update", b.Name, "--label", "cli=yes", "-m", "a=2", "--metadata", "old=flag")
	// The form is older than that update, and changes only what was edited in it.
	member.Submit(b.Path("/settings"), "was.labels", shown, "labels", shown+"\r\nform=yes").Says(200, "Saved")
	s.hasLabels(b, map[string]string{"a": "2", "note": "two\nlines", "cli": "yes", "old": "flag", "form": "yes"})
	member.Submit(b.Path("/settings"), "was.labels", shown, "labels", "").Is(200)
	member.Submit(b.Path("/settings"), "labels", "draft", "name", "other").Says(400, "“Labels” takes name=value")
	c.Prints(b.Name, "ls", "--label", "form=yes")
	c.Fails(1, "no label named", "update", b.Name, "--remove-label", "a")
	c.Run("update", b.Name, "--remove-label", "cli", "--remove-label", "old", "--remove-label", "form")
	s.hasLabels(b, nil)
}

func TestSearchFindsWhatARowShows(t *testing.T) {
	s := start(t)
	viewer := s.person("viewer")
	all := []apitest.Sandbox{
		s.paused(object{"name": "lr=0.01"}),
		s.paused(object{"name": "hers", "metadata": object{"owner": "Zoé Müller", "run": "7", "x": "1", "z": "50%"}}),
		s.paused(object{"name": "his", "metadata": object{"owner": "Émile", "run": "70"}}),
	}
	for query, want := range map[string][]string{
		"lr=0.01": {"lr=0.01"}, "owner=Zoé Müller": {"hers"}, " müller ": {"hers"}, "OWNER=Émile": {"his"}, "run=7": {"hers"},
		"run=70 HIS": {"his"}, "owner": {"hers", "his"}, "%": {"hers"}, "run=7 his": nil, "": {"lr=0.01", "hers", "his"},
	} {
		page := viewer.Page("/sandboxes?q=" + url.QueryEscape(query)).Is(200)
		for _, b := range all {
			if found := page.Has("row-" + b.ID); found != slices.Contains(want, b.Name) {
				t.Errorf("%q finds %s: %v", query, b.Name, found)
			}
		}
	}
	reads(viewer.Page("/sandboxes"), "run=7 x=1 +1 more")
}

func TestTimersAndLimitsTakeOffAndRefuseZero(t *testing.T) {
	s := start(t)
	member := s.person("member")
	b := s.paused(object{"agent": "codex", "timeout_seconds": 600, "checkpoints": object{"interval_seconds": 600, "keep": 3}})
	member.Submit(b.Path("/settings"), "auto_pause", "0").Says(400, "“Pause after running for” must be more than 0")
	member.Submit(b.Path("/settings"), "was.auto_pause", "10m", "auto_pause", " Off ",
		"was.checkpoint_interval", "10m", "checkpoint_interval", "off",
		"was.checkpoints_kept", "3", "checkpoints_kept", "3").Is(200)
	if got := s.row(b).Timers; got != (core.Timers{}) {
		t.Errorf("the timers are %+v", got)
	}
	for _, form := range []string{b.Path("/settings"), "/sandboxes"} {
		member.Submit(form, "checkpoints_kept", "9").Says(400, "“Checkpoints to keep” needs a time")
	}
	for field, zero := range map[string]string{"cost_limit": "0.00", "token_limit": "0", "time_limit": "0s"} {
		member.Submit(b.Path("/runs"), "prompt", "go", field, zero).Says(400, "must be more than 0")
	}
}

func TestAPausedSandboxSaysSoAndWhy(t *testing.T) {
	s := start(t)
	member, b := s.person("member"), s.paused(nil)
	reads(member.Page(b.Path("/previews")), "This sandbox is paused", "Resume")
	member.Submit(b.Path("/previews"), "port", "3000", "access", "private").Is(200)
	reads(member.Page(b.Path("/previews")), "3000 The sandbox is paused")

	pause := core.Edit{Sandbox: s.row(b), By: core.Server(s.Team().ID, core.ByIdle)}
	must(t, s.db.Events.Add(t.Context(), *pause.Record(core.DidPause)))
	reads(member.Page(b.Path("")), "Paused because it was idle")
}
