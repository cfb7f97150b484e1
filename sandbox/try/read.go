package try

import (
	"cmp"
	"context"
	"slices"
	"time"

	"emberbox/core"
)

// Get returns a try with those of its attempts that the actor can see. It wakes nothing.
func (s *Service) Get(ctx context.Context, actor core.Actor, tryID string) (found core.Try, err error) {
	attempts, err := s.config.DB.Attempts.OfTry(ctx, tryID)
	if err != nil {
		return found, err
	}
	slices.SortFunc(attempts, func(a, b core.Attempt) int { return cmp.Compare(a.Number, b.Number) })
	for _, attempt := range attempts {
		result, err := s.resultOf(ctx, actor, attempt)
		if core.IsNotFound(err) {
			continue
		}
		if err != nil {
			return core.Try{}, err
		}
		found.Attempts = append(found.Attempts, result)
	}
	if len(found.Attempts) == 0 {
		return found, core.Errorf(core.NotFound, "there is no try %.80q, or all its attempts have been deleted", tryID)
	}
	first := attempts[0]
	found.ID = tryID
	found.SandboxID = first.SourceID
	found.SnapshotID = first.SnapshotID
	found.Check = first.Spec
	found.CreatedAt = first.CreatedAt
	return found, nil
}

// List returns a page of the tries that began from a sandbox or made it, newest first, and how many there are in all.
func (s *Service) List(
	ctx context.Context, actor core.Actor, id string, page core.Page,
) (tries []core.Try, total int, err error) {
	if _, err := s.config.Sandboxes.Get(ctx, actor, id); err != nil {
		return nil, 0, err
	}
	ids, err := s.config.DB.Attempts.TryIDs(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	for _, tryID := range ids {
		found, err := s.Get(ctx, actor, tryID)
		if core.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		tries = append(tries, found)
	}
	return core.PageOf(tries, page), len(tries), nil
}

// Wait returns a try once it is done, or as it is after patience, unless that is zero. It wakes nothing.
func (s *Service) Wait(ctx context.Context, actor core.Actor, tryID string, patience time.Duration) (core.Try, error) {
	found, err := s.Get(ctx, actor, tryID)
	if err != nil {
		return found, err
	}
	began := time.Now()
	for _, attempt := range found.Attempts {
		left := patience
		if patience > 0 {
			left = max(patience-time.Since(began), time.Nanosecond)
		}
		err := s.config.Feed.AwaitWithin(ctx, attempt.Sandbox.ID, left, func() (bool, error) {
			return s.isDone(ctx, actor, attempt.Sandbox.ID)
		})
		if err != nil {
			return found, err
		}
	}
	return s.Get(ctx, actor, tryID)
}

// isDone reports whether an attempt is done or gone.
func (s *Service) isDone(ctx context.Context, actor core.Actor, id string) (bool, error) {
	attempt, err := s.config.DB.Attempts.Get(ctx, id)
	var result core.Result
	if err == nil {
		result, err = s.resultOf(ctx, actor, attempt)
	}
	if core.IsNotFound(err) {
		return true, nil
	}
	return result.Stage == core.StageDone, err
}

// resultOf returns an attempt's row as it is stored.
func (s *Service) resultOf(ctx context.Context, actor core.Actor, attempt core.Attempt) (core.Result, error) {
	sb, err := s.config.Sandboxes.Get(ctx, actor, attempt.SandboxID)
	if err != nil {
		return core.Result{}, err
	}
	result := core.Result{Sandbox: sb, Stage: attempt.Stage, Findings: attempt.Findings}
	run, err := s.runOf(ctx, attempt)
	s.addRuns(&result, []core.Run{run})
	if sb.Status == core.Paused && onlyPauseIsLeft(attempt, run) {
		result.Stage = core.StageDone
	}
	return result, err
}

// runOf returns an attempt's run, or the zero value if newer runs have displaced it.
func (s *Service) runOf(ctx context.Context, attempt core.Attempt) (core.Run, error) {
	run, err := s.config.DB.Runs.Get(ctx, attempt.SandboxID, attempt.RunID)
	if core.IsNotFound(err) {
		return core.Run{}, nil
	}
	return run, err
}

// onlyPauseIsLeft reports whether an attempt is done once its sandbox is paused. Its row may not say so yet:
// the run may have been cancelled during a pause, or a server may have died between the last pause and its record.
func onlyPauseIsLeft(attempt core.Attempt, run core.Run) bool {
	return attempt.Stage == core.StagePausing || run.Status == core.RunCancelled
}

// Stored returns a sandbox's row as far as that is known without waking it. An attempt that has had no other prompt,
// and has not been undone, has its findings. Any other sandbox has only the sum of the runs that worked in it.
func (s *Service) Stored(ctx context.Context, actor core.Actor, id string) (core.Result, error) {
	runs, _, err := s.config.Runs.List(ctx, actor, id, core.Page{})
	if err != nil {
		return core.Result{}, err
	}
	runs = slices.DeleteFunc(runs, didNothing)
	attempt, err := s.config.DB.Attempts.Get(ctx, id)
	outdatesFindings := func(run core.Run) bool { return run.ID != attempt.RunID || run.Undone != nil }
	underWay := attempt.Stage == core.StageRunning || attempt.Stage == core.StageChecking
	switch {
	case err == nil && (underWay || !slices.ContainsFunc(runs, outdatesFindings)):
		return s.resultOf(ctx, actor, attempt)
	case err != nil && !core.IsNotFound(err):
		return core.Result{}, err
	}
	sb, err := s.config.Sandboxes.Get(ctx, actor, id)
	result := core.Result{Sandbox: sb, Stage: core.StageDone}
	if slices.ContainsFunc(runs, func(run core.Run) bool { return !run.Ended() }) {
		result.Stage = core.StageRunning
	}
	s.addRuns(&result, runs)
	return result, err
}

// didNothing is true of a prompt that was taken out of the queue, and of a run that a fork inherited and stopped.
func didNothing(run core.Run) bool {
	dequeued := run.Status == core.RunCancelled && run.StartedAt.IsZero()
	return dequeued || run.StoppedByFork()
}

// madeTheFiles reports whether a run has worked in its sandbox, which still has some of that work.
func madeTheFiles(run core.Run) bool { return run.Ran() && (run.Undone == nil || run.Undone.Partly) }

// addRuns sums up runs, which come newest first. The result's Run is the last that made the sandbox's files,
// or if none did, the newest.
func (s *Service) addRuns(result *core.Result, runs []core.Run) {
	for _, run := range slices.Backward(runs) {
		if madeTheFiles(run) || !madeTheFiles(result.Run) {
			result.Run = run
		}
		if !run.StartedAt.IsZero() {
			ended := cmp.Or(run.EndedAt, s.config.Jobs.Clock.Now())
			result.Time += max(ended.Sub(run.StartedAt), 0)
		}
		if cost := run.Tally.Spending.CostUSD; cost != nil {
			result.CostUSD = new(*cmp.Or(result.CostUSD, new(0.0)) + *cost)
		}
	}
}
