package snapshot

import (
	"context"

	"emberbox/core"
)

// Inspect is Get, with the disk that deleting the snapshot would free, if that is known.
func (s *Service) Inspect(ctx context.Context, actor core.Actor, id string) (core.Snapshot, error) {
	snapshot, err := s.Get(ctx, actor, id)
	if err != nil {
		return core.Snapshot{}, err
	}
	one := []core.Snapshot{snapshot}
	err = s.db.Space.FillSnapshots(ctx, one)
	return one[0], err
}
