package vm

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"emberbox/core"
	"emberbox/internal/tick"
	"emberbox/vm/guest"
)

const (
	progressInterval = time.Second
	// stallLimit is how many looks in a row a VMM may do nothing, while a call waits for it.
	stallLimit = 20
	// stoppedLimit is the same for a VMM that a signal or a debugger has stopped, which is no matter of doubt.
	stoppedLimit = 3
)

var errStalled = core.Errorf(core.VMMStalled, "the sandbox's VMM has stopped responding; it keeps its memory, "+
	"so wait and try again, or restart the sandbox to boot it from its disk")

// activity is one look at a VMM's process.
type activity struct {
	// cpuTicks is the time that it has used so far.
	cpuTicks uint
	// waiting means that one of its threads is waiting for a CPU or for the disk, which is not its fault.
	waiting bool
	onDisk  bool
	stopped bool
}

// stallJudge tells a VMM that is slow from one that has stalled. It counts looks rather than time, so that
// a server which was itself held up blames no VMM for that.
type stallJudge struct {
	last                    activity
	idleLooks, stoppedLooks int
}

func (j *stallJudge) hasStalled(now activity) bool {
	j.idleLooks++
	if now.waiting || now.cpuTicks != j.last.cpuTicks {
		j.idleLooks = 0
	}
	j.stoppedLooks++
	if !now.stopped {
		j.stoppedLooks = 0
	}
	j.last = now
	return j.idleLooks >= stallLimit || j.stoppedLooks >= stoppedLimit
}

// look counts a VMM that has not been launched yet, or cannot be looked at, as waiting.
func (m *Machine) look() activity {
	m.mu.Lock()
	process := m.process
	m.mu.Unlock()
	if process == nil {
		return activity{waiting: true}
	}
	threads, err := procfs.AllThreads(process.PID)
	if err != nil {
		return activity{waiting: true}
	}
	var seen activity
	for _, thread := range threads {
		stat, err := thread.Stat()
		if err != nil {
			continue // the thread has just ended
		}
		seen.cpuTicks += stat.UTime + stat.STime
		seen.onDisk = seen.onDisk || stat.State == "D"
		seen.waiting = seen.waiting || seen.onDisk || stat.State == "R"
		seen.stopped = seen.stopped || stat.State == "T" || stat.State == "t"
	}
	return seen
}

// whileProgressing runs a call that waits for the VMM, for as long as the VMM gets on, and for limit at most.
// It gives core.VMMStalled if it gives the call up.
func (m *Machine) whileProgressing(parent context.Context, limit time.Duration, call func(context.Context) error) error {
	bounded, cancel := m.limit(parent, limit, errStalled)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(bounded)
	defer giveUp(nil)
	go func() {
		var judge stallJudge
		for tick.Sleep(ctx, progressInterval) {
			if judge.hasStalled(m.look()) {
				giveUp(errStalled)
			}
		}
	}()
	err := call(ctx)
	// A VMM that takes no connections has its socket's queue fill up with those that were given up.
	if err != nil && (errors.Is(context.Cause(ctx), errStalled) || errors.Is(err, syscall.EAGAIN)) {
		return errStalled
	}
	return err
}

// withVMM makes calls to the VMM, one caller at a time, and keeps Stop from releasing the machine meanwhile.
func (m *Machine) withVMM(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	done, err := m.use()
	if err != nil {
		return err
	}
	defer done()
	return m.whileProgressing(ctx, limit, func(ctx context.Context) error {
		if err := m.control.Acquire(ctx, 1); err != nil {
			return err
		}
		defer m.control.Release(1)
		return call(ctx)
	})
}

// deathNotice is how long after its sockets have closed a VMM's death may become known.
const deathNotice = time.Second

// blameDeath returns guest.ErrStopped in place of the failure of a call whose VMM has died.
func (m *Machine) blameDeath(err error) error {
	if err == nil || errors.Is(err, errStalled) {
		return err
	}
	if !tick.Sleep(m.running, deathNotice) {
		return guest.ErrStopped
	}
	return err
}
