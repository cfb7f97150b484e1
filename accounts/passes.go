package accounts

import (
	"context"
	"errors"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/tick"
)

// reviewInterval bounds how long a pass outlives an expiry, or a change by another process.
const reviewInterval = 5 * time.Second

var errShutOut = core.Errorf(core.Interrupted, "the key, session or role that this call was made with has ended")

// Pass is a caller who has been let in.
type Pass struct {
	core.Actor
	// Context is done when the actor no longer has the rights that they came with.
	Context context.Context
	// Close must be called when the caller has left.
	Close func()

	// Memberships are all that the user had when the pass was given. Only a session's pass has them.
	Memberships []core.Membership

	service *Service
	// credential is the same for passes that one lookup can check together.
	credential string
	look       lookup
	end        context.CancelCauseFunc
	// reached has the shared sandboxes that a restricted key has used under this pass. The service's mutex guards it.
	reached map[string]struct{}
}

// lookup finds who has a credential now.
type lookup func(context.Context) (core.Actor, error)

// admit lets in whoever look finds, for as long as it finds them.
func (s *Service) admit(ctx context.Context, credential string, look lookup) (*Pass, error) {
	changes := s.changes.Load()
	actor, err := look(ctx)
	if err != nil {
		return nil, err
	}
	pass := &Pass{Actor: actor, service: s, credential: credential, look: look, reached: map[string]struct{}{}}
	pass.Context, pass.end = context.WithCancelCause(context.WithValue(ctx, passKey{}, pass))
	pass.Close = func() {
		pass.end(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.passes, pass)
	}
	s.mu.Lock()
	s.passes[pass] = struct{}{}
	if actor.KeyID != "" {
		s.keysUsed[actor.KeyID] = now()
	}
	s.mu.Unlock()
	if s.changes.Load() != changes {
		pass.check(look(ctx))
	}
	return pass, nil
}

// check takes the result of a new lookup, and ends the pass if it no longer holds.
// A failure of the database does not end it.
func (p *Pass) check(actor core.Actor, err error) {
	refused := err != nil && core.CodeOf(err) != core.Internal
	changed := err == nil && (actor.Grant() != p.Grant() || !actor.Role.Includes(p.Role))
	if refused || changed {
		p.end(errShutOut)
	}
}

// Review ends the passes that a change, perhaps another server's, has made void.
func (s *Service) Review(ctx context.Context) error {
	s.changes.Add(1)
	return s.review(ctx)
}

func (s *Service) review(ctx context.Context) (failure error) {
	alike := map[string][]*Pass{}
	s.mu.Lock()
	for pass := range s.passes {
		alike[pass.credential] = append(alike[pass.credential], pass)
	}
	s.mu.Unlock()
	for _, passes := range alike {
		actor, err := passes[0].look(ctx)
		for _, pass := range passes {
			pass.check(actor, err)
		}
		if err := s.reviewReach(ctx, passes); err != nil {
			failure = err
		}
		if core.CodeOf(err) == core.Internal {
			failure = err
		}
	}
	return failure
}

// Run ends passes whose time is up, and stores refusals and when keys were used, until life is done.
func (s *Service) Run(life context.Context) {
	stop := tick.Every(life, reviewInterval, func() {
		_ = s.review(life) // the next tick tries again
		s.saveKeyUse(life)
	})
	s.saveRefusals(life)
	stop()
	s.saveKeyUse(life)
}

var errGrantEnded = core.Errorf(core.Unauthorized,
	"the API key or membership that this was issued to has been revoked or rotated")

// holder returns who has a grant now, or core.Unauthorized.
func holder(ctx context.Context, database *db.DB, grant string) (core.Actor, error) {
	key, err := database.Keys.Get(ctx, core.Grantee(grant))
	if err == nil && key.Actor().Grant() != grant {
		return core.Actor{}, errGrantEnded
	}
	if !core.IsNotFound(err) {
		return keyActor(key, err)
	}
	membership, err := database.Members.ByID(ctx, grant)
	if core.IsNotFound(err) {
		err = errGrantEnded
	}
	return membership.Actor(), err
}

// AdmitGrant lets in the bearer of a token, which names the key or the membership that it was
// issued to. A token has the rights of a member, whoever has it.
func (s *Service) AdmitGrant(ctx context.Context, grant string) (*Pass, error) {
	pass, err := s.admit(ctx, "grant "+grant, func(ctx context.Context) (core.Actor, error) {
		actor, err := holder(ctx, s.db, grant)
		if err == nil && !actor.Role.Includes(core.Member) {
			err = core.Errorf(core.Unauthorized,
				"whoever this token was issued to is now a viewer, and viewers have no tokens")
		}
		actor.Role = core.Member
		return actor, err
	})
	if errors.Is(err, errGrantEnded) {
		return nil, s.blameGrant(ctx, grant, err)
	}
	return pass, err
}

// Standing returns a context that is done when a grant's tokens for a sandbox die, or nil if they have.
// Only the first call for a live grant reads the database, or for a restricted key, the first for each sandbox.
func (s *Service) Standing(grant, sandboxID string) context.Context {
	pass := s.standingPass(grant)
	if pass == nil {
		return nil
	}
	if pass.Restricted && !s.hasReached(pass, sandboxID) {
		if err := s.CheckReach(pass.Context, pass.Actor, sandboxID); err != nil {
			return nil
		}
	}
	return pass.Context
}

// standingPass returns the one pass that all of a grant's preview tokens share, or nil if the grant has ended.
func (s *Service) standingPass(grant string) *Pass {
	if known, ok := s.standing.Load(grant); ok {
		if known.(*Pass).Context.Err() == nil {
			return known.(*Pass)
		}
		s.standing.CompareAndDelete(grant, known)
	}
	pass, err := s.AdmitGrant(context.Background(), grant)
	if err != nil {
		return nil
	}
	if first, raced := s.standing.LoadOrStore(grant, pass); raced {
		pass.Close()
		return first.(*Pass)
	}
	context.AfterFunc(pass.Context, func() {
		s.standing.CompareAndDelete(grant, pass)
		pass.Close()
	})
	return pass
}
