package sandbox

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"emberbox/core"
)

// quotas holds the sandboxes that have been let start, until the database shows it.
type quotas struct {
	mu     sync.Mutex
	claims map[*core.Sandbox]core.Sandbox
}

func total(sizes map[string]core.Size) (used core.Quota) {
	for _, size := range sizes {
		used.Sandboxes, used.VCPU, used.MemoryMiB = used.Sandboxes+1, used.VCPU+size.VCPU, used.MemoryMiB+size.MemoryMiB
	}
	return used
}

// QuotaUsed returns what counts against the quota of a team, which the caller has from the accounts.
func (s *Service) QuotaUsed(ctx context.Context, team core.Team) (core.Quota, error) {
	sizes, sizesErr := s.db.RunningSizes(ctx, team.ID)
	used := total(sizes)
	var err error
	used.Snapshots, err = s.db.CountSnapshots(ctx, team.ID)
	return used, cmp.Or(sizesErr, err)
}

// claimQuota counts sandboxes of one team as running, or refuses. It never refuses what the server
// starts by itself: a scratch VM, which has no team, or what was running before a crash or a reboot.
func (s *Service) claimQuota(ctx context.Context, sandboxes []*core.Sandbox) (release func(), err error) {
	first := sandboxes[0]
	if first.TeamID == "" || first.By.Cause != "" && first.By.Cause != core.ByPreview {
		return func() {}, nil
	}
	team, err := s.db.Team(ctx, first.TeamID)
	if err != nil || team.Quota == (core.Quota{}) {
		return func() {}, err
	}
	s.quotas.mu.Lock()
	defer s.quotas.mu.Unlock()
	sizes, err := s.db.RunningSizes(ctx, team.ID)
	for _, claim := range s.quotas.claims {
		if claim.TeamID == team.ID {
			sizes[claim.ID] = claim.Size
		}
	}
	before, claims := total(sizes), map[*core.Sandbox]core.Sandbox{}
	for _, sb := range sandboxes {
		sizes[sb.ID], claims[sb] = sb.Size, *sb
	}
	after := total(sizes)
	// A team that is over a lowered quota may still restart what it has.
	check := func(what string, limit, before, after int) error {
		if limit == 0 || after <= max(limit, before) {
			return nil
		}
		return core.Errorf(core.TooManySandboxes, "the team's quota of %s is %d, and this would make %d; pause or delete a sandbox, or ask the host's operator for more", what, limit, after)
	}
	if err := cmp.Or(err,
		check("running sandboxes", team.Quota.Sandboxes, before.Sandboxes, after.Sandboxes),
		check("vCPUs", team.Quota.VCPU, before.VCPU, after.VCPU),
		check("memory, in MiB,", team.Quota.MemoryMiB, before.MemoryMiB, after.MemoryMiB),
	); err != nil {
		return nil, err
	}
	maps.Copy(s.quotas.claims, claims)
	return func() {
		s.quotas.mu.Lock()
		defer s.quotas.mu.Unlock()
		for sb := range claims {
			delete(s.quotas.claims, sb)
		}
	}, nil
}

// checkBuildSize keeps a team from having, in a build, a larger VM than its quota gives all its sandboxes.
func (s *Service) checkBuildSize(ctx context.Context, t core.Template) error {
	team, err := s.db.Team(ctx, t.TeamID)
	if q := team.Quota; q.VCPU > 0 && t.Size.VCPU > q.VCPU || q.MemoryMiB > 0 && t.Size.MemoryMiB > q.MemoryMiB {
		return core.Errorf(core.TooManySandboxes, "a template with %s is over the team's whole quota; give it less, or ask the host's operator for more", t.Size)
	}
	return err
}

// beginSnapshot records a snapshot if its team has room, or if it is a checkpoint that will displace another.
func (s *Service) beginSnapshot(ctx context.Context, sb core.Sandbox, snapshot core.Snapshot) error {
	team, err := s.db.Team(ctx, sb.TeamID)
	if err != nil {
		return err
	}
	if limit := team.Quota.Snapshots; limit > 0 {
		s.quotas.mu.Lock()
		defer s.quotas.mu.Unlock()
		count, err := s.db.CountSnapshots(ctx, team.ID)
		var displaced []core.Snapshot
		if kept := sb.Timers.Checkpoints; err == nil && snapshot.Automatic && kept != nil {
			displaced, err = s.db.SurplusCheckpoints(ctx, sb, kept.Keep-1)
		}
		if err != nil || count >= limit && len(displaced) == 0 {
			return cmp.Or(err, core.Errorf(core.TooManySnapshots, "the team's quota of snapshots is %d; delete some, or ask the host's operator for more", limit))
		}
	}
	return s.db.BeginSnapshot(ctx, snapshot)
}
