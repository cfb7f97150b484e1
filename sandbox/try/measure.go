package try

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/sandbox"
	"emberbox/sandbox/process"
)

const (
	// checkOutputBytes is how much of the end of a check's output its result has.
	checkOutputBytes = 4096
	// countLimit bounds one count, for which the team's others wait.
	countLimit = 5 * time.Minute
	// checkGrace is how long after a check's timeout the server waits for its guest to enforce that.
	checkGrace = 5 * time.Minute
)

// Measure returns any sandbox's row, and runs a check in it if spec has one. A paused sandbox is resumed for that, and
// paused again. An attempt is not woken while its stored row still holds, and not disturbed while it is under way.
func (s *Service) Measure(ctx context.Context, actor core.Actor, id string, spec core.CheckSpec) (core.Result, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Result{}, err
	}
	if err := spec.Clean(); err != nil {
		return core.Result{}, err
	}
	result, err := s.Stored(ctx, actor, id)
	if err != nil {
		return result, err
	}
	if result.Stage != core.StageDone && spec.Check != "" {
		return result, core.Errorf(core.Conflict,
			"the agent of sandbox %q is still at work; wait for it, or leave the check out", result.Sandbox.Name)
	}
	stillHolds, err := s.isUntouched(ctx, result)
	if err != nil || result.Stage != core.StageDone || stillHolds && spec.Check == "" {
		return result, err
	}

	wasPaused := result.Sandbox.Status == core.Paused
	result.Findings, err = s.findNow(ctx, actor, id, spec)
	if wasPaused {
		s.pauseAgain(ctx, actor, id)
	}
	if err != nil {
		return result, err
	}
	result.Sandbox, err = s.config.Sandboxes.Get(ctx, actor, id)
	return result, err
}

// isUntouched reports whether a row is that of an attempt whose sandbox has not run since the try paused it.
func (s *Service) isUntouched(ctx context.Context, result core.Result) (bool, error) {
	if result.Changes == nil || result.Sandbox.Status != core.Paused {
		return false, nil
	}
	attempt, err := s.config.DB.Attempts.Get(ctx, result.Sandbox.ID)
	return !result.Sandbox.Since.After(attempt.EndedAt), err
}

func (s *Service) findNow(ctx context.Context, actor core.Actor, id string, spec core.CheckSpec) (core.Findings, error) {
	session, err := s.config.Processes.Enter(ctx, actor, id)
	if err != nil {
		return core.Findings{}, err
	}
	defer session.Close()
	count, err := s.countChanges(ctx, actor, id)
	if ctx.Err() != nil || passes(err) {
		return core.Findings{}, cmp.Or(err, ctx.Err())
	}
	findings := findingsOf(count, err)
	findings.Check, err = s.check(ctx, actor, id, checkName(uuid.NewString()), spec)
	return findings, err
}

// pauseAgain leaves a sandbox running if somebody has begun to use it meanwhile.
func (s *Service) pauseAgain(ctx context.Context, actor core.Actor, id string) {
	sandboxes := s.config.Sandboxes
	err := sandboxes.Change(context.WithoutCancel(ctx), actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if sb.Status != core.Active || sandboxes.IsHeld(id) {
			return nil
		}
		return sb.Pause(ctx)
	})
	jobs.LogFailure(sandbox.IgnoreGone(err), "pause a sandbox that was compared", "sandbox", id)
}

var errCountTooSlow = core.Errorf(core.TooLarge,
	"counting took more than %v; have git ignore the directories that hold many files", countLimit)

func (s *Service) countChanges(ctx context.Context, actor core.Actor, id string) (core.ChangeCount, error) {
	unlock, err := s.counting.Acquire(ctx, actor.TeamID)
	if err != nil {
		return core.ChangeCount{}, err
	}
	defer unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, countLimit, errCountTooSlow)
	defer cancel()
	count, err := s.config.Compare.Count(ctx, actor, id)
	if err != nil && ctx.Err() != nil {
		return count, context.Cause(ctx)
	}
	if core.CodeOf(err) == core.Internal {
		jobs.LogFailure(err, "count a sandbox's changes", "sandbox", id)
	}
	return count, err
}

// findingsOf holds a count, or why there is none.
func findingsOf(count core.ChangeCount, err error) core.Findings {
	if err != nil {
		return core.Findings{ChangesError: core.Public(err).Message}
	}
	return core.Findings{Changes: &count}
}

// passes reports whether a failure is of the moment, and says nothing of the sandbox's work.
func passes(err error) bool {
	code := core.CodeOf(err)
	return code == core.Interrupted || code == core.Draining || code == core.DatabaseDown || process.IsSilence(err)
}

func checkName(id string) string { return "check-" + id[:6] }

// check runs a check as a durable process, or waits for the one of that name that an earlier server began.
// It returns nil if spec has no check.
func (s *Service) check(
	ctx context.Context, actor core.Actor, id, name string, spec core.CheckSpec,
) (*core.CheckResult, error) {
	if spec.Check == "" {
		return nil, nil
	}
	processes := s.config.Processes
	p, err := processes.Get(ctx, actor, id, name)
	if core.IsNotFound(err) {
		p, err = processes.Start(ctx, actor, id, core.Process{Name: name, Command: spec.Command(), Restart: core.RestartNever})
		if code := core.CodeOf(err); code == core.BadRequest || code == core.Conflict && ctx.Err() == nil {
			return &core.CheckResult{Command: spec.Check, Status: core.CheckNotRun, Output: core.Public(err).Message}, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if p, err = processes.Wait(ctx, actor, id, p.ID, p.Command.Timeout+checkGrace); err != nil {
		return nil, err
	}
	output, err := s.endOfLog(ctx, actor, p)
	return judge(spec, p, output), err
}

func (s *Service) endOfLog(ctx context.Context, actor core.Actor, p core.Process) (string, error) {
	log, err := s.config.Processes.OpenLog(ctx, actor, p.SandboxID, p.ID, -checkOutputBytes)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for {
		pieces, err := log.Next(ctx, false)
		if err != nil || len(pieces) == 0 {
			return strings.ToValidUTF8(text.String(), ""), err
		}
		for _, piece := range pieces {
			text.Write(piece.Data)
		}
	}
}

// judge returns the result of a check whose process has ended, or should have.
func judge(spec core.CheckSpec, p core.Process, output string) *core.CheckResult {
	result := &core.CheckResult{Command: spec.Check, Status: core.CheckFailed, Output: output, Process: p.Name}
	switch {
	case !p.Ended():
		result.Status = core.CheckTimedOut
		return result
	case p.StoppedBy != nil:
		result.Status = core.CheckNotRun
		result.Output = "it was stopped by " + p.StoppedBy.Label()
		return result
	case p.Exit == nil:
		result.Status = core.CheckNotRun
		result.Output = p.Reason
		return result
	case p.Exit.TimedOut:
		result.Status = core.CheckTimedOut
	case p.Exit.Code == 0:
		result.Status = core.CheckPassed
	}
	result.ExitCode = &p.Exit.Code
	return result
}
