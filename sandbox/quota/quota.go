// Package quota holds teams to their quotas of running sandboxes, vCPUs, memory, snapshots and disk.
//
// Each check and the row that it allows are one commit, so two requests cannot both take the last place.
// Disk is the exception. Nobody knows beforehand what a guest will write, so that quota goes by the latest measurement.
package quota

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
)

// Service checks quotas.
type Service struct{ db *db.DB }

// New returns the quotas of a database's teams.
func New(database *db.DB) *Service { return &Service{database} }

// Used returns what counts against the quota of a team, which the caller has from the accounts.
func (s *Service) Used(ctx context.Context, team core.Team) (core.Used, error) {
	sizes, err := s.db.Claims.RunningSizes(ctx, team.ID)
	if err != nil {
		return core.Used{}, err
	}
	disk, err := s.db.Space.OfTeam(ctx, team.ID)
	if err != nil {
		return core.Used{}, err
	}
	used := total(sizes)
	if !disk.MeasuredAt.IsZero() {
		used.DiskMiB = new(int(disk.Bytes / core.MiB))
		used.DiskMeasuredAt = disk.MeasuredAt
	}
	used.Snapshots, err = s.db.Snapshots.Count(ctx, team.ID)
	return used, err
}

func total(sizes map[string]core.Size) (used core.Used) {
	for _, size := range sizes {
		used.Sandboxes++
		used.VCPU += size.VCPU
		used.MemoryMiB += size.MemoryMiB
	}
	return used
}

// Claim counts sandboxes of one team as running until release, or refuses. By then their rows must say so themselves.
// It never refuses what the server starts by itself, which was running before a crash or a reboot.
func (s *Service) Claim(ctx context.Context, by core.Actor, sandboxes ...core.Sandbox) (release func(), err error) {
	if by.Cause != "" && by.Cause != core.ByPreview {
		return func() {}, nil
	}
	team, err := s.db.Teams.Get(ctx, sandboxes[0].TeamID)
	if err != nil {
		return nil, err
	}
	if team.Quota == (core.Quota{}) {
		return func() {}, nil
	}
	id := uuid.NewString()
	err = s.db.TransactTeam(ctx, team.ID, func(tx *db.DB) error {
		sizes, err := tx.Claims.RunningSizes(ctx, team.ID)
		if err != nil {
			return err
		}
		before := total(sizes)
		for _, sb := range sandboxes {
			sizes[sb.ID] = sb.Size
		}
		if err := check(team.Quota, before, total(sizes)); err != nil {
			return err
		}
		return tx.Claims.Add(ctx, id, sandboxes)
	})
	if err != nil {
		return nil, err
	}
	return func() {
		err := s.db.Claims.Remove(context.WithoutCancel(ctx), id)
		jobs.LogFailure(err, "end a claim on a quota", "team", team.ID)
	}, nil
}

// check refuses only growth, so a team that is over a lowered quota can still restart what it has.
func check(quota core.Quota, before, after core.Used) error {
	within := func(what string, limit, before, after int) error {
		if limit == 0 || after <= max(limit, before) {
			return nil
		}
		return core.Errorf(core.TooManySandboxes, "the team's quota of %s is %d, and this would make %d; "+
			"pause or delete a sandbox, or ask the host's operator for more", what, limit, after)
	}
	return cmp.Or(
		within("running sandboxes", quota.Sandboxes, before.Sandboxes, after.Sandboxes),
		within("vCPUs", quota.VCPU, before.VCPU, after.VCPU),
		within("memory, in MiB,", quota.MemoryMiB, before.MemoryMiB, after.MemoryMiB),
	)
}

// CouldEverRun reports whether a team's quota has room for a VM of this size when nothing else runs.
func (s *Service) CouldEverRun(ctx context.Context, teamID string, size core.Size) (bool, error) {
	team, err := s.db.Teams.Get(ctx, teamID)
	if err != nil {
		return false, err
	}
	alone := core.Used{VCPU: size.VCPU, MemoryMiB: size.MemoryMiB}
	return check(team.Quota, core.Used{}, alone) == nil, nil
}

// BeginSnapshot adds a snapshot's row if its team has room, or if it is a checkpoint that will displace another.
func (s *Service) BeginSnapshot(ctx context.Context, source core.Sandbox, snapshot core.Snapshot) error {
	team, err := s.db.Teams.Get(ctx, source.TeamID)
	if err != nil {
		return err
	}
	if err := s.checkDiskForSnapshot(ctx, team, source, snapshot); err != nil {
		return err
	}
	limit := team.Quota.Snapshots
	if limit == 0 {
		return s.db.Snapshots.Begin(ctx, snapshot)
	}
	return s.db.TransactTeam(ctx, team.ID, func(tx *db.DB) error {
		if err := checkSnapshots(ctx, tx, limit, 1, source, snapshot); err != nil {
			return err
		}
		return tx.Snapshots.Begin(ctx, snapshot)
	})
}

// RecheckSnapshot is for a snapshot that was begun, and has turned out to be unanswered. It may have been let in
// for a checkpoint that it will now not displace.
func (s *Service) RecheckSnapshot(ctx context.Context, source core.Sandbox, snapshot core.Snapshot) error {
	team, err := s.db.Teams.Get(ctx, source.TeamID)
	if err != nil || team.Quota.Snapshots == 0 {
		return err
	}
	return checkSnapshots(ctx, s.db, team.Quota.Snapshots, 0, source, snapshot)
}

// checkSnapshots refuses a snapshot that displaces none, if the team's rows and those to be added are over the limit.
func checkSnapshots(ctx context.Context, d *db.DB, limit, added int, source core.Sandbox, snapshot core.Snapshot) error {
	count, err := d.Snapshots.Count(ctx, source.TeamID)
	if err != nil || count+added <= limit {
		return err
	}
	displaced, err := d.Snapshots.DisplacedBy(ctx, source, snapshot)
	if err != nil || len(displaced) > 0 {
		return err
	}
	return core.Errorf(core.TooManySnapshots,
		"the team's quota of snapshots is %d; delete some, or ask the host's operator for more", limit)
}
