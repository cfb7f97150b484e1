// Package process runs programs in sandboxes: plain commands, durable processes and terminals. Its Session
// is also the way to a running sandbox's files.
//
// A plain command belongs to its caller, and is killed when they leave. A durable process has a row and a log on
// the host, and a supervisor for each instance of its sandbox. Its exits and restarts are recorded under the
// sandbox's lock, so a snapshot's list of processes always matches its memory.
package process

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/internal/tick"
	"emberbox/sandbox"
	"emberbox/vm/guest"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Store     *store.Store
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
}

// Service has the processes of one host's sandboxes.
type Service struct {
	db        *db.DB
	store     *store.Store
	feed      *history.Feed
	jobs      *jobs.Runner
	sandboxes *sandbox.Service

	// terminals counts the connections to each terminal that has no name.
	terminals keyed.Counter
	windows   windows
	abandoned abandonedCommands
	// insisting has an insistence for each call that is being repeated.
	insisting sync.Map
}

// New returns the service.
func New(config Config) *Service {
	return &Service{db: config.DB, store: config.Store, feed: config.Feed, jobs: config.Jobs, sandboxes: config.Sandboxes}
}

// Start starts a durable process, and resumes the sandbox if it is paused. It reads the process's Name, Command,
// Restart and Transient. No two live processes share a name.
func (s *Service) Start(ctx context.Context, actor core.Actor, id string, p core.Process) (core.Process, error) {
	p.ID = uuid.NewString()
	return s.start(ctx, actor, id, p)
}

func (s *Service) start(ctx context.Context, actor core.Actor, id string, p core.Process) (_ core.Process, err error) {
	p.SandboxID = id
	p.Status = core.ProcessRunning
	p.CreatedAt = s.jobs.Clock.Now()
	if p.Name, err = core.CleanName(cmp.Or(p.Name, p.ID[:8])); err != nil {
		return p, err
	}
	if strings.Contains(p.Name, "/") || strings.Trim(p.Name, ".") == "" {
		return p, core.Errorf(core.BadRequest, "a process's name goes in URLs, so it cannot hold / or be only dots")
	}
	if err := p.Command.Check(); err != nil {
		return p, err
	}
	err = s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		instance, err := sb.Wake(ctx)
		if err != nil {
			return err
		}
		if err := instance.Guest().Silence(); err != nil {
			return err
		}
		if err := s.MakeRoomFor(ctx, p); err != nil {
			return err
		}
		// It is recorded first, so that no crash leaves a process that nobody reads.
		p.DiskBoots = sb.DiskBoots
		p.Command.Checkout = instance.Checkout()
		if err := sb.Save(ctx, p); err != nil {
			return err
		}
		if err := s.Launch(ctx, instance, p); err != nil {
			return errors.Join(err, s.Forget(ctx, p))
		}
		return s.db.Events.Add(ctx, *sb.Record(core.DidStartProcess, "process_id", p.ID, "name", p.Name))
	})
	return p, err
}

// Launch starts a process that has been recorded, and gives it a supervisor. The caller holds the sandbox's lock.
// It returns an error only if the guest has refused the command, which has then surely not started.
func (s *Service) Launch(ctx context.Context, instance *sandbox.Instance, p core.Process) error {
	err := startInGuest(ctx, instance, p)
	if code := core.CodeOf(err); code == core.BadRequest || code == core.Unsupported {
		return err
	}
	// After any other failure it may have started, and its supervisor will find out.
	s.jobs.Go(func() { s.supervise(instance, p) })
	return nil
}

func startInGuest(ctx context.Context, instance *sandbox.Instance, p core.Process) error {
	ctx, cancel := withinGuestLimit(ctx)
	defer cancel()
	return instance.Guest().Start(ctx, guestCommand(instance, p, 0))
}

// guestCommand is a process's command as an instance's guest gets it, to be read from an offset.
func guestCommand(instance *sandbox.Instance, p core.Process, offset int64) *guest.Command {
	return guest.NewDurable(p.CommandID(), WithEnv(instance, p.Command), offset).Solo(sandbox.IsRun(p))
}

// WithEnv gives a command the sandbox's variables and layout, under its own.
func WithEnv(instance *sandbox.Instance, command core.Command) core.Command {
	env := map[string]string{}
	maps.Copy(env, instance.Env())
	maps.Copy(env, command.Env)
	command.Env = env
	command.Layout = cmp.Or(command.Layout, instance.Sandbox.Origin.Layout)
	return command
}

var errNameTaken = errors.New("the name is taken")

// MakeRoomFor refuses a new process whose name is taken, or that would be one too many. It may forget an ended one.
// The caller holds the sandbox's lock.
func (s *Service) MakeRoomFor(ctx context.Context, p core.Process) error {
	all, err := s.db.Processes.List(ctx, p.SandboxID)
	if err != nil {
		return err
	}
	var ended []core.Process
	for _, other := range all {
		if other.Ended() {
			ended = append(ended, other)
		} else if other.Name == p.Name {
			taken := core.Errorf(core.Conflict, "a process named %q is running; stop it, or choose another name", p.Name)
			return errors.Join(taken, errNameTaken)
		}
	}
	if len(all)-len(ended) >= core.MaxLiveProcesses {
		return core.Errorf(core.Conflict, "a sandbox runs %d durable processes at most; stop some", core.MaxLiveProcesses)
	}
	if len(all) >= core.MaxKeptProcesses {
		return s.Forget(ctx, firstToForget(ended))
	}
	return nil
}

// madeUpPrefix begins a name that a client made up, only to find its process again after a lost answer.
const madeUpPrefix = "sdk-"

// firstToForget prefers an unnamed process, so that a loop of short commands does not displace a named job.
// It spares the newest unnamed ones, whose output may still be unread.
func firstToForget(ended []core.Process) core.Process {
	isNamed := func(p core.Process) bool { return p.Name != p.ID[:8] && !strings.HasPrefix(p.Name, madeUpPrefix) }
	unnamed := slices.DeleteFunc(slices.Clone(ended), isNamed)
	if len(unnamed) > core.MaxKeptProcesses/4 {
		ended = unnamed
	}
	return slices.MinFunc(ended, func(a, b core.Process) int { return a.EndedAt.Compare(b.EndedAt) })
}

// List returns a sandbox's processes, oldest first, but not its agent's. It never wakes the sandbox.
func (s *Service) List(ctx context.Context, actor core.Actor, id string) ([]core.Process, error) {
	if _, err := s.sandboxes.Get(ctx, actor, id); err != nil {
		return nil, err
	}
	all, err := s.db.Processes.List(ctx, id)
	return slices.DeleteFunc(all, sandbox.IsRun), err
}

// Get finds a process by its id, or by its name: the live process of that name, else the newest.
func (s *Service) Get(ctx context.Context, actor core.Actor, id, ref string) (found core.Process, err error) {
	all, err := s.List(ctx, actor, id)
	if err != nil {
		return found, err
	}
	for _, p := range all {
		if p.ID == core.CleanID(ref) {
			return p, nil
		}
		if p.Name == strings.TrimSpace(ref) && (found.ID == "" || found.Ended()) {
			found = p
		}
	}
	if found.ID == "" {
		return found, core.Errorf(core.NotFound, "there is no process %q in this sandbox", ref)
	}
	return found, nil
}

// Wait returns a process once it has ended, or as it is after patience, unless that is zero. It never wakes the sandbox.
func (s *Service) Wait(ctx context.Context, actor core.Actor, id, ref string, patience time.Duration) (core.Process, error) {
	p, err := s.Get(ctx, actor, id, ref)
	if err != nil {
		return p, err
	}
	err = s.feed.AwaitWithin(ctx, id, patience, func() (bool, error) {
		now, err := s.Get(ctx, actor, id, p.ID)
		if err != nil {
			return false, err
		}
		p = now
		return p.Ended(), nil
	})
	return p, err
}

// AwaitPort waits until something in a process's sandbox listens on a port. It gives core.NotReady if
// the process ends first, or if patience runs out. The process is then left running.
func (s *Service) AwaitPort(ctx context.Context, p core.Process, port int, patience time.Duration) error {
	release, _ := s.sandboxes.Hold(p.SandboxID)
	defer release()
	deadline := s.jobs.Clock.Now().Add(patience)
	for {
		if instance := s.sandboxes.Instance(p.SandboxID); instance.IsOpen() {
			activity, _ := instance.Guest().Activity(ctx) // a guest that does not answer is asked again
			if slices.Contains(activity.Ports, port) {
				return nil
			}
		}
		now, err := s.db.Processes.Get(ctx, p.SandboxID, p.ID)
		switch {
		case err != nil:
			return err
		case now.Ended():
			return core.Errorf(core.NotReady,
				"process %q ended before anything listened on port %d; its log may say why", p.Name, port)
		case s.jobs.Clock.Now().After(deadline):
			return core.Errorf(core.NotReady, "nothing listened on port %d within %v; "+
				"process %q is still running, and its log may say why", port, patience, p.Name)
		}
		if !tick.Sleep(ctx, 100*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}
