package quick

import (
	"html"
	"regexp"
	"slices"
	"testing"

	"github.com/google/uuid"

	"emberbox/core"
)

// readyTemplate gives the first team the row of a template that has been built. It has no disk.
func (s *server) readyTemplate(name string, owner core.TemplateOwner, spec core.BuildSpec) core.Template {
	s.t.Helper()
	now := s.clock.Now()
	t := core.Template{
		ID: uuid.NewString(), TeamID: s.Team().ID, Name: name, Owner: owner, Size: core.DefaultSize, Spec: spec, CreatedAt: now,
	}
	t.Ready = core.Build{
		ID: uuid.NewString(), TemplateID: t.ID, Status: core.BuildReady, SpecHash: spec.Hash(), Size: t.Size,
		CreatedAt: now, EndedAt: now,
	}
	if spec.Agent != nil {
		t.Ready.Product.Agent = *spec.Agent
	}
	t.Latest = t.Ready
	must(s.t, s.db.Templates.Save(s.t.Context(), t))
	return t
}

func TestTheTemplateFormReadsStepsAsTheyWereMeant(t *testing.T) {
	s := start(t)
	member := s.person("member")
	form := func(steps ...string) []string {
		pairs := []string{"name", "steps", "source", "image", "image", absentImage}
		for step := range slices.Chunk(steps, 2) {
			pairs = append(pairs, "step_kind", step[0], "step", step[1])
		}
		return pairs
	}
	// An empty row and a row of two variables must not shift the number in an error.
	member.Submit("/templates", form("run", "", "env", "A=1\r\nB=2", "run", "", "user", "Not A Name")...).
		Says(400, "Step 4: a user")
	member.Submit("/templates", form("workdir", "/a\r\n/b")...).Says(400, "Step 1: this kind of step takes one line")
	member.Submit("/templates", form("env", "A=first line\r\nsecond line")...).Says(400, "NAME=value, one on each line")
	member.Submit("/templates", form("env", "export A=1")...).Says(400, "NAME=value")

	member.Submit("/templates", form("env", "A = b c\r\n\r\nD=e=f")...).Is(200)
	s.hasSpec("steps", core.BuildSpec{From: s.endedSpec("steps").From, Steps: []core.Step{
		{Env: &core.StepEnv{Key: "A", Value: "b c"}}, {Env: &core.StepEnv{Key: "D", Value: "e=f"}},
	}})
}

func TestOnlyLinesTypedIntoTheFormStopAtAFailure(t *testing.T) {
	s := start(t)
	member := s.person("member")
	const stored = "grep -q a b\necho goes on"
	made := s.failedTemplate("lines", object{"steps": []object{{"run": stored}}})
	page := "/templates/" + made.ID + "/settings"
	want := core.BuildSpec{From: s.endedSpec("lines").From, Steps: []core.Step{
		{Run: stored}, {Run: "cd /app && npm ci || exit\necho done"},
	}}
	member.Submit(page, "source", "image", "image", absentImage, "size", "unchanged",
		"step_kind", "run", "step", "grep -q a b\r\necho goes on",
		"step_kind", "run", "step", "cd /app && npm ci\r\necho done").Is(200)
	s.hasSpec("lines", want)
	member.Page(page).Says(200, "npm ci || exit")
	submitTemplateForm(member, page).Is(200)
	s.hasSpec("lines", want)
}

func TestAFailedRebuildIsToldApartFromTheBuildInUse(t *testing.T) {
	s := start(t)
	member := s.person("member")
	app := s.readyTemplate("app", core.TeamTemplate, core.BuildSpec{From: absentImage})
	page := "/templates/" + app.ID
	omits(member.Page(page), "not in use")
	omits(member.Page(page+"/settings"), `<option value="`+app.ID)
	submitTemplateForm(member, page+"/settings", "source", "template", "template", app.ID).Says(400, "cannot start from itself")

	submitTemplateForm(member, page+"/settings", "step", "false").Is(200)
	s.endedSpec(app.Name)
	reads(member.Page("/templates"), "Ready, rebuild failed")
	reads(member.Page(page), "New sandboxes still start from build "+app.Ready.ID[:8], "which is not in use")
}

var offeredAgent = regexp.MustCompile(`name="was.agent" value="([^"]*)"`)

func TestACachedImageOffersItsCustomAgentsCommand(t *testing.T) {
	s := start(t)
	member := s.person("member")
	spec := core.BuildSpec{From: absentImage, Agent: &core.AgentSpec{Name: core.CustomAgent}}
	cached := s.readyTemplate(core.CachedPrefix+"0123", core.CachedTemplate, spec)
	s.Call("POST", "/sandboxes", object{"from_template": cached.ID}).Fails(400, "bad_request", "give that agent's command")
	member.Page("/sandboxes/new?template="+cached.ID).Says(200, `<option value="custom" selected`)

	command := []string{"my-agent", "--task", "{prompt}", "two words"}
	s.seedRow(core.Paused, func(sb *core.Sandbox) {
		sb.Origin.TemplateID = cached.ID
		sb.Agent.Spec = core.AgentSpec{Name: core.CustomAgent, Command: command}
	})
	page := member.Page("/sandboxes/new?template=" + cached.ID)
	reads(page, "my-agent --task {prompt}")
	offered := html.UnescapeString(string(offeredAgent.FindSubmatch(page.Body)[1]))
	made := s.createInTheForm(member, "again", "template", cached.ID, "agent", "custom", "was.agent", offered)
	if got := s.row(made).Agent.Spec.Command; !slices.Equal(got, command) {
		t.Errorf("the command is %q", got)
	}
}
