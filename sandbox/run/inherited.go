package run

import (
	"context"
	"slices"

	"emberbox/core"
)

// Inheritance is the conversation that a sandbox has from before it was forked.
type Inheritance struct {
	// Runs begin with the newest. Each names the sandbox that it ran in, which has its transcript while it exists.
	Runs []core.Run
	// Sources has those sandboxes by id, deleted or not. One that was deleted long ago may be missing.
	Sources map[string]core.Sandbox
}

// Inherited returns the runs that led to the moment from which a sandbox was forked, or to another sandbox's snapshot
// that it was rolled back to. A restricted key gets only the runs of sandboxes that are shared with it.
// It reads only the database, so any node can answer.
func (s *Service) Inherited(ctx context.Context, actor core.Actor, id string) (Inheritance, error) {
	if _, err := s.sandboxes.Get(ctx, actor, id); err != nil {
		return Inheritance{}, err
	}
	runs, err := s.db.Runs.Inherited(ctx, id)
	if err != nil {
		return Inheritance{}, err
	}
	var sourceIDs []string
	for _, run := range runs {
		sourceIDs = append(sourceIDs, run.SandboxID)
	}
	found := Inheritance{Sources: map[string]core.Sandbox{}}
	for _, sourceID := range slices.Compact(sourceIDs) {
		source, err := s.sandboxes.GetEvenIfDeleted(ctx, actor, sourceID)
		if core.IsNotFound(err) {
			continue
		}
		if err != nil {
			return Inheritance{}, err
		}
		found.Sources[sourceID] = source
	}
	for _, run := range runs {
		if _, visible := found.Sources[run.SandboxID]; visible || !actor.Restricted {
			run.Inherited = true
			found.Runs = append(found.Runs, run)
		}
	}
	return found, nil
}

// ListInherited returns a page of the runs that Inherited finds, and how many there are in all.
func (s *Service) ListInherited(ctx context.Context, actor core.Actor, id string, page core.Page) ([]core.Run, int, error) {
	found, err := s.Inherited(ctx, actor, id)
	return core.PageOf(found.Runs, page), len(found.Runs), err
}
