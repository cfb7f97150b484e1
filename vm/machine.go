package vm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"emberbox/core"
	"emberbox/vm/guest"
	"emberbox/vm/jail"
	"emberbox/vm/netns"
	"emberbox/vm/store"
)

// startLimit bounds a VMM that is busy starting and never finishes. It is sized for emulation on a busy host.
const startLimit = 2 * time.Minute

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
	// CPUFeatures are those that the guest has seen, and may be using.
	CPUFeatures []string `json:"cpu_features,omitempty"`
}

// Machine is one running VM.
type Machine struct {
	ID string
	// Guest calls its agent. Nothing may use it before Wake has succeeded.
	Guest *guest.Client
	// KeepSolo, if set before Wake, lets a fork's solo commands go on.
	KeepSolo bool

	host   *Host
	record record
	cell   *Cell
	// extraTrust is certificates that a wake gives the guest beside the host's.
	extraTrust string
	// blame explains a failure to restore, where the host is not the one that saved the image.
	blame error
	// running is done when the VMM has ended, or the host has let go of it.
	running   context.Context
	markEnded context.CancelFunc

	// The start sets these two and cell.Network. Other goroutines read them only inside use, or after users.Wait.
	group *jail.Group
	vmm   VMM

	console atomic.Pointer[jail.Console]

	// control is held for each sequence of calls to the VMM, so that no thaw falls in the middle of a save.
	control *semaphore.Weighted
	// frozen is set from before a freeze until a thaw has succeeded, and freezes counts the freezes.
	frozen, suspending atomic.Bool
	freezes            atomic.Int64
	// owesThaw is set while the guest should run, and its VMM has not taken the order.
	owesThaw       atomic.Bool
	listening      sync.Once
	silenceChanged chan struct{}

	// mu guards the four fields below it. It is never held together with the host's lock.
	mu       sync.Mutex
	process  *jail.Process
	starting bool
	// over is set when Stop, or the host's Close, begins.
	over bool
	// interrupted is set if the VMM had not ended by itself before that.
	interrupted bool

	// users counts the start and the calls that Stop must wait for.
	users   sync.WaitGroup
	ending  sync.Once
	stopErr error
}

// newMachine returns a machine that the host does not list yet.
func (h *Host) newMachine(id string, r record) *Machine {
	m := &Machine{ID: id, host: h, record: r, control: semaphore.NewWeighted(1), silenceChanged: make(chan struct{}, 1)}
	m.running, m.markEnded = context.WithCancel(context.Background())
	m.cell = &Cell{
		Dir:     h.Store.Path(store.Machines, id),
		UID:     r.UID,
		Size:    r.Size,
		Version: r.VMMVersion,
		Launch:  m.launch,
	}
	m.Guest = guest.NewClient(m.running, m.dial)
	return m
}

func (m *Machine) dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	done, err := m.use()
	if err != nil {
		return nil, err
	}
	defer done()
	return m.cell.Network.Dial(ctx, port)
}

// Size is the machine's shape.
func (m *Machine) Size() core.Size { return m.record.Size }

// Booted reports whether it began with a boot, rather than from an image.
func (m *Machine) Booted() bool { return m.record.Booted }

// Done is closed when the VMM has ended, for any reason.
func (m *Machine) Done() <-chan struct{} { return m.running.Done() }

// Outlet is where the guest's traffic arrives, and waits until somebody carries it. Only a machine that Boot or
// Restore has returned, or that was adopted, has one.
func (m *Machine) Outlet() netns.Outlet { return m.cell.Network.Outlet }

// Console returns the last of what the guest's kernel and the VMM printed. It may be called at any moment.
func (m *Machine) Console() string {
	console := m.console.Load()
	if console == nil {
		return ""
	}
	return console.Tail()
}

// limit bounds a call to the VMM or the guest by the VMM's life, and by a time after which it fails with cause.
func (m *Machine) limit(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeoutCause(parent, d, cause)
	unwatch := context.AfterFunc(m.running, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// ErrInterrupted is in the chain of a start or a wake that a Stop has cut short, with guest.ErrStopped.
var ErrInterrupted = errors.New("it was stopped on purpose")

// fail stops a machine that did not come up, and says why. If its VMM has ended, guest.ErrStopped is in the chain.
func (m *Machine) fail(doing string, err error) error {
	died := errors.Is(m.blameDeath(err), guest.ErrStopped)
	m.mu.Lock()
	interrupted := m.interrupted
	m.mu.Unlock()
	switch {
	case interrupted:
		// The failure comes from the stop, and says nothing about the image.
		err = fmt.Errorf("%w: %w", guest.ErrStopped, ErrInterrupted)
	case m.blame != nil && (died || errors.Is(err, ErrRefused)):
		err = fmt.Errorf("%w: %w", m.blame, err)
	case died:
		err = fmt.Errorf("%w: %w", guest.ErrStopped, err)
	}
	// The console is complete only after the stop.
	stopErr := m.Stop()
	return errors.Join(stopErr, fmt.Errorf("%s: %w (console: %q)", doing, err, last(m.Console(), 2048)))
}

// watch makes process the machine's. The caller holds m.mu, or has not listed the machine yet.
func (m *Machine) watch(process *jail.Process) {
	m.process = process
	go func() {
		<-process.Done()
		m.markEnded()
	}()
}

func last(text string, n int) string { return text[max(len(text)-n, 0):] }
