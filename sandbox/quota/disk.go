package quota

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"emberbox/core"
	"emberbox/internal/tick"
)

const (
	// surveyWait is how long a refusal waits for the team's latest delete to be measured.
	surveyWait = 5 * time.Second
	surveyPoll = 200 * time.Millisecond
)

// CheckDisk refuses a team whose disk, as last measured, has reached its quota. It is for whatever would add a sandbox,
// a snapshot or a template. Nothing that a team needs to keep, use or delete what it has may call it.
// It may wait for a survey, so its caller holds no lock that other teams need.
func (s *Service) CheckDisk(ctx context.Context, teamID string) error {
	return s.checkDiskOf(ctx, teamID, surveyWait)
}

// CheckDiskNow is CheckDisk without the wait.
func (s *Service) CheckDiskNow(ctx context.Context, teamID string) error {
	return s.checkDiskOf(ctx, teamID, 0)
}

// AwaitSurvey is only the wait of CheckDisk. It is for a caller who then takes a lock, and calls CheckDiskNow under it.
func (s *Service) AwaitSurvey(ctx context.Context, teamID string) {
	_ = s.CheckDisk(ctx, teamID)
}

func (s *Service) checkDiskOf(ctx context.Context, teamID string, wait time.Duration) error {
	team, err := s.db.Teams.Get(ctx, teamID)
	if err != nil {
		return err
	}
	return s.checkDisk(ctx, team, wait)
}

// checkDiskForSnapshot lets in a checkpoint that takes the place of another, so that a sandbox's newest work stays safe.
func (s *Service) checkDiskForSnapshot(ctx context.Context, team core.Team, source core.Sandbox, snapshot core.Snapshot) error {
	if team.Quota.DiskMiB == 0 {
		return nil
	}
	displaced, err := s.db.Snapshots.DisplacedBy(ctx, source, snapshot)
	if err != nil || len(displaced) > 0 {
		return err
	}
	return s.checkDisk(ctx, team, surveyWait)
}

// checkDisk does not refuse somebody who has just made room, if the survey that shows it comes within the wait.
func (s *Service) checkDisk(ctx context.Context, team core.Team, wait time.Duration) error {
	if team.Quota.DiskMiB == 0 {
		return nil
	}
	limit := int64(team.Quota.DiskMiB) * core.MiB
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		// This is read first, so that a survey which ends between the two reads is not missed.
		behind, err := s.db.Space.HasUnmeasuredDeletes(ctx, team.ID)
		if err != nil {
			return err
		}
		taken, err := s.db.Space.OfTeam(ctx, team.ID)
		if err != nil || taken.Bytes < limit {
			return err
		}
		if !behind {
			return diskRefusal(limit, taken.Bytes, "delete snapshots, sandboxes or templates")
		}
		if !tick.Sleep(patience, surveyPoll) {
			return diskRefusal(limit, taken.Bytes, "its latest delete has not been measured yet, so try again shortly")
		}
	}
}

func diskRefusal(limit, taken int64, cure string) error {
	return core.Errorf(core.OverDiskQuota,
		"the team's quota of disk is %s, and it uses %s; %s, or ask the host's operator for more",
		humanize.IBytes(uint64(limit)), humanize.IBytes(uint64(taken)), cure)
}
