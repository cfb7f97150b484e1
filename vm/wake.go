package vm

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"emberbox/internal/tick"
	"emberbox/internal/timing"
	"emberbox/vm/guest/wire"
)

const (
	// wakeLimit is sized for a boot under emulation on a busy host.
	wakeLimit = 3 * time.Minute
	// restoredLimit is how long a restored guest has to show that it is there. It has no booting to do.
	restoredLimit = 45 * time.Second
)

// ErrNoWake is in the chain of a wake that the guest did not answer.
var ErrNoWake = errors.New("the guest did not answer")

// passingFaults are those after which a wake is tried again. A guest that is booting has no address at first, and
// then no listener. And each wake resets the agent's other calls, so a dead server's wake can reset its successor's.
var passingFaults = []error{
	syscall.ECONNREFUSED, syscall.ETIMEDOUT, syscall.ECONNRESET, syscall.EPIPE, io.EOF, io.ErrUnexpectedEOF,
}

// Wake lets the guest run, and gives it its identity, entropy, the time and the host's Trust. In a new
// generation the guest gives up the commands that were being read. A machine that fails to wake is stopped.
func (m *Machine) Wake(ctx context.Context, generation int) error {
	defer timing.In(ctx, timing.Wake)()
	if err := m.Thaw(ctx); err != nil {
		return m.fail("thaw the VM", err)
	}
	// The longer limit is never reached. This is for a VMM that stalls.
	err := m.whileProgressing(ctx, 2*wakeLimit, func(ctx context.Context) error { return m.greet(ctx, generation) })
	if err != nil {
		return m.fail("wake the guest", err)
	}
	m.listen()
	return nil
}

func (m *Machine) greet(ctx context.Context, generation int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, wakeLimit, ErrNoWake)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if !m.Booted() {
		began := time.Now()
		impatience := time.AfterFunc(restoredLimit, func() {
			if !m.Guest.SpokeSince(began) {
				giveUp(ErrNoWake)
			}
		})
		defer impatience.Stop()
	}

	machineID := strings.ReplaceAll(m.ID, "-", "")
	identity := wire.Identity{Hostname: machineID[:12], MachineID: machineID, Generation: generation}
	for {
		err := m.Guest.Wake(ctx, identity, m.host.Trust+m.extraTrust, m.KeepSolo)
		passes := slices.ContainsFunc(passingFaults, func(fault error) bool { return errors.Is(err, fault) })
		if !passes {
			return err
		}
		if !tick.Sleep(ctx, 20*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
