// Package run gives prompts to sandboxes' agents, one at a time, and keeps their transcripts.
//
// A run's agent is a durable process with the run's id. The host turns that process's log into a second log,
// of events, and keeps a tally of the run's spending in the database.
package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox"
	"emberbox/sandbox/policy"
	"emberbox/sandbox/process"
	"emberbox/secrets"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Store     *store.Store
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
	Processes *process.Service
}

// Service has the runs of one host's sandboxes.
type Service struct {
	db        *db.DB
	store     *store.Store
	feed      *history.Feed
	jobs      *jobs.Runner
	sandboxes *sandbox.Service
	processes *process.Service

	// queues is held, for one sandbox, by whoever is working through its runs.
	queues keyed.Locks
}

// New returns the service.
func New(config Config) *Service {
	return &Service{
		db: config.DB, store: config.Store, feed: config.Feed, jobs: config.Jobs,
		sandboxes: config.Sandboxes, processes: config.Processes,
	}
}

// Start gives a sandbox's agent a prompt, and returns at once. The run waits behind earlier ones,
// or for a starting sandbox. A paused sandbox is resumed.
func (s *Service) Start(ctx context.Context, actor core.Actor, id string, spec core.RunSpec) (run core.Run, err error) {
	if err := actor.Require(core.Member); err != nil {
		return run, err
	}
	if err := spec.Clean(); err != nil {
		return run, err
	}
	err = s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		run = s.NewQueued(sb.Sandbox, spec)
		return s.enqueue(ctx, sb, &run)
	})
	return run, err
}

// NewQueued returns a run that is not stored yet. Once it is, the sandbox's next instance begins it.
func (s *Service) NewQueued(sb core.Sandbox, spec core.RunSpec) core.Run {
	return core.Run{
		ID: uuid.NewString(), SandboxID: sb.ID, Agent: sb.Agent.Spec.Name, Spec: spec,
		Status: core.RunQueued, CreatedAt: s.jobs.Clock.Now(),
	}
}

func (s *Service) enqueue(ctx context.Context, sb *sandbox.Locked, run *core.Run) error {
	open, err := s.db.Runs.Open(ctx, sb.ID)
	if err != nil {
		return err
	}
	if len(open) > core.MaxQueuedRuns {
		return core.Errorf(core.Conflict,
			"%d prompts are waiting in this sandbox, which is the most; wait, or cancel some", core.MaxQueuedRuns)
	}
	// A prompt that could not run must not cost a resume, or wait for its turn.
	if _, err := s.agentCommand(ctx, sb.Sandbox, *run); err != nil {
		return err
	}
	var instance *sandbox.Instance
	if sb.Status != core.Starting {
		if instance, err = sb.Wake(ctx); err != nil {
			return err
		}
	}
	sb.Record(core.DidAskAgent, "run_id", run.ID)
	if instance != nil && len(open) == 0 {
		err = s.begin(ctx, instance, sb, run)
	} else {
		err = s.db.Runs.Save(ctx, &sb.Edit, *run)
	}
	if instance != nil {
		s.jobs.Go(func() { s.workThroughQueue(instance) })
	}
	s.forgetOldRuns(ctx, sb.ID)
	return err
}

func (s *Service) forgetOldRuns(ctx context.Context, id string) {
	old, err := s.db.Runs.ForgetOld(ctx, id, core.MaxKeptRuns)
	for _, runID := range old {
		err = errors.Join(err, os.RemoveAll(s.transcriptDir(id, runID)))
	}
	jobs.LogFailure(err, "forget old runs", "sandbox", id)
}

// CheckAgent returns why a prompt to a sandbox would be refused now, such as a missing key.
// The caller has the sandbox from its service.
func (s *Service) CheckAgent(ctx context.Context, sb core.Sandbox) error {
	return s.CheckPrompt(ctx, sb, core.RunSpec{Prompt: "any"})
}

// CheckPrompt is CheckAgent for one prompt, with its options.
func (s *Service) CheckPrompt(ctx context.Context, sb core.Sandbox, spec core.RunSpec) error {
	_, err := s.agentCommand(ctx, sb, core.Run{Spec: spec})
	return err
}

// agentCommand returns the command of a run, as the sandbox is now.
func (s *Service) agentCommand(ctx context.Context, sb core.Sandbox, run core.Run) (core.Command, error) {
	kind, ok := agents.Find(sb.Agent.Spec.Name)
	if !ok {
		return core.Command{}, core.Errorf(core.Conflict,
			"sandbox %q has no agent; create one that has an agent (%s) or a command of your own",
			sb.Name, strings.Join(agents.Names, ", "))
	}
	bindings, err := s.db.Bindings.List(ctx, sb.ID)
	if err != nil {
		return core.Command{}, err
	}
	usable := slices.DeleteFunc(slices.Clone(bindings), func(b core.Binding) bool { return b.Secret.Revoked })
	command, err := kind.Command(sb.Agent.Spec, run.Spec, run.Tally.Conversation, policy.Env(sb, usable), bindings...)
	if core.CodeOf(err) == core.MissingCredential {
		err = withCure(err, sb, bindings)
	}
	return command, err
}

// withCure adds to a MissingCredential what to do about it.
func withCure(err error, sb core.Sandbox, bindings []core.Binding) error {
	id := sb.ID[:8]
	if revoked, ok := agents.EndpointOf(sb.Agent.Spec, bindings); ok {
		return core.Errorf(core.MissingCredential, "%v. Bind another, or unbind it %s",
			err, core.Advice("with: emberbox secret unbind "+id+" "+revoked.EnvKey, "on the sandbox's Secrets tab"))
	}
	for _, b := range bindings {
		if e := b.Secret.Endpoint; e != nil && !b.Secret.Revoked {
			err = fmt.Errorf("%w, and cannot use the endpoint %s, whose type is %s", err, b.Secret.Name, e.Type)
		}
	}
	variable := secrets.UsualVariable(policy.ProvidersOf(sb.Agent.Spec)[0])
	return core.Errorf(core.MissingCredential, "%v. %s", err, core.Advice(
		fmt.Sprintf("Store a key with: emberbox secret set %s, and bind it with: emberbox secret bind %s %[1]s. "+
			"New sandboxes get the team's only key for the provider by themselves, or the one marked with --default",
			variable, id),
		"Add a key under Secrets, and bind it on the sandbox's Secrets tab"))
}

// List returns a page of a sandbox's runs, newest first, and how many it has in all. It never wakes the sandbox.
func (s *Service) List(ctx context.Context, actor core.Actor, id string, page core.Page) ([]core.Run, int, error) {
	if _, err := s.sandboxes.Get(ctx, actor, id); err != nil {
		return nil, 0, err
	}
	return s.db.Runs.List(ctx, id, page)
}

// Open returns a sandbox's runs that have not ended, in the order of their turns.
// The caller has the sandbox from its service.
func (s *Service) Open(ctx context.Context, sb core.Sandbox) ([]core.Run, error) {
	return s.db.Runs.Open(ctx, sb.ID)
}

// Cost adds up what a sandbox's runs have cost, or is nil if none names a cost.
// The caller has the sandbox from its service.
func (s *Service) Cost(ctx context.Context, sb core.Sandbox) (*float64, error) {
	return s.db.Runs.Cost(ctx, sb.ID)
}

// Get returns one of a sandbox's runs, by its id or as core.Latest.
func (s *Service) Get(ctx context.Context, actor core.Actor, id, ref string) (core.Run, error) {
	if _, err := s.sandboxes.Get(ctx, actor, id); err != nil {
		return core.Run{}, err
	}
	ref = core.CleanID(ref)
	if ref != core.Latest {
		return s.db.Runs.Get(ctx, id, ref)
	}
	runs, _, err := s.db.Runs.List(ctx, id, core.Page{Limit: 1})
	if err != nil {
		return core.Run{}, err
	}
	if len(runs) == 0 {
		return core.Run{}, core.Errorf(core.NotFound, "this sandbox has had no run yet")
	}
	return runs[0], nil
}

// Wait returns a run once it has ended, or as it is after patience, unless that is zero. It never wakes the sandbox.
func (s *Service) Wait(ctx context.Context, actor core.Actor, id, ref string, patience time.Duration) (core.Run, error) {
	run, err := s.Get(ctx, actor, id, ref)
	if err != nil {
		return run, err
	}
	err = s.feed.AwaitWithin(ctx, id, patience, func() (bool, error) {
		now, err := s.Get(ctx, actor, id, run.ID)
		if err != nil {
			return false, err
		}
		run = now
		return run.Ended(), nil
	})
	return run, err
}

// Cancel ends a run with all that it started, unless it has ended, and returns it once its transcript is whole.
// It never wakes the sandbox, and does not wait for it if the run is still queued.
func (s *Service) Cancel(ctx context.Context, actor core.Actor, id, ref string) (core.Run, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Run{}, err
	}
	run, err := s.Get(ctx, actor, id, ref)
	if err != nil || run.Ended() {
		return run, err
	}
	if run.Status == core.RunQueued {
		if run, err = s.dequeue(ctx, actor, run); err != nil || run.Ended() {
			return run, err
		}
	}
	err = s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		return s.cancel(ctx, sb, run.ID)
	})
	if err != nil {
		return run, err
	}
	return s.Wait(ctx, actor, id, run.ID, sandbox.GuestLimit)
}

var cancelled = &core.Error{Code: core.Cancelled, Message: "the run was cancelled"}

// dequeue cancels a run unless its turn has come, and returns it as it then is.
func (s *Service) dequeue(ctx context.Context, actor core.Actor, run core.Run) (core.Run, error) {
	row, err := s.sandboxes.GetLocal(ctx, actor, run.SandboxID)
	if err != nil {
		return run, err
	}
	defer s.feed.Announce(row.ID)
	sb := core.Edit{Sandbox: row, By: actor}
	run.End(cancelled)
	sb.Record(core.DidCancelRun, "run_id", run.ID)
	sb.RecordRunEnd(run)
	return s.db.Runs.EndIfQueued(ctx, &sb, run.ID, cancelled)
}

// cancel is for a run that has begun. If the guest is not answering, the agent is killed once it does.
func (s *Service) cancel(ctx context.Context, sb *sandbox.Locked, runID string) error {
	// The reason is stored first, so that whoever follows the run next kills it too.
	run, err := s.db.Runs.Change(ctx, sb.ID, runID, func(run *core.Run) {
		if !run.Ended() && run.Error == nil {
			run.Error = cancelled
		}
	})
	if err != nil || run.Ended() {
		return err
	}
	s.feed.Note(ctx, sb.Sandbox, sb.By, core.DidCancelRun, "run_id", run.ID)
	if sb.Status == core.Paused {
		return s.end(ctx, sb, &run, cancelled)
	}
	instance, err := sb.Instance()
	if err != nil {
		return err
	}
	return s.processes.Insist(instance, "cancel "+run.ID, func() error { return killAgent(instance, run) })
}
