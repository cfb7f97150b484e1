package sandbox

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"emberbox/core"
	"emberbox/egress"
	"emberbox/egress/rules"
	"emberbox/secrets"
	"emberbox/vm"
	"emberbox/vm/guest"
)

// Instance is a running sandbox: one VM with its gateway, from a start or a resume until that VM ends.
type Instance struct {
	// Sandbox is as it was when the instance began.
	Sandbox core.Sandbox
	// By is who started or resumed it.
	By      core.Actor
	Machine *vm.Machine
	Began   time.Time
	// Processes are those that were live when it began. Only start hooks may use them.
	Processes []core.Process
	// Dialling counts the connections that are being made for previews.
	Dialling atomic.Int64

	clock   clockwork.Clock
	gateway *egress.Gateway
	ctx     context.Context
	end     context.CancelFunc
	// crashes counts the instances just before this one whose VMs died young.
	crashes int

	// decided is closed when the instance has opened, or has failed to.
	decided chan struct{}
	// open is true while it takes new calls, and stopped once the server has ended it on purpose.
	open, stopped atomic.Bool

	// policy is held from reading the rules and keys until the gateway has them, so the last reading wins.
	policy sync.Mutex
	env    atomic.Pointer[map[string]string]
	// logs is read-locked by each writer of the sandbox's logs, so that the instance's end can wait for them.
	logs sync.RWMutex
	// console is held to read or save the console, so that no reader misses its last lines or gets them twice.
	console      sync.Mutex
	consoleSaved bool

	checkout    atomic.Pointer[string]
	lastUse     atomic.Pointer[time.Time]
	idleTimeout atomic.Int64
}

// IsOpen reports whether the instance takes calls. A nil instance does not.
func (i *Instance) IsOpen() bool { return i != nil && i.open.Load() && i.ctx.Err() == nil }

// setOpen lets new calls in, or keeps them out. It does nothing to a nil instance.
func (i *Instance) setOpen(open bool) {
	if i != nil {
		i.open.Store(open)
	}
}

// Context is done when the instance's VM has ended, or the server stops.
func (i *Instance) Context() context.Context { return i.ctx }

// Guest calls the agent in the instance's VM.
func (i *Instance) Guest() *guest.Client { return i.Machine.Guest }

// Policy is what a sandbox may reach, with which keys, and the variables that its new commands get.
type Policy struct {
	Rules *rules.Set
	Keys  []secrets.Key
	Env   map[string]string
}

// LoadPolicy gives the instance the policy that read returns. When it returns, whatever that policy refuses
// has been cut. If read fails, the instance can reach nothing until a later call succeeds.
func (i *Instance) LoadPolicy(read func() (Policy, error)) error {
	i.policy.Lock()
	defer i.policy.Unlock()
	policy, err := read()
	if err != nil {
		i.gateway.Set(rules.Closed, nil)
		return err
	}
	i.gateway.Set(policy.Rules, policy.Keys)
	i.env.Store(&policy.Env)
	return nil
}

// Env returns the sandbox's variables, with the stand-ins that are bound now. The caller must not change them.
func (i *Instance) Env() map[string]string { return *i.env.Load() }

// Checkout returns the root of the sandbox's repository, where commands start, or "" if it has none.
func (i *Instance) Checkout() string { return *i.checkout.Load() }

// SetCheckout is for a repository that has been recorded since the instance began.
func (i *Instance) SetCheckout(dir string) { i.checkout.Store(&dir) }

// WriteLogs lets the caller write the sandbox's logs until done. It gives guest.ErrStopped if the instance is over,
// since the next one may be writing them.
func (i *Instance) WriteLogs() (done func(), err error) {
	i.logs.RLock()
	if i.stopped.Load() {
		i.logs.RUnlock()
		return nil, guest.ErrStopped
	}
	return i.logs.RUnlock, nil
}

func (i *Instance) awaitLogWriters() {
	i.logs.Lock()
	defer i.logs.Unlock()
}

// AwaitsAnswer reports whether the guest is waiting for the answer to a request that it has sent out.
func (i *Instance) AwaitsAnswer() bool { return i.gateway.Busy() }

// LastUse is when a caller last used the instance.
func (i *Instance) LastUse() time.Time { return *i.lastUse.Load() }

func (i *Instance) touch() { i.lastUse.Store(new(i.clock.Now())) }

// IdleTimeout is how long the instance may be idle before it is paused, or zero for ever.
func (i *Instance) IdleTimeout() time.Duration { return time.Duration(i.idleTimeout.Load()) }

// SetIdleTimeout starts the idle timer afresh, or with nil turns it off.
func (i *Instance) SetIdleTimeout(seconds *int) {
	i.touch()
	var timeout time.Duration
	if seconds != nil {
		timeout = time.Duration(*seconds) * time.Second
	}
	i.idleTimeout.Store(int64(timeout))
}

// Interrupted words the end of a VM for the caller of a call to its guest. It returns any other error as it is.
func Interrupted(err error) error {
	if errors.Is(err, guest.ErrStopped) {
		return core.Errorf(core.Interrupted, "the sandbox was paused or ended during the call, "+
			"which may or may not have taken effect; resume it and check the result")
	}
	return err
}
