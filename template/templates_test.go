package template

import (
	"fmt"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/template/recipe"
	"emberbox/vm/store"
)

func TestATemplateIsFoundByAnyOfItsNames(t *testing.T) {
	f := newFixture(t)
	mine := f.addReady("mine", fromBase)
	f.addReady("opencode", fromBase)
	asTyped := " Mine\n"
	for ref, want := range map[string]string{
		asTyped:                    "mine",
		strings.ToUpper(mine.ID):   "mine",
		"base":                     "emberbox/base",
		"superserve/base":          "emberbox/base",
		"codex":                    "emberbox/codex",
		f.get("emberbox/codex").ID: "emberbox/codex",
		"opencode":                 "opencode",
		"emberbox/opencode":        "emberbox/opencode",
	} {
		if got := f.get(ref).Name; got != want {
			t.Errorf("%q is %s, want %s", ref, got, want)
		}
	}

	other, err := f.db.Teams.Create(t.Context(), "other")
	must(t, err)
	for _, ref := range []string{"mine", mine.ID, f.get("codex").ID, "emberbox/mine"} {
		_, err := f.Get(t.Context(), core.Actor{TeamID: other.ID, Role: core.Owner}, ref)
		wantError(t, "another team's "+ref, err, core.NotFound, "there is no template")
	}
}

func TestASystemTemplateIsReadyOnlyIfBuiltFromThePresentRecipe(t *testing.T) {
	f := newFixture(t)
	unbuilt := f.get("codex")
	if unbuilt.Status() != core.TemplatePending || f.get("base").Status() != core.TemplateReady {
		t.Fatalf("at first codex is %s, and base is %s", unbuilt.Status(), f.get("base").Status())
	}
	built := f.addReady(unbuilt.Name, unbuilt.Spec)
	if got := f.get(unbuilt.ID); got.Ready.ID != built.Ready.ID {
		t.Errorf("once built, its ready build is %q", got.Ready.ID)
	}

	olderRecipe := built
	olderRecipe.Ready.Recipe = "0"
	olderSpec := built
	olderSpec.Ready.SpecHash = fromBase.Hash()
	for name, stored := range map[string]core.Template{"recipe": olderRecipe, "spec": olderSpec} {
		f.save(stored)
		if got := f.get("codex"); got.Ready.ID != "" || got.Latest.ID != built.Latest.ID {
			t.Errorf("with an older %s, its builds are %q and %q", name, got.Ready.ID, got.Latest.ID)
		}
	}
}

func TestListing(t *testing.T) {
	f := newFixture(t)
	f.addReady("web/b", fromBase)
	f.addReady("web/a", fromBase)
	f.addReady("emberbox/codex", f.get("codex").Spec)
	f.addReady(core.CachedPrefix+"1", fromBase)
	f.addReady("tools", fromBase)
	own := []core.TemplateOwner{core.TeamTemplate}
	all := 3 + len(recipe.System)

	f.wantList(f.member, core.TemplateFilter{Page: core.Page{Limit: 5}}, all,
		"tools", "emberbox/codex", "web/a", "web/b", "emberbox/base")
	f.wantList(f.member, core.TemplateFilter{Page: core.Page{Offset: 2, Limit: 1}}, all, "web/a")
	f.wantList(f.member, core.TemplateFilter{Owners: own, Ascending: true}, 3, "web/b", "web/a", "tools")
	f.wantList(f.member, core.TemplateFilter{Owners: own, Sort: "name", Ascending: true}, 3, "tools", "web/a", "web/b")
	f.wantList(f.member, core.TemplateFilter{Prefix: " WEB/"}, 2, "web/a", "web/b")
	f.wantList(f.member, core.TemplateFilter{Query: "ool"}, 1, "tools")
	f.wantList(f.member, core.TemplateFilter{Owners: []core.TemplateOwner{core.CachedTemplate}}, 1, core.CachedPrefix+"1")

	restricted := f.member
	restricted.Restricted = true
	restricted.Ceiling.Templates = []string{"web/a"}
	f.wantList(restricted, core.TemplateFilter{Owners: own}, 1, "web/a")
	_, err := f.Get(t.Context(), restricted, "tools")
	wantError(t, "a template outside the ceiling", err, core.NotFound, `there is no template "tools"`)
}

func TestANewTemplatesSourceAndSize(t *testing.T) {
	f := newFixture(t)
	large := f.addReady("large", fromBase)
	large.Size = core.NamedSizes["large"]
	f.makeReady(large)
	codex := &core.AgentSpec{Name: "codex"}
	for name, row := range map[string]struct {
		spec   core.BuildSpec
		parent string
		size   core.Size
	}{
		"an image":                {core.BuildSpec{From: "images.test/tools"}, "", core.DefaultSize},
		"an image with an agent":  {core.BuildSpec{From: "images.test/tools", Agent: codex}, "", recipe.AgentSize},
		"a system name as image":  {core.BuildSpec{From: "Superserve/base"}, core.BaseTemplate, core.DefaultSize},
		"a short name":            {core.BuildSpec{FromTemplate: "codex"}, "emberbox/codex", recipe.AgentSize},
		"a large parent's id":     {core.BuildSpec{FromTemplate: large.ID}, "large", large.Size},
		"an agent on a large one": {core.BuildSpec{FromTemplate: "large", Agent: codex}, "large", large.Size},
	} {
		got, err := f.PlanCreate(t.Context(), f.member, core.TemplateSpec{Name: "new", Build: row.spec})
		if err != nil || got.Spec.FromTemplate != row.parent || (got.Spec.From == "") == (row.parent == "") {
			t.Errorf("%s: it starts from %q or %q (%v)", name, got.Spec.From, got.Spec.FromTemplate, err)
		}
		if got.Size != row.size {
			t.Errorf("%s: got %s, want %s", name, got.Size, row.size)
		}
	}
	if f.exists("new") {
		t.Error("a plan was stored")
	}
}

func TestCreatesThatAreRefused(t *testing.T) {
	f := newFixture(t)
	f.create("pending", fromBase)
	team, err := f.db.Teams.Get(t.Context(), f.member.TeamID)
	must(t, err)
	team.Quota.VCPU = 2
	must(t, f.db.Teams.Save(t.Context(), team))
	for text, row := range map[string]struct {
		spec core.TemplateSpec
		code core.Code
	}{
		"already":              {core.TemplateSpec{Name: "Pending", Build: core.BuildSpec{From: "other"}}, core.Conflict},
		"the system's":         {core.TemplateSpec{Name: "emberbox/mine", Build: fromBase}, core.BadRequest},
		"from: ":               {core.TemplateSpec{Name: "a", Build: core.BuildSpec{From: "not an image"}}, core.BadRequest},
		"there is no template": {core.TemplateSpec{Name: "a", Build: core.BuildSpec{FromTemplate: "none"}}, core.NotFound},
		"not ready yet":        {core.TemplateSpec{Name: "a", Build: core.BuildSpec{FromTemplate: "pending"}}, core.Conflict},
		"whole quota": {
			core.TemplateSpec{Name: "a", Build: fromBase, SizeRequest: core.SizeRequest{VCPU: new(4)}}, core.TooManySandboxes,
		},
	} {
		_, _, err := f.Create(t.Context(), f.member, row.spec)
		wantError(t, "a create", err, row.code, text)
	}

	sound := core.TemplateSpec{Name: "a", Build: fromBase}
	_, _, err = f.Create(t.Context(), core.Actor{TeamID: team.ID, Role: core.Viewer}, sound)
	wantError(t, "a viewer's create", err, core.Forbidden, "")
	f.config.Host.SetDraining(true)
	_, _, err = f.Create(t.Context(), f.member, sound)
	wantError(t, "a create on a drained host", err, core.Draining, "")
	if f.exists("a") {
		t.Error("a refused template was stored")
	}
}

// addRows stores templates that have never been built.
func (f *fixture) addRows(owner core.TemplateOwner, prefix string, count int) {
	for i := range count {
		name := fmt.Sprint(prefix, i)
		f.save(core.Template{ID: name, TeamID: f.member.TeamID, Name: name, Owner: owner, CreatedAt: f.clock.Now()})
	}
}

func TestATeamsOwnTemplatesAreLimited(t *testing.T) {
	f := newFixture(t)
	f.addRows(core.TeamTemplate, "own-", core.MaxTemplates-1)
	f.addRows(core.CachedTemplate, core.CachedPrefix, 1)
	f.create("last", fromBase)
	_, _, err := f.Create(t.Context(), f.member, core.TemplateSpec{Name: "more", Build: fromBase})
	wantError(t, "one too many", err, core.TooManyTemplates, "delete some")
}

func TestOnlyAnUnusedTemplateIsDeleted(t *testing.T) {
	f := newFixture(t)
	f.create("pending", fromBase)
	f.addSandbox(f.addReady("used", fromBase), core.Paused)
	for ref, text := range map[string]string{"codex": "the system's", "pending": "being built", "used": "has sandboxes (1)"} {
		wantError(t, ref, f.Delete(t.Context(), f.member, ref), core.Conflict, text)
	}

	unused := f.addReady("unused", fromBase)
	f.addSandbox(unused, core.Failed)
	f.put(store.Images, f.WarmImage(unused, unused.Size))
	if !f.IsWarm(unused, unused.Size) {
		t.Fatal("it is not warm to begin with")
	}
	must(t, f.Delete(t.Context(), f.member, "unused"))
	if f.exists("unused") {
		t.Error("its row is left")
	}
	f.wantFiles(false, map[store.Area]string{
		store.Templates: unused.Ready.ID, store.Builds: unused.Ready.ID, store.Images: f.WarmImage(unused, unused.Size),
	})
}

func (f *fixture) wantFiles(want bool, names map[store.Area]string) {
	f.t.Helper()
	for area, name := range names {
		if got := f.store.Has(area, name); got != want {
			f.t.Errorf("%s/%s is there: %t, want %t", area, name, got, want)
		}
	}
}
