package confine_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress/rules"
	"emberbox/testenv"
)

// scene is a team with a member, and a restricted key whose ceiling has *.good.test and the secret MINE.
type scene struct {
	confine.Guard
	t           *testing.T
	db          *db.DB
	member, key core.Actor
}

func newScene(t *testing.T) scene {
	database, err := db.OpenSQLite(filepath.Join(t.TempDir(), "db"))
	testenv.Must(t, err)
	t.Cleanup(func() { database.Close() })
	team, err := database.Teams.First(t.Context())
	ceiling := core.Ceiling{AllowOut: []string{"*.good.test"}, Secrets: []string{"MINE"}, Templates: []string{"listed"}}
	key := core.Key{ID: "key", TeamID: team, Role: core.Member, Restricted: true, Ceiling: ceiling}
	testenv.Must(t, err, database.Keys.Add(t.Context(), key, "hash"))
	return scene{confine.New(database), t, database, core.Actor{TeamID: team, Role: core.Member, MemberID: "member"}, key.Actor()}
}

func allowing(texts ...string) core.Network { return core.Network{AllowOut: texts} }

func (s scene) secret(name, provider string) core.Binding {
	secret := core.Secret{
		ID: uuid.NewString(), TeamID: s.key.TeamID, Name: name, Provider: provider, Hosts: []string{"good.test"},
	}
	testenv.Must(s.t, s.db.Secrets.Add(s.t.Context(), secret, "sealed"))
	return core.Binding{EnvKey: name, Secret: secret}
}

// sandbox is one that the key has: its own, or a member's that is shared with it.
func (s scene) sandbox(by core.Actor, network core.Network, bindings ...core.Binding) *core.Draft {
	sb := &core.Draft{
		Edit: core.Edit{
			Sandbox: core.Sandbox{ID: uuid.NewString(), TeamID: by.TeamID, Status: core.Paused, Network: network},
			By:      by,
		},
	}
	sb.NetworkState.Bindings = bindings
	testenv.Must(s.t, s.db.Sandboxes.Add(s.t.Context(), sb), s.db.Shares.Add(s.t.Context(), s.key.KeyID, sb.ID))
	return sb
}

func snapshotOf(sb *core.Draft) core.Snapshot {
	return core.Snapshot{TeamID: sb.TeamID, SandboxID: sb.ID}
}

func TestWhichSandboxesAKeyMayWiden(t *testing.T) {
	s := newScene(t)
	start := allowing("a.good.test")
	own, shared := s.sandbox(s.key, start), s.sandbox(s.member, start)
	narrowed, entrusted, edited := s.sandbox(s.key, start), s.sandbox(s.key, start), s.sandbox(s.key, start)
	narrowed.By, entrusted.By = s.member, s.member
	testenv.Must(t, s.db.Sandboxes.SetNetwork(t.Context(), &narrowed.Edit), s.db.Sandboxes.SetNetwork(t.Context(), &edited.Edit))
	testenv.Must(t, s.db.Bindings.Add(t.Context(), &entrusted.Edit, s.secret("THEIRS", "")))

	for name, row := range map[string]struct {
		sb      *core.Draft
		next    core.Network
		allowed bool
	}{
		"its own, up to the ceiling":        {own, allowing("b.good.test"), true},
		"its own, after its own change":     {edited, allowing("b.good.test"), true},
		"its own, past the ceiling":         {own, allowing("other.test"), false},
		"its own, to no rules":              {own, core.Network{}, false},
		"its own, to a raw connection":      {own, allowing("tcp://a.good.test"), false},
		"a shared one, narrower":            {shared, allowing("GET https://a.good.test/v1/"), true},
		"a shared one, shut":                {shared, rules.Nowhere(), true},
		"a shared one, up to the ceiling":   {shared, allowing("b.good.test"), false},
		"one whose rules a member has set":  {narrowed, allowing("b.good.test"), false},
		"one that a member has given a key": {entrusted, allowing("b.good.test"), false},
	} {
		err := s.CheckRules(t.Context(), s.key, row.sb.Sandbox, row.next)
		if row.allowed && err != nil || !row.allowed && core.CodeOf(err) != core.Forbidden {
			t.Errorf("%s: %v", name, err)
		}
		testenv.Must(t, s.CheckRules(t.Context(), s.member, row.sb.Sandbox, row.next))
	}

	// It may add a secret to just the same sandboxes, and to their forks.
	fork := core.Draft{
		Edit:         core.Edit{Sandbox: core.Sandbox{Network: start}, By: s.key},
		NetworkState: core.NetworkState{Bindings: []core.Binding{s.secret("MINE", "")}},
	}
	for sb, want := range map[*core.Draft]core.Code{
		own: "", shared: core.Forbidden, narrowed: core.Forbidden, entrusted: core.Forbidden,
	} {
		source, err := s.SourceOf(t.Context(), snapshotOf(sb))
		testenv.Must(t, err)
		bound := s.CheckBinding(t.Context(), s.key, sb.Sandbox)
		forked := s.CheckFork(t.Context(), fork, source)
		if core.CodeOf(bound) != want || core.CodeOf(forked) != want {
			t.Errorf("binding gave %v and forking %v, want %q", bound, forked, want)
		}
	}
}

func TestAKeysForkGainsAModelHostOnlyIfTheKeyGovernsItsSource(t *testing.T) {
	s := newScene(t)
	start, model := allowing("a.good.test"), []string{"https://model.good.test/v1/"}
	own, shared := s.sandbox(s.key, start), s.sandbox(s.member, start)
	for name, row := range map[string]struct {
		by        core.Actor
		source    *core.Draft
		sourceHas []string
		want      core.Code
	}{
		"a shared sandbox without the host": {s.key, shared, nil, core.Forbidden},
		"a shared sandbox with the host":    {s.key, shared, model, ""},
		"its own sandbox":                   {s.key, own, nil, ""},
		"a member's fork":                   {s.member, shared, nil, ""},
	} {
		source, err := s.SourceOf(t.Context(), snapshotOf(row.source))
		testenv.Must(t, err)
		source.Agent.AllowOut = row.sourceHas
		fork := core.Draft{Edit: core.Edit{Sandbox: core.Sandbox{Network: start, Agent: core.Agent{AllowOut: model}}, By: row.by}}
		if err := s.CheckFork(t.Context(), fork, source); core.CodeOf(err) != row.want {
			t.Errorf("%s: got %v, want %q", name, err, row.want)
		}
	}
}

func TestAForkOfAnOldSnapshotHasOnlyWhatItsSourceStillHas(t *testing.T) {
	s := newScene(t)
	mine, kept, unbound := s.secret("MINE", ""), s.secret("KEPT", ""), s.secret("UNBOUND", "")
	live, deleted := s.sandbox(s.member, allowing("a.good.test"), kept), s.sandbox(s.key, allowing("b.good.test"), mine)
	testenv.Must(t, s.db.Sandboxes.Move(t.Context(), core.Deleted, &deleted.Edit))

	for sb, want := range map[*core.Draft]string{live: "[a.good.test] [] [KEPT]", deleted: "[b.good.test] [] [MINE]"} {
		source, err := s.SourceOf(t.Context(), snapshotOf(sb))
		testenv.Must(t, err)
		// The snapshot remembers an open network, an agent's host and three secrets.
		old := core.Draft{
			Edit:         core.Edit{Sandbox: core.Sandbox{Agent: core.Agent{AllowOut: []string{"https://model.test"}}}},
			NetworkState: core.NetworkState{Bindings: []core.Binding{mine, kept, unbound}},
		}
		byKey, byMember := old, old
		byKey.By, byMember.By = s.key, s.member
		testenv.Must(t, s.NarrowFork(t.Context(), &byKey, source), s.NarrowFork(t.Context(), &byMember, source))
		var names []string
		for _, b := range byKey.NetworkState.Bindings {
			names = append(names, b.EnvKey)
		}
		if got := fmt.Sprint(byKey.Network.AllowOut, byKey.Agent.AllowOut, names); got != want {
			t.Errorf("the key's fork has %s, want %s", got, want)
		}
		if len(byMember.NetworkState.Bindings) != 3 || !confine.Exceeds(byMember, source) ||
			sb == live && confine.Exceeds(byKey, source) {
			t.Errorf("a member's fork is %+v, or the wrong one exceeds its source", byMember)
		}
	}
}

func TestARollbackMovesNoSnapshotToWiderRules(t *testing.T) {
	s := newScene(t)
	locked, alike := s.sandbox(s.member, allowing("a.good.test")), s.sandbox(s.member, allowing("a.good.test"))
	own, sibling := s.sandbox(s.key, rules.Nowhere()), s.sandbox(s.key, rules.Nowhere())
	for _, pair := range [][2]*core.Draft{{locked, locked}, {alike, locked}, {own, sibling}, {locked, own}} {
		testenv.Must(t, s.CheckRollback(t.Context(), s.key, pair[0].Sandbox, snapshotOf(pair[1])))
	}
	// Its own sandbox is shut now, but it could open that again. The other one's agent reaches a model.
	alike.Agent.AllowOut = []string{"https://model.test"}
	for _, wider := range []*core.Draft{own, alike} {
		if err := s.CheckRollback(t.Context(), s.key, wider.Sandbox, snapshotOf(locked)); core.CodeOf(err) != core.Forbidden {
			t.Errorf("got %v", err)
		}
	}
}

func TestSecretsOfACeiling(t *testing.T) {
	s := newScene(t)
	mine, _, _ := s.secret("MINE", ""), s.secret("ONLY", "anthropic"), s.secret("GITHUB", "github")
	marked, _ := s.secret("MARKED", "openai").Secret, s.secret("UNMARKED", "openai")
	marked.Default = true
	testenv.Must(t, s.db.Secrets.SetDefault(t.Context(), marked))
	model := s.key
	model.Ceiling = core.Ceiling{ModelSecrets: true}
	for want, actor := range map[string]core.Actor{
		"[MINE]": s.key, "[MARKED ONLY]": model, "[GITHUB MARKED MINE ONLY UNMARKED]": s.member,
	} {
		secrets, err := s.Secrets(t.Context(), actor)
		testenv.Must(t, err)
		var names []string
		for _, secret := range secrets {
			names = append(names, secret.Name)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("got %v, want %s", names, want)
		}
	}
	testenv.Must(t, s.CheckSecret(t.Context(), s.key, "MINE"), s.CheckSecret(t.Context(), s.key, mine.Secret.ID))
	for _, ref := range []string{"ONLY", marked.ID, "ABSENT"} {
		if err := s.CheckSecret(t.Context(), s.key, ref); core.CodeOf(err) != core.Forbidden {
			t.Errorf("%s: %v", ref, err)
		}
	}
}

func TestTemplatesOfACeiling(t *testing.T) {
	s := newScene(t)
	var all []core.Template
	add := func(name string, owner core.TemplateOwner, spec core.BuildSpec) core.Template {
		template := core.Template{
			ID: uuid.NewString(), TeamID: s.key.TeamID, Name: name, Owner: owner, Spec: spec,
			CreatedAt: time.Unix(int64(1+len(all)), 0),
		}
		testenv.Must(t, s.db.Templates.Save(t.Context(), template))
		all = append(all, template)
		return template
	}
	add("with an agent: an older template named made", core.CachedTemplate, core.BuildSpec{FromTemplate: "made"})
	listed, made := add("listed", core.TeamTemplate, core.BuildSpec{}), add("made", core.TeamTemplate, core.BuildSpec{})
	add("private", core.TeamTemplate, core.BuildSpec{})
	add("emberbox/codex", core.SystemTemplate, core.BuildSpec{})
	for _, parent := range []string{"listed", "private", "deleted", "emberbox/base"} {
		add("with an agent: "+parent, core.CachedTemplate, core.BuildSpec{FromTemplate: parent})
	}
	add("an image", core.CachedTemplate, core.BuildSpec{From: "registry.test/app"})
	testenv.Must(t, s.db.Shares.Add(t.Context(), s.key.KeyID, made.ID))

	visible, err := s.Templates(t.Context(), s.key, all)
	testenv.Must(t, err)
	var names []string
	for _, template := range visible {
		names = append(names, template.Name)
	}
	want := []string{"listed", "made", "emberbox/codex", "with an agent: listed", "with an agent: emberbox/base"}
	if !slices.Equal(names, want) {
		t.Errorf("it sees %q", names)
	}
	testenv.Must(t, s.CheckTemplateChange(t.Context(), s.key, made), s.CheckTemplateChange(t.Context(), s.member, made))
	if err := s.CheckTemplateChange(t.Context(), s.key, listed); core.CodeOf(err) != core.Forbidden {
		t.Errorf("changing a member's template gave %v", err)
	}
}
