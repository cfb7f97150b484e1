package try

import (
	"context"
	"strconv"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
)

// endCheckInterval is how often the open tries are looked at.
const endCheckInterval = 2 * time.Second

// RecordEnds adds an event to the history when a try has ended, for as long as the server runs and leads its fleet.
//
// It polls, because no one node sees a try end: its last attempt may finish, be cancelled while paused, or be deleted.
func (s *Service) RecordEnds() {
	life := s.config.Jobs.Life
	s.config.Jobs.Every(endCheckInterval, func() {
		if !s.config.IsLeader() {
			return
		}
		open, err := s.config.DB.Attempts.OpenTries(life)
		jobs.LogFailure(err, "find the open tries")
		for _, try := range open {
			jobs.LogFailure(s.closeIfDone(life, try), "record the end of a try", "try", try.ID)
		}
	})
}

func (s *Service) closeIfDone(ctx context.Context, open db.OpenTry) error {
	actor := core.Server(open.TeamID, core.ByTryDone)
	attempts, err := s.config.DB.Attempts.OfTry(ctx, open.ID)
	if err != nil {
		return err
	}
	for _, attempt := range attempts {
		if done, err := s.isDone(ctx, actor, attempt.SandboxID); err != nil || !done {
			return err
		}
	}
	ended, err := s.Get(ctx, actor, open.ID)
	if core.IsNotFound(err) {
		// Every attempt has been deleted, so there is nothing to tell of.
		return s.config.DB.Attempts.CloseTry(ctx, open.ID)
	}
	if err != nil {
		return err
	}
	// A deleted source keeps its row for as long as it has forks.
	source, err := s.config.DB.Sandboxes.Get(ctx, open.TeamID, ended.SandboxID)
	if err != nil {
		return err
	}
	edit := core.Edit{Sandbox: source, By: actor}
	edit.Record(core.DidEndTry, endDetails(ended)...)
	defer s.config.Feed.Announce(source.ID)
	return s.config.DB.Attempts.CloseTry(ctx, open.ID, edit.Unsaved...)
}

// endDetails counts a try's attempts, the runs that succeeded, and if it had a check, the attempts that passed.
func endDetails(ended core.Try) []string {
	succeeded, passed := 0, 0
	for _, attempt := range ended.Attempts {
		if attempt.Run.Status == core.RunSucceeded {
			succeeded++
		}
		if attempt.Check != nil && attempt.Check.Status == core.CheckPassed {
			passed++
		}
	}
	details := []string{
		"try_id", ended.ID, "attempts", strconv.Itoa(len(ended.Attempts)), "succeeded", strconv.Itoa(succeeded),
	}
	if ended.Check.Check != "" {
		details = append(details, "passed", strconv.Itoa(passed))
	}
	return details
}
