package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"emberbox/vm/guest/wire"
)

// detached is a command that any number of calls may follow, or none.
//
// Each follower gets all of the output, so the slowest sets the command's pace. With none, the command never waits:
// its spool keeps the newest output, for the next follower.
type detached struct {
	*command
	listed   wire.Detached
	hasStdin bool
	timedOut atomic.Bool

	mu sync.Mutex
	// taken has how much of the output each follower has acknowledged.
	taken map[*call]int64
}

func newDetached(cmd *command, tag string, spec wire.Command) *detached {
	listed := wire.Detached{Selector: wire.Selector{PID: cmd.pid, Tag: tag}, Command: asGiven(spec)}
	return &detached{command: cmd, listed: listed, hasStdin: spec.Stdin, taken: map[*call]int64{}}
}

func (d *detached) matches(selector wire.Selector) bool {
	if selector.PID != 0 {
		return d.pid == selector.PID
	}
	return selector.Tag != "" && d.listed.Tag == selector.Tag
}

// alive is false as soon as the first process is gone, though a slow follower may keep the command from being done.
func (d *detached) alive() bool {
	select {
	case <-d.reaped:
		return false
	default:
		return true
	}
}

// signalAlone signals the first process. Whatever that has started is left to it.
func (d *detached) signalAlone(signal syscall.Signal) {
	if d.alive() {
		_ = syscall.Kill(d.pid, signal) // It fails only if the process has just ended.
	}
}

func (d *detached) expire() {
	d.timedOut.Store(d.alive())
	d.signalAlone(syscall.SIGKILL)
}

// ending is valid once the output has ended.
func (d *detached) ending() wire.Ending {
	ending := wire.Ending{Exit: d.exit}
	if d.status.Signaled() {
		ending.Signal = int(d.status.Signal())
		ending.TimedOut = d.timedOut.Load()
	}
	return ending
}

// serve sends a follower the output that has not been taken yet, all that comes after it, and the command's end.
func (d *detached) serve(ctx context.Context, c *call) error {
	d.acknowledge(c, 0)
	defer d.leave(c)
	if err := c.reply(wire.Followed{PID: d.pid, HasTerminal: d.terminal != nil}); err != nil {
		return err
	}
	go func() {
		if d.output.Drain(ctx, 0, c.SendPiece) == nil {
			_ = c.reply(d.ending())
		}
	}()
	for {
		frame, err := c.Receive()
		if err != nil || frame.Kind == wire.KindRelease {
			return err
		}
		var offset int64
		if err := frame.Decode(&offset); err != nil {
			return err
		}
		d.acknowledge(c, offset)
	}
}

func (d *detached) acknowledge(follower *call, offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.taken[follower] = offset
	d.free()
}

func (d *detached) leave(follower *call) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.taken, follower)
	d.free()
}

// free gives up the output that every follower has. The caller holds d.mu.
func (d *detached) free() {
	d.output.SetLossy(len(d.taken) == 0)
	if len(d.taken) > 0 {
		d.output.Ack(slices.Min(slices.Collect(maps.Values(d.taken))))
	}
}
