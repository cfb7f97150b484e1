package quick

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/testenv/apitest"
)

// ran gives a sandbox the row of a run that has begun, and has just ended with a failure, or with nil, well.
func (s *server) ran(b apitest.Sandbox, prompt string, failure *core.Error) core.Run {
	s.t.Helper()
	run := core.Run{
		ID: uuid.NewString(), SandboxID: b.ID, Agent: "custom", CreatedAt: time.Now(), StartedAt: time.Now(),
		Spec:  core.RunSpec{Prompt: prompt, Budget: core.Budget{Tokens: 100, Seconds: 60}, Args: []string{"--key=hidden"}},
		Tally: core.Tally{Message: "Answer to " + prompt},
	}
	run.End(failure)
	must(s.t, s.db.Runs.Save(s.t.Context(), &core.Edit{Sandbox: s.row(b)}, run))
	return run
}

// moment gives a sandbox the rows of a snapshot, with its conversation.
func (s *server) moment(b apitest.Sandbox) core.Snapshot {
	s.t.Helper()
	source := s.row(b)
	taken := core.Snapshot{
		ID: uuid.NewString(), TeamID: source.TeamID, SandboxID: b.ID, Agent: source.Agent, Node: source.Node,
		CreatedAt: time.Now(),
	}
	must(s.t, s.db.Snapshots.Begin(s.t.Context(), taken))
	must(s.t, s.db.Snapshots.Finish(s.t.Context(), taken, core.NetworkState{}))
	return taken
}

// rewind stores what a rollback does, which needs no VM for a paused sandbox.
func (s *server) rewind(b apitest.Sandbox, to core.Snapshot) {
	s.t.Helper()
	edit := &core.Edit{Sandbox: s.row(b)}
	edit.Record(core.DidRollBack, "snapshot_id", to.ID)
	must(s.t, s.db.Sandboxes.Rewind(s.t.Context(), edit, &to))
}

// runsRead checks a list of the API, as each run's prompt and outcome.
func runsRead(c apitest.Client, path, want string) {
	c.T.Helper()
	var got []string
	for _, run := range apitest.Get[[]api.Run](c, path) {
		got = append(got, run.Prompt+" "+api.Outcome(run.Status, run.Undone))
	}
	if strings.Join(got, "; ") != want {
		c.T.Errorf("%s lists %q, want %q", path, got, want)
	}
}

var overBudget = &core.Error{Code: core.OverBudget, Message: "the run went past its budget of 100 tokens"}

func TestAnyRunThatDidNotSucceedIsContinuedOnceWithItsNewLimits(t *testing.T) {
	// A starting sandbox queues prompts without a VM, and stays so while the clock stands still.
	s, _ := startFrozen(t)
	b, member := s.seed(s.Client, core.Starting, object{"agent": anAgent}), s.person("member")
	byPage, byAPI, byCLI := s.ran(b, "A", overBudget), s.ran(b, "B", overBudget), s.ran(b, "C", overBudget)
	s.ran(b, "D", nil)
	offers := func(want int) {
		t.Helper()
		if got := strings.Count(string(member.Page(b.Path("/agent")).Body), "/runs/continue"); got != want {
			t.Errorf("Continue is offered %d times, want %d", got, want)
		}
	}
	offers(3)

	member.Submit(b.Path("/runs/continue"), "run", byPage.ID, "token_limit", "many").Says(400, "a whole number")
	member.Submit(b.Path("/runs/continue"), "run", byPage.ID, "token_limit", "5000").Says(200, "at most 5,000 tokens · 1m")
	member.Submit(b.Path("/runs/continue"), "run", byPage.ID).Says(409, "continued already")
	offers(2)
	reads(member.Page(b.Path("/agent")), "Continued in a later run")

	path := b.Path("/runs/" + byAPI.ID + "/continue")
	s.Call("POST", path, object{"budget": object{"tokens": -1}}).Fails(400, "bad_request", "negative")
	const callers = 6
	statuses := make(chan int, callers)
	for range callers {
		go func() { statuses <- s.Call("POST", path, object{"budget": object{"tokens": 0, "cost_usd": 2}}).Status }()
	}
	counts := map[int]int{}
	for range callers {
		counts[<-statuses]++
	}
	if counts[201] != 1 || counts[409] != callers-1 {
		t.Errorf("calls at the same time were answered with %v", counts)
	}

	s.cli().Prints("queued", "run", b.ID, "--continue", byCLI.ID, "--max-time", "1h", "--detach")
	s.cli().Fails(1, "continued already", "run", b.ID, "--continue", byCLI.ID)
	for id, want := range map[string]core.Budget{
		byAPI.ID: {CostUSD: 2, Seconds: 60},
		byCLI.ID: {Tokens: 100, Seconds: 3600},
	} {
		earlier := apitest.Get[api.Run](s.Client, b.Path("/runs/"+id))
		next := apitest.Get[api.Run](s.Client, b.Path("/runs/"+earlier.ContinuedBy))
		if next.Budget != want || next.Continues != id {
			t.Errorf("%s was continued by %+v, want the budget %+v", earlier.Prompt, next, want)
		}
	}
	offers(0)

	last := s.ran(b, "E", overBudget)
	field := tokenLimitField.Find(member.Page(b.Path("/agent")).Body)
	if field == nil || bytes.Contains(field, []byte("number")) {
		t.Errorf("a browser cannot type off into %q", field)
	}
	member.Submit(b.Path("/runs/continue"), "run", last.ID, "token_limit", "0").Says(400, "type off")
	member.Submit(b.Path("/runs/continue"), "run", last.ID, "token_limit", "off", "time_limit", "off").Says(200, "no limits")
}

var tokenLimitField = regexp.MustCompile(`<input[^>]*name="token_limit"[^>]*>`)

// forkWithoutPast gives a sandbox a paused fork that has inherited no runs, as the first release made them.
func (s *server) forkWithoutPast(b apitest.Sandbox) apitest.Sandbox {
	fork := &core.Draft{Edit: core.Edit{Sandbox: s.row(b)}}
	fork.ID = uuid.NewString()
	fork.ParentID = b.ID
	fork.CreatedAt = time.Now()
	must(s.t, s.db.Sandboxes.Add(s.t.Context(), fork))
	return apitest.Get[apitest.Sandbox](s.Client, "/sandboxes/"+fork.ID)
}

func TestARollbackToAForksSnapshotSparesTheRunsThatTheForkHas(t *testing.T) {
	s := start(t)
	b := s.paused(object{"agent": anAgent})
	s.ran(b, "A", nil)
	early := s.moment(b)
	s.ran(b, "B", nil)
	withB := s.forkWithoutPast(b)
	s.rewind(b, early)
	s.ran(b, "C", nil)
	during := core.Run{
		ID: uuid.NewString(), SandboxID: b.ID, CreatedAt: time.Now(), StartedAt: time.Now(), Spec: core.RunSpec{Prompt: "D"},
	}
	withC := s.forkWithoutPast(s.forkWithoutPast(b))
	during.End(nil)
	must(t, s.db.Runs.Save(t.Context(), &core.Edit{Sandbox: s.row(b)}, during))
	s.ran(b, "E", nil)

	const ofC = "E succeeded, undone; D succeeded, partly undone; C succeeded; B succeeded, undone; A succeeded"
	s.rewind(b, s.moment(withC))
	runsRead(s.Client, b.Path("/runs"), ofC)
	s.rewind(b, s.moment(withB))
	runsRead(s.Client, b.Path("/runs"), "E succeeded, undone; D succeeded, undone; C succeeded, undone; B succeeded; A succeeded")
	s.rewind(b, s.moment(withC))
	runsRead(s.Client, b.Path("/runs"), ofC)
}

func TestARollbackUndoesRunsAndAnotherBringsThemBack(t *testing.T) {
	s := start(t)
	b, member := s.paused(object{"agent": anAgent}), s.person("member")
	s.ran(b, "A", nil)
	early := s.moment(b)
	second := s.ran(b, "B", nil)
	late := s.moment(b)

	s.rewind(b, early)
	runsRead(s.Client, b.Path("/runs"), "B succeeded, undone; A succeeded")
	reads(member.Page(b.Path("/agent")), "A rollback undid this run. The sandbox no longer has that work.", "Undone")
	reads(member.Page("/compare?id="+b.ID), "Answer to A")
	s.cli().Prints("succeeded, undone", "runs", b.ID)
	member.Page(b.Path("/branches")).Says(200, "queued prompts then start on the old files")

	s.ran(b, "C", nil)
	aside := s.moment(b)
	s.rewind(b, late)
	runsRead(s.Client, b.Path("/runs"), "C succeeded, undone; B succeeded; A succeeded")
	s.rewind(b, aside)
	runsRead(s.Client, b.Path("/runs"), "C succeeded; B succeeded, undone; A succeeded")

	during := early
	during.Processes = []core.Process{{ID: second.ID, Run: &core.Run{Status: core.RunRunning}}}
	s.rewind(b, during)
	runsRead(s.Client, b.Path("/runs"), "C succeeded, undone; B succeeded, partly undone; A succeeded")

	// A snapshot that has no stored conversation goes by the times.
	s.rewind(b, late)
	s.rewind(b, core.Snapshot{SandboxID: b.ID, CreatedAt: early.CreatedAt})
	runsRead(s.Client, b.Path("/runs"), "C succeeded, undone; B succeeded, undone; A succeeded")
}

func TestAnInheritedConversationOutlivesItsSourceAndIsHiddenWithIt(t *testing.T) {
	s := start(t)
	parent, member := s.paused(object{"name": "trunk", "agent": anAgent}), s.person("member")
	for i := range 12 {
		s.ran(parent, fmt.Sprintf("Prompt %02d", i), nil)
	}
	taken := s.moment(parent)
	s.ran(parent, "After the snapshot", nil)
	b := s.paused(object{"agent": anAgent})
	s.ran(b, "Before the rollback", nil)
	s.rewind(b, taken)
	s.ran(b, "Its own", nil)

	inherited := b.Path("/runs?before_fork=true&limit=2")
	runsRead(s.Client, b.Path("/runs"), "Its own succeeded; Before the rollback succeeded, undone")
	runsRead(s.Client, inherited, "Prompt 11 succeeded; Prompt 10 succeeded")
	s.cli().Prints("Prompt 00", "runs", b.ID, "--before-fork")
	page := member.Page(b.Path("/agent"))
	reads(page, "2 runs · 12 inherited", "Prompt 04", "in trunk", "Its own runs begin here. Before the rollback", "Earlier runs")
	page.Says(200, parent.ID+"/runs/")
	omits(page, "Prompt 03", "After the snapshot")
	earlier := member.Page(b.Path("/agent?offset=10"))
	reads(earlier, "Prompt 00", "Prompt 03")
	omits(earlier, "Prompt 04", "Earlier runs", "begin here")
	if runs, err := s.db.Runs.Inherited(t.Context(), b.ID); err != nil || runs[0].Spec.Args != nil {
		t.Errorf("the copy is %+v: %v", runs[0], err)
	}

	restricted, key := s.NewKey(object{"restricted": true})
	s.Call("POST", b.Path("/shares"), object{"key": key.ID}).Is(200)
	runsRead(restricted, inherited, "")
	s.Call("POST", parent.Path("/shares"), object{"key": key.ID}).Is(200)
	runsRead(restricted, inherited, "Prompt 11 succeeded; Prompt 10 succeeded")

	s.Call("DELETE", parent.Path(""), nil).Is(204)
	s.Call("DELETE", "/snapshots/"+taken.ID, nil).Is(204)
	reads(member.Page(b.Path("/agent")), "in trunk, which was deleted", "Answer to Prompt 11")
	newest := apitest.Get[[]api.Run](s.Client, inherited)[0]
	reads(member.Page(b.Path("/agent?run="+newest.ID)), "Answer to Prompt 11")

	s.Call("DELETE", b.Path(""), nil).Is(204)
	for _, subject := range []string{taken.ID, b.ID} {
		if left, err := s.db.Runs.PastOfSnapshot(t.Context(), subject); err != nil || len(left.ForFork()) > 0 {
			t.Errorf("after the deletes, %d runs are left: %v", len(left.ForFork()), err)
		}
	}
}

func TestCompareShowsTheLastRunThatRanAndNamesAFailedSandbox(t *testing.T) {
	s := start(t)
	b, member := s.paused(object{"name": "good", "agent": anAgent}), s.person("member")
	s.ran(b, "The work", nil)
	queued := s.queuedRun(b)
	failed := s.seed(s.Client, core.Failed, object{"name": "broken"})
	for range 2 {
		page := member.Page("/compare?id=" + b.ID + "&id=" + failed.ID)
		reads(page, "good paused Succeeded", "Answer to The work", "It failed to start, so it has no files")
		omits(page, queued.Spec.Prompt)
		s.Call("POST", b.Path("/runs/"+queued.ID+"/cancel"), nil).Is(200)
	}
	member.Submit("/compare?id="+failed.ID, "path", "/workspace").Says(409, `"broken" failed to start`)
}

func TestTheAgentsPageHasNoWordOfTheAPI(t *testing.T) {
	s := start(t)
	b, member := s.paused(object{"agent": object{"name": "codex"}}), s.person("member")
	s.ran(b, "A", &core.Error{Code: core.Interrupted, Message: "continue it, or fork with keep_run"})
	reads(member.Page(b.Path("/agent")), "fork again and keep the run going")
	member.Submit(s.paused(nil).Path("/runs"), "prompt", "hello").Says(409, "create one that has an agent (claude-code, ")
}
