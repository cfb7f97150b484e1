// Package daemon wires the server together, and runs it.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/jonboulle/clockwork"
	"github.com/prometheus/client_golang/prometheus"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/fleet/link"
	"emberbox/fleet/node"
	"emberbox/secrets/vault"
	"emberbox/services"
	"emberbox/template"
	"emberbox/vm/qemu"
	"emberbox/vm/setup"
)

// Options are the settings of `emberbox serve`.
type Options struct {
	setup.Options
	Egress        egress.Options
	Building      BuildOptions
	MasterKey     string
	Front         FrontOptions
	Log           LogOptions
	Fleet         FleetOptions
	ListenMetrics string
	BootstrapKey  string
	Version       string
}

// Serve runs the server until ctx is done. Sandboxes run on after it, unless UntilStopped calls for a drain.
func Serve(ctx context.Context, options Options) (err error) {
	d := &daemon{Options: options}
	if err := d.checkOptions(); err != nil {
		return err
	}

	// The ports are taken first, so that none fails after minutes of set-up.
	if d.Fleet.isSet() {
		d.member, err = openMembership(ctx, d.Fleet)
		if err != nil {
			return err
		}
		defer d.member.listener.Close()
	}
	if err := d.data.checkServable(); err != nil {
		return err
	}
	d.front, err = openFront(ctx, d.Front)
	if err != nil {
		return err
	}
	defer d.front.close()
	stopMetrics, err := serveMetrics(ctx, d.ListenMetrics)
	if err != nil {
		return err
	}
	defer stopMetrics()

	d.install, err = setup.Open(ctx, d.Options.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.install.Close()) }()
	d.data.Dir = d.install.Dir
	d.db, err = d.data.openDatabase(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.db.Close()) }()
	sealed, err := d.openVault(ctx)
	if err != nil {
		return err
	}
	defer d.front.stopTLS()
	d.ca, err = d.front.startTLS(ctx, d.install.Dir, sealed, d.db)
	if err != nil {
		return err
	}
	return d.run(ctx, sealed)
}

// daemon is a server. Serve fills in its fields from the first to the last.
type daemon struct {
	Options
	data     Data
	egress   egress.Settings
	building template.Building
	// member and node are nil on one machine.
	member   *membership
	front    *front
	install  *setup.Install
	db       *db.DB
	ca       []byte
	node     *node.Node
	services *services.All
}

// checkOptions also starts the log.
func (d *daemon) checkOptions() (err error) {
	if d.BootstrapKey != "" {
		if err := accounts.CheckBootstrapKey(d.BootstrapKey); err != nil {
			return err
		}
	}
	d.Progress, err = d.Log.start(d.Progress)
	if err != nil {
		return err
	}
	d.data = Data{Dir: d.Data, MasterKey: d.MasterKey, Database: d.Fleet.Database}
	d.egress, err = d.Egress.Check()
	if err != nil {
		return err
	}
	d.building, err = d.Building.check()
	return err
}

// openVault also makes the database this host's, or this host a member of the database's fleet.
func (d *daemon) openVault(ctx context.Context) (*vault.Vault, error) {
	id := d.install.Host.Store.InstallID
	if d.member != nil {
		return d.member.join(ctx, d.data, d.db, id, d.Version)
	}
	sealed, err := vault.Open(ctx, d.db, d.data.keyPath())
	if err != nil {
		return nil, err
	}
	return sealed, d.db.Bind(ctx, id)
}

// run starts the services, and serves them until asked is done.
func (d *daemon) run(asked context.Context, sealed *vault.Vault) (err error) {
	config := services.Config{
		DB:       d.db,
		Accounts: accounts.New(d.db),
		Host:     d.install.Host,
		BaseDisk: d.install.BaseDisk,
		Vault:    sealed,
		Egress:   d.egress,
		Building: d.building,
		Clock:    clockwork.NewRealClock(),
	}
	if d.member != nil {
		d.node = node.New(node.Config{DB: d.db, Host: d.install.Host, Member: d.member.joined, CacheBytes: d.Fleet.CacheBytes})
		config.Fleet = d.node.Fleet()
	}
	// A drain needs the services to outlive the request to stop.
	life, stop := context.WithCancel(context.WithoutCancel(asked))
	defer stop()
	d.services, err = services.Start(life, config)
	if err != nil {
		return err
	}
	prometheus.MustRegister(d.services.Upkeep.Metrics())

	awaitDrain := d.stopWhenAsked(asked, stop)
	serveErr := d.serve(life, stop)
	drainErr := awaitDrain()
	stop()
	d.awaitServices()
	if running := len(d.install.Host.Machines()); running > 0 {
		fmt.Fprintf(d.Progress, "Stopped. Sandboxes still running: %d. The next start takes them over. "+
			"(To reboot, first start it and run: emberbox drain)\n", running)
	}
	return errors.Join(serveErr, drainErr)
}

func (d *daemon) serve(ctx context.Context, stop func()) (err error) {
	url := localURL(d.front.plain.Addr().(*net.TCPAddr))
	dashboard := d.front.dashboardURL(url)
	listening := &servers{ctx: ctx, stop: stop}
	handler := listening.counted(d.handler(dashboard))
	if d.node != nil {
		// The other nodes already count this one as up, and the changes of keys below wait for each of them.
		d.serveLink(listening, handler)
		handler = link.Departures(handler)
	} else {
		stopBackups, err := d.serveBackups(ctx)
		if err != nil {
			return err
		}
		defer stopBackups()
	}
	defer func() { err = errors.Join(err, listening.shutDown()) }()

	team, err := d.db.Teams.First(ctx)
	if err != nil {
		return err
	}
	if d.BootstrapKey != "" {
		if err := d.services.Accounts.SetBootstrapKey(ctx, team, d.BootstrapKey); err != nil {
			return err
		}
	}
	keyNote := d.giveOperatorKey(ctx, team, url)
	dashboardNote, err := d.openDashboard(ctx, team, dashboard)
	if err != nil {
		return err
	}
	if d.driver() == qemu.Name {
		fmt.Fprintf(d.Progress, "Warning: %s.\n", setup.EmulationWarning)
	}
	listening.serve(&http.Server{Handler: handler, HTTP2: publicHTTP2}, d.front.listeners()...)
	d.warm(ctx, team)
	if ctx.Err() == nil {
		d.greet(url, keyNote, dashboardNote)
	}
	_, _ = systemd.SdNotify(true, systemd.SdNotifyReady) // only systemd listens
	<-ctx.Done()
	return nil
}

func (d *daemon) driver() string { return d.install.Host.Driver.Name() }

func (d *daemon) greet(url, keyNote, dashboardNote string) {
	if d.member != nil {
		keyNote = fmt.Sprintf("It is node %s of its fleet: see emberbox node ls\n%s", d.member.NodeName, keyNote)
	}
	trustNote := ""
	if d.ca != nil {
		trustNote = ", under a local authority: see emberbox ca --help"
	}
	previews := d.front.site.Origin("<port>-<id>")
	fmt.Fprintf(d.Progress, welcome, url, d.driver(), keyNote, previews, trustNote, dashboardNote)
	if !d.Log.isCollected() {
		fmt.Fprint(d.Progress, firstSteps)
	}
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

// openDashboard records where the dashboard is, and returns the words that tell the operator how to get into it.
func (d *daemon) openDashboard(ctx context.Context, team, origin string) (string, error) {
	token, err := d.services.Accounts.FirstRun(ctx, team)
	if err != nil {
		return "", err
	}
	if err := d.db.Settings.Set(ctx, db.DashboardSetting, origin); err != nil {
		return "", err
	}
	switch {
	case token == "":
		return "Open the dashboard at " + origin, nil
	case d.Log.isCollected():
		return "The dashboard, at " + origin + ", has no owner yet. " +
			"For a link that makes one, run: sudo emberbox admin add-owner", nil
	}
	return "Open the dashboard, and make its owner. This link works once:\n\n    " + accounts.Link(origin, token), nil
}

// warm spares the first create its boot. If it fails, that create tries again and says why.
func (d *daemon) warm(ctx context.Context, team string) {
	if d.services.Templates.IsBaseWarm(team) {
		return
	}
	fmt.Fprintf(d.Progress, "==> Booting %s once, so that sandboxes start from its snapshot\n", core.BaseTemplate)
	if err := d.services.Templates.WarmBase(ctx, team); err != nil && ctx.Err() == nil {
		slog.Error("failed to warm the base template", "error", err)
	}
}

func localURL(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return "http://" + address.String()
}
