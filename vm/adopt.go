package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"emberbox/vm/jail"
	"emberbox/vm/netns"
	"emberbox/vm/store"
)

// Adopt takes over the VMs that an earlier server left running, frozen or not,
// and clears the remains of those that have ended. It stops those of another
// driver, which can then boot from their disks.
func (h *Host) Adopt(ctx context.Context) error {
	ids, err := h.Store.Names(store.Machines)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := h.adopt(ctx, id); err != nil {
			return fmt.Errorf("adopt the VM of %s: %w", id, err)
		}
	}
	return nil
}

func (h *Host) adopt(ctx context.Context, id string) error {
	text, err := os.ReadFile(filepath.Join(h.Store.Path(store.Machines, id), recordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var r record
	// Without a whole record, the process never got past its gate, or the host has restarted.
	recorded := json.Unmarshal(text, &r) == nil
	m := h.newMachine(id, r)
	if !recorded {
		return m.Stop()
	}
	err = m.reconnect(ctx)
	switch {
	case errors.Is(err, jail.ErrGone), errors.Is(err, errHalfStarted), m.running.Err() != nil:
		return m.Stop()
	case err == nil && m.vmm == nil:
		m.Flush(ctx)
		return m.Stop()
	case err != nil && m.process != nil:
		// One VMM that has gone wrong must not keep the server from starting.
		slog.Error("failed to reconnect to a VMM; stopping it", "machine", id, "error", err)
		if m.cell.Network != nil {
			m.Flush(ctx)
		}
		return m.Stop()
	case err != nil:
		return err
	}
	m.renewLimits(ctx)
	return nil
}

var errHalfStarted = errors.New("the last server died while it started the VMM")

func (m *Machine) reconnect(ctx context.Context) error {
	process, err := jail.Adopt(m.record.Process)
	if err != nil {
		return err
	}
	m.watch(process)
	if _, err := os.Stat(m.cell.File(startingFile)); err == nil {
		return errHalfStarted
	}
	network, err := netns.OfProcess(process.PID)
	if errors.Is(err, fs.ErrNotExist) {
		return jail.ErrGone // dead, and not yet reaped
	} else if err != nil {
		return err
	}
	m.cell.Network = network
	if m.console, err = jail.OpenConsole(m.cell.File(consoleFile)); err != nil || m.record.Driver != m.host.Driver.Name() {
		return err
	}
	ctx, cancel := m.limit(ctx, startLimit)
	defer cancel()
	m.vmm, err = m.host.Driver.Adopt(ctx, m.cell)
	return err
}

// renewLimits gives an adopted machine this server's limits and rates. One that does not take them runs on with
// those it has, because stopping it would lose its memory.
func (m *Machine) renewLimits(ctx context.Context) {
	ctx, cancel := m.limit(ctx, guestLimit)
	defer cancel()
	group, groupErr := m.host.cgroups.Make(m.ID, m.record.Size)
	if groupErr == nil {
		group.Close()
	}
	ratesErr := m.vmm.Throttle(ctx, m.host.Rates)
	if err := errors.Join(groupErr, ratesErr); err != nil {
		slog.Warn("a VM keeps its old limits until it is next resumed", "machine", m.ID, "error", err)
	}
}
