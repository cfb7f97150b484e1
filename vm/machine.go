package vm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/vm/guest"
	"emberbox/vm/guest/wire"
	"emberbox/vm/jail"
	"emberbox/vm/netns"
	"emberbox/vm/store"
)

// Time limits for a VMM or guest that has gone wrong. They are sized for emulation on a busy host.
const (
	startLimit = 2 * time.Minute
	wakeLimit  = 3 * time.Minute
)

const (
	recordFile  = "machine.json"
	consoleFile = "console"
	// startingFile is there until the VMM is fully confined.
	startingFile = "starting"
)

// record is what the next server needs in order to adopt a machine.
type record struct {
	store.Runtime
	Size    core.Size `json:"size"`
	UID     int       `json:"uid"`
	Booted  bool      `json:"booted"`
	Process jail.ID   `json:"process"`
}

// Machine is one running VM.
type Machine struct {
	ID string
	// Guest calls its agent. Nothing may use it before Wake has succeeded.
	Guest *guest.Client
	// KeepSolo, if set before Wake, lets a fork's solo commands go on.
	KeepSolo bool

	host    *Host
	record  record
	cell    *Cell
	console *jail.Console
	group   *jail.Group
	process *jail.Process
	vmm     VMM
	// blame explains a failure to restore, where the host is not the one that saved the image.
	blame error

	frozen, suspending atomic.Bool
	running            context.Context
	ended              context.CancelFunc
	stopping           sync.Once
}

func (h *Host) newMachine(id string, r record) *Machine {
	m := &Machine{ID: id, host: h, record: r}
	h.mu.Lock()
	defer h.mu.Unlock()
	for m.record.UID == 0 {
		m.record.UID = jail.RandomUID()
		for _, other := range h.machines {
			if other.record.UID == m.record.UID {
				m.record.UID = 0
			}
		}
	}
	m.running, m.ended = context.WithCancel(context.Background())
	m.cell = &Cell{Dir: h.Store.Path(store.Machines, id), UID: m.record.UID, Size: r.Size, Version: r.VMMVersion, Launch: m.launch}
	m.Guest = guest.NewClient(m.running, func(ctx context.Context, port uint16) (*net.TCPConn, error) { return m.cell.Network.Dial(ctx, port) })
	h.machines[id] = m
	return m
}

// Size is the machine's shape.
func (m *Machine) Size() core.Size { return m.record.Size }

// Booted reports whether it began with a boot, rather than from an image.
func (m *Machine) Booted() bool { return m.record.Booted }

// Done is closed when the VMM has ended, for any reason.
func (m *Machine) Done() <-chan struct{} { return m.running.Done() }

// Outlet is where the guest's traffic arrives. It waits there until somebody carries it.
func (m *Machine) Outlet() netns.Outlet { return m.cell.Network.Outlet }

// Console returns the last of what the guest's kernel and the VMM printed.
func (m *Machine) Console() string {
	if m.console == nil {
		return ""
	}
	return m.console.Tail()
}

// limit bounds a call to the VMM or the guest by time, and by the VMM's life.
func (m *Machine) limit(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(parent, d)
	unwatch := context.AfterFunc(m.running, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// fail stops a machine that did not come up, and says why.
func (m *Machine) fail(doing string, err error) error {
	if m.blame != nil && (errors.Is(err, ErrRefused) || m.running.Err() != nil) {
		err = fmt.Errorf("%w: %w", m.blame, err)
	}
	return errors.Join(m.Stop(), fmt.Errorf("%s: %w (console: %q)", doing, err, last(m.Console(), 2048)))
}

func (m *Machine) watch(process *jail.Process) {
	m.process = process
	go func() {
		<-process.Done()
		m.ended()
	}()
}

// Wake lets the guest run, and gives it its identity, entropy, the time and the host's Trust. In a new
// generation it gives up the commands that were being read. A machine that fails to wake is stopped.
func (m *Machine) Wake(ctx context.Context, generation int) error {
	defer timing.In(ctx, timing.Wake)()
	ctx, cancel := m.limit(ctx, wakeLimit)
	defer cancel()
	if err := m.Thaw(ctx); err != nil {
		return m.fail("thaw the VM", err)
	}
	machineID := strings.ReplaceAll(m.ID, "-", "")
	identity := wire.Identity{Hostname: machineID[:12], MachineID: machineID, Generation: generation}
	for {
		err := m.Guest.Wake(ctx, identity, m.host.Trust, m.KeepSolo)
		if err == nil {
			return nil
		}
		// A guest that is booting has no address at first, and then no listener.
		booting := slices.ContainsFunc([]error{syscall.ECONNREFUSED, syscall.ETIMEDOUT}, func(e error) bool { return errors.Is(err, e) })
		if !booting || ctx.Err() != nil {
			return m.fail("wake the guest", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Thaw lets a frozen guest run, and tells it nothing.
func (m *Machine) Thaw(ctx context.Context) error {
	// An adopted VMM may still be busy with its last server's snapshot.
	ctx, cancel := m.limit(ctx, saveLimit)
	defer cancel()
	m.frozen.Store(false)
	m.suspending.Store(false)
	return m.vmm.Thaw(ctx)
}

// Stop ends the VMM at once and releases all that the machine holds, except its disk.
func (m *Machine) Stop() (err error) {
	m.stopping.Do(func() {
		if m.process != nil {
			m.process.Kill()
		}
		m.release()
		err = errors.Join(m.host.cgroups.Remove(m.ID), m.host.Store.Remove(store.Machines, m.ID))
		m.host.mu.Lock()
		defer m.host.mu.Unlock()
		delete(m.host.machines, m.ID)
	})
	return err
}

// release closes what this server has open of the machine.
func (m *Machine) release() {
	m.ended()
	if m.vmm != nil {
		m.vmm.Close()
	}
	if m.console != nil {
		m.console.Close()
	}
	if m.group != nil {
		m.group.Close()
	}
	if m.cell.Network != nil {
		m.cell.Network.Close()
	}
}

func last(text string, n int) string { return text[max(len(text)-n, 0):] }
