package template

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/secrets/keyring"
	"emberbox/secrets/vault"
	"emberbox/template/recipe"
	"emberbox/testenv/dbtest"
	"emberbox/vm"
	"emberbox/vm/qemu"
	"emberbox/vm/store"
)

// fixture is a Service on a real database and store, which never boots a VM: the fixture holds all of the host's
// slots, so every build stays pending. Its clock moves only when a test moves it.
type fixture struct {
	*Service
	t      *testing.T
	config Config
	clock  *clockwork.FakeClock
	store  *store.Store
	member core.Actor
	// freeSlots lets builds run. A test may do so only if they all fail before they boot.
	freeSlots func()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's code, and that its message has a text.
func wantError(t *testing.T, what string, err error, code core.Code, text string) {
	t.Helper()
	if core.CodeOf(err) != code || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v (%s), want %s with %q", what, err, core.CodeOf(err), code, text)
	}
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	dir := t.TempDir()
	database := dbtest.Open(t)
	teamID, err := database.Teams.First(t.Context())
	must(t, err)
	sealer, err := vault.Open(t.Context(), database, filepath.Join(dir, "key"))
	must(t, err)
	feed := history.New(database, accounts.New(database), func(string) {})
	host := newHost(t, dir)

	f := &fixture{t: t, store: host.Store, member: core.Actor{TeamID: teamID, Role: core.Member}}
	f.put(store.Shared, "base")
	f.clock = clockwork.NewFakeClockAt(time.Now().Add(time.Minute))
	f.config = Config{
		DB: database, Host: host, Egress: newEgress(t, database, sealer), Feed: feed,
		Secrets:  keyring.New(keyring.Config{DB: database, Vault: sealer, Feed: feed, FlushLog: func() {}}),
		Jobs:     jobs.New(t.Context(), f.clock),
		BaseDisk: host.Store.Path(store.Shared, "base"),
		Building: Building{KeepUnused: time.Hour},
		Peers:    Alone,
	}
	t.Cleanup(f.config.Jobs.Wait)
	f.restart()
	return f
}

func newHost(t *testing.T, dir string) *vm.Host {
	hostStore, err := store.OpenUnmounted(dir)
	must(t, err)
	driver, err := qemu.New(t.Context())
	must(t, err)
	host, err := vm.NewHost(vm.Config{Store: hostStore, Driver: driver, Overcommit: 1})
	must(t, err)
	return host
}

// newEgress returns a way out that leads nowhere, since its only resolver is a socket that never answers.
func newEgress(t *testing.T, database *db.DB, sealer *vault.Vault) *egress.Egress {
	resolver, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { resolver.Close() })
	settings, err := egress.Options{DNS: []string{resolver.LocalAddr().String()}, LogRetention: time.Hour}.Check()
	must(t, err)
	out, err := egress.New(t.Context(), settings, database, sealer)
	must(t, err)
	return out
}

// restart replaces the service with a new one of the fixture's present config.
func (f *fixture) restart() {
	f.Service = New(f.config)
	var err error
	f.freeSlots, err = holdHostSlots(f.t.Context(), &f.builder.slots)
	must(f.t, err)
}

func holdHostSlots(ctx context.Context, s *slots) (free func(), err error) {
	var releases []func()
	for range hostSlots {
		release, err := s.take(ctx, uuid.NewString(), func() {})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}, nil
}

// put adds a file to the store.
func (f *fixture) put(area store.Area, name string) {
	f.t.Helper()
	path := f.store.Path(area, name)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(f.t, os.WriteFile(path, []byte("content"), 0o600))
}

func (f *fixture) save(t core.Template) core.Template {
	f.t.Helper()
	must(f.t, f.db.Templates.Save(f.t.Context(), t))
	return t
}

var fromBase = core.BuildSpec{FromTemplate: core.BaseTemplate}

// addReady stores a template as a successful build leaves it. Its name says who owns it. Each is a second younger.
func (f *fixture) addReady(name string, spec core.BuildSpec) core.Template {
	f.t.Helper()
	f.clock.Advance(time.Second)
	t := core.Template{
		ID: uuid.NewString(), TeamID: f.member.TeamID, Name: name, Owner: core.TeamTemplate,
		Size: core.DefaultSize, Spec: spec, CreatedAt: f.clock.Now(),
	}
	if strings.HasPrefix(name, core.SystemPrefix) {
		t.ID = derivedID(t.TeamID, name)
		t.Owner = core.SystemTemplate
	}
	if strings.HasPrefix(name, core.CachedPrefix) {
		t.Owner = core.CachedTemplate
	}
	return f.makeReady(t)
}

// makeReady gives a template a new ready build, with a disk and a log.
func (f *fixture) makeReady(t core.Template) core.Template {
	f.t.Helper()
	t.Latest = core.Build{
		ID: uuid.NewString(), TemplateID: t.ID, Status: core.BuildReady, CreatedAt: f.clock.Now(), EndedAt: f.clock.Now(),
		SpecHash: t.Spec.Hash(), Recipe: recipe.Version(t.Spec), Size: t.Size, Product: core.Product{Network: t.Spec.Network},
	}
	t.Ready = t.Latest
	f.put(store.Templates, t.Ready.ID)
	f.put(store.Builds, t.Ready.ID+"/log")
	return f.save(t)
}

// create adds a template whose build stays pending.
func (f *fixture) create(name string, spec core.BuildSpec) core.Template {
	f.t.Helper()
	t, _, err := f.Create(f.t.Context(), f.member, core.TemplateSpec{Name: name, Build: spec})
	must(f.t, err)
	return t
}

func (f *fixture) get(ref string) core.Template {
	f.t.Helper()
	t, err := f.Get(f.t.Context(), f.member, ref)
	must(f.t, err)
	return t
}

func (f *fixture) exists(ref string) bool {
	f.t.Helper()
	_, err := f.Get(f.t.Context(), f.member, ref)
	if core.IsNotFound(err) {
		return false
	}
	must(f.t, err)
	return true
}

func (f *fixture) wantList(actor core.Actor, filter core.TemplateFilter, wantTotal int, want ...string) {
	f.t.Helper()
	templates, total, err := f.List(f.t.Context(), actor, filter)
	must(f.t, err)
	var got []string
	for _, t := range templates {
		got = append(got, t.Name)
	}
	if !slices.Equal(got, want) || total != wantTotal {
		f.t.Errorf("%+v: got %q of %d, want %q of %d", filter, got, total, want, wantTotal)
	}
}

// addSandbox stores the row of a sandbox that stems from a template.
func (f *fixture) addSandbox(t core.Template, status core.Status) {
	f.t.Helper()
	sb := core.Sandbox{ID: uuid.NewString(), TeamID: t.TeamID, Status: status, Origin: core.Origin{TemplateID: t.ID}}
	must(f.t, f.db.Sandboxes.Add(f.t.Context(), &core.Draft{Edit: core.Edit{Sandbox: sb}}))
}

// follow returns a build's whole log, and the build once it has ended.
func (f *fixture) follow(b core.Build) (log string, ended core.Build) {
	f.t.Helper()
	ended, err := f.FollowBuild(f.t.Context(), b, 0, func(output core.BuildOutput, _ int64) error {
		log += output.Text
		return nil
	})
	must(f.t, err)
	return log, ended
}
