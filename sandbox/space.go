package sandbox

import (
	"context"

	"emberbox/core"
)

// AdmitNew is Admit for sandboxes that are about to be made. It also refuses a team that has used up its quota of disk.
func (s *Service) AdmitNew(ctx context.Context, by core.Actor, sandboxes ...core.Sandbox) (release func(), err error) {
	if err := s.quotas.CheckDisk(ctx, sandboxes[0].TeamID); err != nil {
		return nil, err
	}
	return s.Admit(ctx, by, sandboxes...)
}

// WithReclaimable returns a sandbox with the disk that deleting it would free, if that is known. List does this by itself.
// The caller has the sandbox from this service.
func (s *Service) WithReclaimable(ctx context.Context, sb core.Sandbox) (core.Sandbox, error) {
	one := []core.Sandbox{sb}
	err := s.db.Space.FillSandboxes(ctx, one)
	return one[0], err
}
