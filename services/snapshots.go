package services

import (
	"context"

	"emberbox/core"
)

// templateSnapshots lends snapshots to the templates' service, which is made before the services that have them.
type templateSnapshots struct{ all *All }

func (t templateSnapshots) Find(ctx context.Context, actor core.Actor, ref string) (core.Snapshot, error) {
	id, err := t.all.Names.Snapshot(ctx, actor, ref)
	if err != nil {
		return core.Snapshot{}, err
	}
	return t.all.Snapshots.Get(ctx, actor, id)
}

func (t templateSnapshots) Fetch(ctx context.Context, snapshot core.Snapshot) error {
	return t.all.Snapshots.Fetch(ctx, snapshot)
}
