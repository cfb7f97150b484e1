package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"emberbox/core"
	"emberbox/db"
)

// errDrainFirst is the cause of a stop that must not leave sandboxes running.
var errDrainFirst = fmt.Errorf("%w, to drain and stop", context.Canceled)

// UntilStopped returns the context to Serve under, which the first signal to stop ends. A second ends the program at once.
//
// With drain, the server then pauses every sandbox. SIGHUP, which systemd sends for a restart, spares
// them that, except in a container: when its first process ends, so do all others.
func UntilStopped(drain bool) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		received := <-signals
		restarting := received == syscall.SIGHUP && os.Getpid() != 1
		signal.Stop(signals)
		if drain && !restarting {
			cancel(errDrainFirst)
		}
		cancel(nil)
	}()
	return ctx
}

// stopWhenAsked calls stop once asked is done, after a drain if that is called for. The server
// answers throughout. The function that it returns waits for that drain, and says how it went.
func (d *daemon) stopWhenAsked(asked context.Context, stop func()) (drained func() error) {
	result := make(chan error, 1)
	unwatch := context.AfterFunc(asked, func() {
		defer stop()
		defer close(result)
		if errors.Is(context.Cause(asked), errDrainFirst) {
			result <- d.drain(context.WithoutCancel(asked))
		}
	})
	return func() error {
		if unwatch() {
			return nil
		}
		return <-result
	}
}

func (d *daemon) drain(ctx context.Context) error {
	fmt.Fprintln(d.Progress, "==> Pausing every sandbox")
	team, err := d.db.Teams.First(ctx)
	if err != nil {
		return err
	}
	paused, err := d.services.Upkeep.Drain(ctx, core.Server(team, core.ByDrain))
	if err != nil {
		return fmt.Errorf("pause every sandbox: %w; any that is ended while it runs will boot from its disk", err)
	}
	fmt.Fprintf(d.Progress, "Sandboxes paused: %d. The next start resumes them.\n", paused)
	return nil
}

// awaitServices waits for the services' own work, but not for a database that is away.
// To the next start that is a crash like any other.
func (d *daemon) awaitServices() {
	ended := make(chan struct{})
	go func() {
		d.services.Wait()
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return
		case <-time.After(drainLimit):
		}
		if _, err := d.db.Settings.Get(context.Background(), db.DashboardSetting); errors.Is(err, core.ErrOutage) {
			return
		}
	}
}
