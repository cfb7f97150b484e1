// Package try runs several attempts at a task from one moment of a sandbox, and measures sandboxes for comparing them.
//
// An attempt is a fork with a row that says how far it has come. The forks, their rows and their queued runs are stored
// in one commit. From then on each attempt is seen through by whichever instance its sandbox has, so a try needs no
// client, and outlasts a pause, a restart of the server and a move to another node.
package try

import (
	"context"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox"
	"emberbox/sandbox/compare"
	"emberbox/sandbox/create"
	"emberbox/sandbox/process"
	"emberbox/sandbox/run"
	"emberbox/sandbox/snapshot"
)

// unclaimedSeconds is how long a try's snapshot lasts if the server dies before it has forks.
const unclaimedSeconds = 3600

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
	Snapshots *snapshot.Service
	Creator   *create.Service
	Processes *process.Service
	Runs      *run.Service
	Compare   *compare.Service
	// Delete deletes a sandbox on whichever node has it.
	Delete func(ctx context.Context, actor core.Actor, id string) error
	// IsLeader reports whether this node is the one that records the ends of tries.
	IsLeader func() bool
}

// Service has the tries of one host's sandboxes.
type Service struct {
	config Config
	// counting is held, for one team, while changes are counted. So many attempts need room for only one scratch VM.
	counting keyed.Locks
}

// New returns the service.
func New(config Config) *Service { return &Service{config: config} }

// Start snapshots an active or paused sandbox, and starts every attempt or none. The sandbox stays as it was.
func (s *Service) Start(ctx context.Context, actor core.Actor, id string, spec core.TrySpec) (core.Try, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Try{}, err
	}
	prompts, err := spec.Clean()
	if err != nil {
		return core.Try{}, err
	}
	source, err := s.config.Sandboxes.GetLocal(ctx, actor, id)
	if err != nil {
		return core.Try{}, err
	}
	for _, prompt := range prompts {
		if err := s.config.Runs.CheckPrompt(ctx, source, prompt); err != nil {
			return core.Try{}, err
		}
	}
	if spec.Name == nil {
		spec.Name = &source.Name
	}
	tryID := uuid.NewString()
	before := core.SnapshotSpec{Name: new("try-" + tryID[:8]), ExpiresIn: new(unclaimedSeconds)}
	taken, _, err := s.config.Snapshots.Take(ctx, actor, id, before)
	if err != nil {
		return core.Try{}, err
	}
	shared := core.Attempt{
		TryID: tryID, SourceID: id, SnapshotID: taken.ID, Spec: spec.CheckSpec, Stage: core.StageRunning,
		CreatedAt: s.config.Jobs.Clock.Now(),
	}
	forks, err := s.fork(ctx, actor, shared, *spec.Name, prompts)

	// What follows must happen even if the caller has left, or has lost their rights.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		failure := s.config.Snapshots.Delete(ctx, actor.Unconfined(), taken.ID)
		jobs.LogFailure(sandbox.IgnoreGone(failure), "remove the snapshot of a try that did not start", "snapshot", taken.ID)
		return core.Try{}, err
	}
	forGood := core.SnapshotUpdate{ExpiresIn: core.Setting[int]{Given: true}}
	_, failure := s.config.Snapshots.Update(ctx, actor.Unconfined(), taken.ID, forGood)
	jobs.LogFailure(sandbox.IgnoreGone(failure), "keep the snapshot of a try", "snapshot", taken.ID)
	s.config.Feed.Note(ctx, source, actor, core.DidStartTry,
		"try_id", tryID, "snapshot_id", taken.ID, "attempts", strconv.Itoa(len(forks)))
	return s.Get(ctx, actor, tryID)
}

// fork makes a fork for each prompt. Each one's attempt begins as a copy of shared.
func (s *Service) fork(
	ctx context.Context, actor core.Actor, shared core.Attempt, stem string, prompts []core.RunSpec,
) ([]core.Sandbox, error) {
	spec := core.ForkSpec{Count: new(len(prompts))}
	return s.config.Creator.ForkSnapshotWith(ctx, actor, shared.SnapshotID, spec, func(forks []*core.Draft) error {
		for i, fork := range forks {
			fork.AttemptRun = s.config.Runs.NewQueued(fork.Sandbox, prompts[i])
			attempt := shared
			attempt.SandboxID = fork.ID
			attempt.Number = i + 1
			attempt.RunID = fork.AttemptRun.ID
			fork.Attempt = &attempt
		}
		return s.config.Creator.Number(ctx, actor, stem, forks)
	})
}

// Keep deletes the other attempts of the try that made a sandbox, and returns them as they were.
// Their source and its snapshot stay.
func (s *Service) Keep(ctx context.Context, actor core.Actor, id string) ([]core.Sandbox, error) {
	if err := actor.Require(core.Member); err != nil {
		return nil, err
	}
	others, err := s.Rivals(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	var failures []string
	var code core.Code
	for _, other := range others {
		if err := s.config.Delete(ctx, actor, other.ID); err != nil && !core.IsNotFound(err) {
			jobs.LogFailure(err, "delete an attempt", "sandbox", other.ID)
			failures = append(failures, other.Name+": "+core.Public(err).Message)
			code = core.CodeOf(err)
		}
	}
	if failures != nil {
		return nil, core.Errorf(code, "these attempts could not be deleted, and any others were: %s",
			strings.Join(failures, "; "))
	}
	return others, nil
}

// Rivals returns the sandboxes that Keep would delete.
func (s *Service) Rivals(ctx context.Context, actor core.Actor, id string) (others []core.Sandbox, err error) {
	kept, err := s.config.Sandboxes.Get(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	attempt, err := s.config.DB.Attempts.Get(ctx, id)
	if core.IsNotFound(err) {
		return nil, core.Errorf(core.Conflict,
			"sandbox %q is not an attempt of a try; name one of the forks that a try made", kept.Name)
	}
	if err != nil {
		return nil, err
	}
	found, err := s.Get(ctx, actor, attempt.TryID)
	for _, other := range found.Attempts {
		if other.Sandbox.ID != id {
			others = append(others, other.Sandbox)
		}
	}
	return others, err
}
