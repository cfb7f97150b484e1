// Package daemon wires the server together, and runs it.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/prometheus/client_golang/prometheus"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/preview"
	"emberbox/sandbox"
	"emberbox/secrets/vault"
	"emberbox/server"
	"emberbox/server/api"
	"emberbox/server/mcp"
	"emberbox/vm/qemu"
	"emberbox/vm/setup"
	"emberbox/web"
)

// drainLimit is how long a stopping server waits for requests. The next start finishes or undoes the rest.
const drainLimit = 30 * time.Second

// Options are the settings of `emberbox serve`.
type Options struct {
	setup.Options
	Egress        egress.Options
	Building      BuildOptions
	MasterKey     string
	Front         FrontOptions
	Log           LogOptions
	ListenMetrics string
	BootstrapKey  string
	Version       string
}

// Serve runs the server until ctx is done. Sandboxes run on after it, unless UntilStopped calls for a drain.
func Serve(ctx context.Context, options Options) (err error) {
	if options.BootstrapKey != "" {
		if err := accounts.CheckBootstrapKey(options.BootstrapKey); err != nil {
			return err
		}
	}
	if options.Progress, err = options.Log.start(options.Progress); err != nil {
		return err
	}
	if err := (Data{Dir: options.Data}).checkNotHalfRestored(); err != nil {
		return err
	}
	egressSettings, err := options.Egress.Check()
	if err != nil {
		return err
	}
	building, err := options.Building.check()
	if err != nil {
		return err
	}
	front, err := openFront(ctx, options.Front)
	if err != nil {
		return err
	}
	defer front.close()
	stopMetrics, err := serveMetrics(ctx, options.ListenMetrics)
	if err != nil {
		return err
	}
	defer stopMetrics()
	install, err := setup.Open(ctx, options.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, install.Close()) }()
	data := Data{Dir: install.Dir, MasterKey: options.MasterKey}
	database, err := data.openDatabase()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	sealed, err := vault.Open(ctx, database, data.keyPath())
	if err != nil {
		return err
	}
	defer front.stopTLS()
	ca, err := front.startTLS(ctx, install.Dir, sealed, database)
	if err != nil {
		return err
	}

	// A drain needs the service to outlive the request to stop.
	asked := ctx
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	people := accounts.New(database)
	service, err := sandbox.Start(ctx, sandbox.Config{DB: database, Accounts: people, Host: install.Host, BaseDisk: install.BaseDisk, Vault: sealed, Egress: egressSettings, Building: building})
	if err != nil {
		return err
	}
	prometheus.MustRegister(service.Metrics())
	d := daemon{Options: options, install: install, db: database, service: service, accounts: people, front: front, ca: ca}
	drained := d.stopWhenAsked(asked, stop)
	err = errors.Join(d.serve(ctx, stop), drained())
	stop()
	service.Wait()
	if running := len(install.Host.Machines()); running > 0 {
		fmt.Fprintf(options.Progress, "Stopped. Sandboxes still running: %d. The next start takes them over. (To reboot, first start it and run: emberbox drain)\n", running)
	}
	return err
}

type daemon struct {
	Options
	install  *setup.Install
	db       *db.DB
	service  *sandbox.Service
	accounts *accounts.Service
	front    *front
	ca       []byte
}

func (d daemon) serve(ctx context.Context, stop func()) error {
	team, err := d.db.FirstTeam(ctx)
	if err != nil {
		return err
	}
	if d.BootstrapKey != "" {
		if err := d.accounts.SetBootstrapKey(ctx, team, d.BootstrapKey); err != nil {
			return err
		}
	}
	url := localURL(d.front.plain.Addr().(*net.TCPAddr))
	keyNote := d.giveOperatorKey(ctx, team, url)
	dashboard := d.front.dashboardURL(url)
	dashboardNote, err := d.openDashboard(ctx, team, dashboard)
	if err != nil {
		return err
	}
	driver := d.install.Host.Driver.Name()
	if driver == qemu.Name {
		fmt.Fprintf(d.Progress, "Warning: %s.\n", setup.EmulationWarning)
	}

	stopBackups, err := d.serveBackups(ctx)
	if err != nil {
		return err
	}
	defer stopBackups()

	// Shutdown does not wait for WebSockets, whose handlers use the service too.
	var requests sync.WaitGroup
	routes := server.New(d.service, d.accounts, server.Config{
		Health: api.Health{Status: "ok", Version: d.Version, Driver: driver}, Site: d.front.site, CA: d.ca, Dashboard: dashboard,
	})
	routes = mcp.Route(mcp.Config{Service: d.service, Accounts: d.accounts, Site: d.front.site, Version: d.Version, Dashboard: dashboard}, routes)
	routes = web.Route(web.Config{Service: d.service, Accounts: d.accounts, Site: d.front.site, Address: dashboard, Version: d.Version, Driver: driver}, routes)
	handler := preview.Route(d.front.site, d.service, server.Trace(routes))
	httpServer := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			defer requests.Done()
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       5 * time.Minute,
		// A browser uses one connection for all previews, so one that reads slowly must not fill its window.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: core.MiB, MaxReceiveBufferPerConnection: 16 * core.MiB},
	}
	failed := make(chan error, 2)
	for _, listener := range d.front.listeners() {
		go func() {
			failed <- httpServer.Serve(listener)
			stop()
		}()
	}
	trustNote := ""
	if d.ca != nil {
		trustNote = ", under a local authority: see emberbox ca --help"
	}
	d.warm(ctx, team)
	if ctx.Err() == nil {
		fmt.Fprintf(d.Progress, welcome, url, driver, keyNote, d.front.site.Origin("<port>-<id>"), trustNote, dashboardNote)
		if !d.Log.isCollected() {
			fmt.Fprint(d.Progress, firstSteps)
		}
	}
	_, _ = systemd.SdNotify(true, systemd.SdNotifyReady) // only systemd listens
	<-ctx.Done()

	draining, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	if httpServer.Shutdown(draining) == nil {
		go func() {
			requests.Wait()
			cancel()
		}()
		<-draining.Done()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

const welcome = `
Emberbox is ready at %s (driver: %s).
%s
Previews are at %s%s.

%s
`

const firstSteps = `
Or in another terminal:

    emberbox create demo
    emberbox exec demo -- uname -a
    emberbox fork demo --count 3

Ctrl-C stops the server and leaves sandboxes running.
`

// openDashboard returns what tells the operator how to get into it.
func (d daemon) openDashboard(ctx context.Context, team, origin string) (string, error) {
	token, err := d.accounts.FirstRun(ctx, team)
	if err = errors.Join(err, d.db.SetSetting(ctx, dashboardSetting, origin)); token == "" {
		return "Open the dashboard at " + origin, err
	}
	if d.Log.isCollected() {
		return "The dashboard, at " + origin + ", has no owner yet. For a link that makes one, run: sudo emberbox admin add-owner", err
	}
	return "Open the dashboard, and make its owner. This link works once:\n\n    " + accounts.Link(origin, token), err
}

// warm spares the first create its boot. If it fails, that create tries again and says why.
func (d daemon) warm(ctx context.Context, team string) {
	if d.service.IsBaseWarm(team) {
		return
	}
	fmt.Fprintf(d.Progress, "==> Booting %s once, so that sandboxes start from its snapshot\n", core.BaseTemplate)
	if err := d.service.WarmBase(ctx, team); err != nil && ctx.Err() == nil {
		slog.Error("failed to warm the base template", "error", err)
	}
}

func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return "http://" + address.String()
}
