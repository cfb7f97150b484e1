package quick

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

const markup = `<img src=x onerror=alert(1)>`

var (
	anAgent = object{"name": "custom", "command": []string{"true"}}
	anyTag  = regexp.MustCompile(`<[^>]*>`)
)

// reads checks that a page has each of some texts, as a person would read them, and no markup from a guest.
func reads(page apitest.Answer, texts ...string) {
	page.T.Helper()
	if page.Is(200).Has(markup) {
		page.T.Errorf("%s has a guest's text as markup", page.What)
	}
	shown := strings.Join(strings.Fields(html.UnescapeString(anyTag.ReplaceAllString(string(page.Body), " "))), " ")
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			page.T.Errorf("%s does not say %q:\n%s", page.What, text, shown)
		}
	}
}

// omits checks that a page's source has none of some texts.
func omits(page apitest.Answer, texts ...string) {
	page.T.Helper()
	for _, text := range texts {
		if page.Is(200).Has(text) {
			page.T.Errorf("%s has %q", page.What, text)
		}
	}
}

func TestATrysPageHasEveryAttemptsResult(t *testing.T) {
	s := start(t)
	b := s.withRepo("port", core.Paused, nil)
	try := s.finishedTry(b,
		core.Findings{
			Changes: &core.ChangeCount{Files: 2, Added: 1200, Removed: 3},
			Check:   &core.CheckResult{Command: "make test", Status: core.CheckPassed, Output: "\x1b[32mall green\x1b[0m"},
		},
		core.Findings{
			Changes: &core.ChangeCount{Files: 1, Added: 7, Partial: true},
			Check:   &core.CheckResult{Command: "make test", Status: core.CheckFailed, ExitCode: new(2), Output: markup},
		},
		core.Findings{ChangesError: "no room " + markup, Check: &core.CheckResult{Status: core.CheckTimedOut}},
		core.Findings{Check: &core.CheckResult{Status: core.CheckNotRun, Output: "its memory was lost"}},
		core.Findings{},
	)
	member, viewer := s.person("member"), s.person("viewer")
	for _, p := range []apitest.Person{member, viewer} {
		reads(p.Page(try.Path("")),
			"Compare 5 attempts",
			"port-1 paused Succeeded Passed 1m $1.00 +1,200 −3 in 2 files", "Prompt 1 Message 1", "make test all green",
			"port-2 paused Succeeded Failed, exit 2 2m $2.00 at least +7 −0 in 1 file", "make test "+markup,
			"Timed out 3m $3.00 Not counted", "could not be counted: no room "+markup,
			"Did not run", "its memory was lost",
			"port-5 paused Succeeded — 5m $5.00 —", "emberbox pull port-5",
		)
		reads(p.Page(b.Path("/branches")), "5 attempts Prompt 1 1 of 5 passed Done")
	}
	page := member.Page(try.Path(""))
	if ticked := strings.Count(string(page.Body), " checked"); ticked != 4 || !page.Has(try.Attempts[4].Path("/keep")) {
		t.Errorf("%d attempts are ticked, or the last cannot be kept", ticked)
	}
	omits(page, "data-start")
	omits(viewer.Page(try.Path("")), "/keep", `name="id"`, "Compare files")
	omits(viewer.Page(b.Path("/branches")), "/tries/new")
}

func TestPickedSandboxesShowWhatIsKnownAndStayPaused(t *testing.T) {
	s := start(t)
	member, plain, gone := s.person("member"), s.paused(object{"name": "plain"}), s.paused(nil)
	passed := core.Findings{Check: &core.CheckResult{Status: core.CheckPassed}}
	attempt := s.finishedTry(plain, passed).Attempts[0]
	s.Call("DELETE", gone.Path(""), nil).Is(204)

	page := member.Page("/compare?id=" + plain.ID + "&id=" + gone.ID + "&id=" + attempt.SandboxID)
	reads(page, "Compare 2 sandboxes", "plain paused No run — — — —", "plain-1 paused Succeeded Passed 1m $1.00")
	omits(page, "data-start", "emberbox pull", "/keep")
	member.Page("/compare?id="+gone.ID).Says(404, "None of these sandboxes exists")
	member.Submit("/compare", "path", "/workspace").Says(400, "Tick 1 to 4 sandboxes")
}

func TestKeepNamesTheOtherAttemptsAndDeletesOnlyThose(t *testing.T) {
	s := start(t)
	member, b := s.person("member"), s.paused(object{"name": "port"})
	try := s.finishedTry(b, core.Findings{}, core.Findings{}, core.Findings{})
	kept := try.Attempts[1]
	s.Call("PATCH", try.Attempts[2].Path(""), object{"name": markup}).Is(204)
	left := func() (names []string) {
		for _, sb := range apitest.Get[[]apitest.Sandbox](s.Client, "/sandboxes") {
			names = append(names, sb.Name)
		}
		slices.Sort(names)
		return names
	}

	reads(member.Page(kept.Path("/keep")), "Keep port-2?", "stays. port-1 Paused "+markup+" Paused Cancel Delete 2 attempts")
	if len(left()) != 4 {
		t.Fatalf("the question alone left %q", left())
	}
	member.Submit(kept.Path("/keep")).Says(200, "Deleted port-1, ")
	if !slices.Equal(left(), []string{"port", "port-2"}) {
		t.Errorf("there is left %q", left())
	}
	omits(member.Page(try.Path("")), "/keep", "port-1")
	reads(member.Page(kept.Path("/keep")), "nothing to delete")
	member.Submit(b.Path("/keep")).Says(409, "not an attempt")
}

func TestTheTryFormNamesWhatIsWrong(t *testing.T) {
	s := start(t)
	member, b := s.person("member"), s.paused(object{"agent": anAgent})
	reads(member.Page(b.Path("/branches")), "Start a try")
	reads(member.Page(b.Path("/tries/new")), "Start the try")
	for want, pairs := range map[string][]string{
		"Write at least one prompt":       {"prompt", " \r\n", "prompt", ""},
		"Count must be between 1 and 100": {"prompt", "a", "count", "0"},
		"and count make 120":              {"prompt", "a", "prompt", " ", "prompt", "a", "models", "x, y z", "count", "20"},
		"has a time limit but no command": {"prompt", "a", "check", " ", "check_time_limit", "5m"},
		"must be a time with its unit":    {"prompt", "a", "check", "true", "check_time_limit", "5"},
		"“Check time limit” must be betw": {"prompt", "a", "check", "true", "check_time_limit", "0s"},
		"$” must be in dollars":           {"prompt", "a", "cost_limit", "lots"},
	} {
		member.Submit(b.Path("/tries"), pairs...).Says(400, want)
	}

	agentless := s.paused(nil)
	omits(member.Page(agentless.Path("/branches")), "Start a try")
	reads(member.Page(agentless.Path("/tries/new")), "This sandbox has no agent")
	member.Submit(b.Path("/fork"), "name", "two\nlines").Says(400, "control character")
}

func TestTheEventsOfRepositoriesAndTriesReadWell(t *testing.T) {
	s := start(t)
	b := s.paused(nil)
	sb, by := s.row(b), core.Server(s.Team().ID, core.ByTryDone)
	s.all.History.Note(t.Context(), sb, by, core.DidAddRepo, "path", "/workspace/site", "branch", "", "commit", firstCommit)
	s.all.History.Note(t.Context(), sb, by, core.DidStartTry, "try_id", "a", "snapshot_id", "b", "attempts", "3")
	s.all.History.Note(t.Context(), sb, by, core.DidPause)
	reads(s.person("viewer").Page(b.Path("/events")),
		"Repository added /workspace/site · 0123456789ab", "Try started 3 attempts", "End of the try Paused")
}
