package quick

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"emberbox/accounts"
	"emberbox/cmd/internal/daemon"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/preview"
	"emberbox/secrets/vault"
	"emberbox/services"
	"emberbox/template"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
	"emberbox/testenv/internet"
	"emberbox/vm"
	"emberbox/vm/qemu"
	"emberbox/vm/store"
)

const bootstrapKey = "ss_live_0123456789abcdefghijklmnopqrstuv"

const day = 24 * time.Hour

type object = apitest.Object

var (
	must       = testenv.Must
	eventually = testenv.Eventually
)

// serverLog is the log of all the servers together, since they share the process's logger.
var serverLog testenv.Buffer

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.NewTextHandler(&serverLog, nil)))
	os.Exit(m.Run())
}

var theDriver = sync.OnceValues(func() (*qemu.Driver, error) { return qemu.New(context.Background()) })

// server is one machine's services and handlers. Its client is an owner of the first team.
type server struct {
	apitest.Client
	t     *testing.T
	dir   string
	db    *db.DB
	store *store.Store
	site  preview.Site
	ca    []byte
	dns   string
	clock clockwork.Clock
	// opened has the private addresses that the next start of its services may reach.
	opened []string

	all     *services.All
	handler atomic.Pointer[http.Handler]
	stop    func()
}

// start starts a server for a test, which then runs in parallel with the others.
func start(t *testing.T) *server {
	t.Helper()
	return startWith(t, clockwork.NewRealClock())
}

// startFrozen is start for a server whose time passes only when the test advances the clock.
func startFrozen(t *testing.T) (*server, *clockwork.FakeClock) {
	t.Helper()
	clock := clockwork.NewFakeClock()
	return startWith(t, clock), clock
}

func startWith(t *testing.T, clock clockwork.Clock) *server {
	t.Helper()
	t.Parallel()
	s := &server{t: t, dir: t.TempDir(), clock: clock}
	s.logErrorsOnFailure()
	s.openData()
	s.startResolver()
	s.listen()
	s.startServices()
	return s
}

func (s *server) logErrorsOnFailure() {
	before := len(serverLog.String())
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("the errors that any server logged meanwhile:\n%s", linesWith(serverLog.String()[before:], "level=ERROR"))
		}
	})
}

func (s *server) openData() {
	var err error
	s.store, err = store.OpenUnmounted(s.dir)
	must(s.t, err)
	s.db, err = db.OpenSQLite(filepath.Join(s.dir, "emberbox.db"))
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, s.db.Close()) })
	must(s.t, s.db.Bind(s.t.Context(), s.store.InstallID))
}

// startResolver starts a DNS server that knows no name, so that a build fails at its pull and nothing leaves this machine.
func (s *server) startResolver() {
	socket, err := net.ListenPacket("udp4", "127.0.0.1:0")
	must(s.t, err)
	s.t.Cleanup(func() { socket.Close() })
	internet.NewResolver(socket)
	s.dns = socket.LocalAddr().String()
}

func (s *server) listen() {
	current := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load()).ServeHTTP(w, r) })
	caFile, certificates, err := internet.NewAuthority(s.t.TempDir())
	must(s.t, err)
	s.ca, err = os.ReadFile(caFile)
	must(s.t, err)

	plain, secure := httptest.NewServer(current), httptest.NewUnstartedServer(current)
	secure.Listener = tls.NewListener(secure.Listener, certificates)
	secure.Start()
	s.t.Cleanup(plain.Close)
	s.t.Cleanup(secure.Close)
	s.site = preview.Site{Domain: "sandbox.localhost", Port: secure.Listener.Addr().(*net.TCPAddr).Port}
	s.Client = apitest.NewClient(s.t, plain.URL, bootstrapKey)
}

// startServices starts on the data that the server has, so after stop it is a restart.
func (s *server) startServices() {
	life, end := context.WithCancel(context.Background())
	s.t.Cleanup(end)
	driver, err := theDriver()
	must(s.t, err)
	host, err := vm.NewHost(vm.Config{
		Store: s.store, Driver: driver, BootDir: s.store.Path(store.Shared, "no-kernel"), Overcommit: 4,
	})
	must(s.t, err)
	keys, err := vault.Open(life, s.db, filepath.Join(s.dir, "master.key"))
	must(s.t, err)
	wayOut, err := egress.Options{DNS: []string{s.dns}, AllowPrivate: s.opened, LogRetention: time.Hour}.Check()
	must(s.t, err)
	all, err := services.Start(life, services.Config{
		DB:       s.db,
		Accounts: accounts.New(s.db),
		Host:     host,
		BaseDisk: s.store.Path(store.Shared, "no-disk"),
		Vault:    keys,
		Egress:   wayOut,
		Building: template.Building{KeepUnused: 365 * day},
		Clock:    s.clock,
	})
	must(s.t, err)
	s.all = all
	s.stop = sync.OnceFunc(func() {
		end()
		all.Wait()
		must(s.t, host.Close())
	})
	s.t.Cleanup(s.stop)

	team, err := s.db.Teams.First(life)
	must(s.t, err)
	must(s.t, all.Accounts.SetBootstrapKey(life, team, bootstrapKey))
	handler := daemon.Handler(all, daemon.HandlerConfig{
		Site: s.site, Dashboard: s.BaseURL, Version: "test", Driver: driver.Name(), CA: s.ca,
	})
	s.handler.Store(&handler)
}

// secureOrigin is the dashboard's address over HTTPS.
func (s *server) secureOrigin() string {
	return fmt.Sprintf("https://app.%s:%d", s.site.Domain, s.site.Port)
}

func (s *server) otherTeam() apitest.Client {
	other, _ := s.NewTeam()
	return other
}

// person returns a new member of the first team, who has signed in.
func (s *server) person(role string) apitest.Person {
	s.t.Helper()
	return s.Person(s.Invite(role), role)
}

func linesWith(text, part string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
