package accounts

import (
	"context"
	"maps"
	"slices"

	"emberbox/core"
)

type passKey struct{}

// CheckReach returns core.NotFound unless an actor may see a sandbox of their team. If ctx is that of
// a restricted key's pass, the pass from now on also ends when that sandbox is taken from the key.
func (s *Service) CheckReach(ctx context.Context, actor core.Actor, sandboxID string) error {
	if !actor.Restricted || slices.Contains(actor.Lent, sandboxID) {
		return nil
	}
	changes := s.changes.Load()
	_, err := s.db.Shares.Get(ctx, actor.KeyID, sandboxID)
	if core.IsNotFound(err) {
		hidden := core.Errorf(core.NotFound, "there is no sandbox %q", sandboxID)
		return &refusal{error: hidden, caller: actor, reason: notShared, sandboxID: sandboxID}
	}
	if err != nil {
		return err
	}
	if pass, ok := ctx.Value(passKey{}).(*Pass); ok {
		s.mu.Lock()
		pass.reached[sandboxID] = struct{}{}
		s.mu.Unlock()
	}
	// A review that ran meanwhile did not know of this sandbox.
	if s.changes.Load() != changes {
		return s.CheckReach(ctx, actor, sandboxID)
	}
	return nil
}

// hasReached reports whether CheckReach has allowed a pass to use a sandbox.
func (s *Service) hasReached(pass *Pass, sandboxID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, reached := pass.reached[sandboxID]
	return reached
}

// reviewReach ends those of some passes whose key has lost a sandbox that the pass has used.
// The passes have one credential, so one query does for them all.
func (s *Service) reviewReach(ctx context.Context, passes []*Pass) error {
	users := map[string][]*Pass{} // by sandbox
	s.mu.Lock()
	for _, pass := range passes {
		for id := range pass.reached {
			users[id] = append(users[id], pass)
		}
	}
	s.mu.Unlock()
	shared, err := s.db.Shares.Among(ctx, passes[0].KeyID, slices.Collect(maps.Keys(users)))
	if err != nil {
		return err
	}
	for _, id := range shared {
		delete(users, id)
	}
	for _, losers := range users {
		for _, pass := range losers {
			pass.end(core.Errorf(core.Interrupted, "the sandbox is no longer shared with this key"))
		}
	}
	return nil
}
