package accounts

import (
	"context"

	"emberbox/core"
)

// modelCeiling is what a model may do through MCP when no setting widens it.
var modelCeiling = core.Ceiling{Images: true, AllowOut: []string{core.PublicNetwork}, ModelSecrets: true}

// Loan is what a key lets its model have beyond modelCeiling. It is not stored, so it ends when it is no longer given.
type Loan struct {
	// Sandboxes are ids that the caller has found with the key's own rights.
	Sandboxes          []string
	Templates, Secrets []string
}

// modelHash stands for the hash of a key's model. No text has it, because it is not in hexadecimal.
func modelHash(keyID string) string { return "model of " + keyID }

// AdmitModel lets in the restricted identity that a model has in place of its caller's key. A key always has the
// same identity, which is its child. The pass also ends with the caller's.
func (s *Service) AdmitModel(caller *Pass, loan Loan) (*Pass, error) {
	ctx := caller.Context
	if len(loan.Secrets) > 0 {
		if err := caller.Require(core.Member); err != nil {
			return nil, err
		}
	}
	ceiling := modelCeiling
	ceiling.Templates = loan.Templates
	ceiling.Secrets = loan.Secrets
	ceiling, err := cleanCeiling(ctx, s.db, caller.TeamID, ceiling)
	if core.CodeOf(err) == core.BadRequest {
		return nil, core.Errorf(core.BadRequest, "the user must fix the settings of this MCP server: %v", err)
	}
	if err != nil {
		return nil, err
	}
	if err := s.ensureModel(ctx, caller.Actor); err != nil {
		return nil, err
	}
	hash := modelHash(caller.KeyID)
	// The loan is part of the actor from the start, because a review may read the pass as soon as it is admitted.
	return s.admit(ctx, hash, func(ctx context.Context) (core.Actor, error) {
		actor, err := keyActor(s.db.Keys.ByHash(ctx, hash))
		actor.Ceiling = ceiling
		actor.Lent = loan.Sandboxes
		actor.Lender = caller.Grant()
		return actor, err
	})
}

// ensureModel stores a key's model at its first use.
func (s *Service) ensureModel(ctx context.Context, caller core.Actor) error {
	hash := modelHash(caller.KeyID)
	if _, err := s.db.Keys.ByHash(ctx, hash); !core.IsNotFound(err) {
		return err
	}
	return s.change(ctx, func(ctx context.Context, e *edit) error {
		// Another call may have been quicker.
		if _, err := e.Keys.ByHash(ctx, hash); !core.IsNotFound(err) {
			return err
		}
		parent, err := e.Keys.Get(ctx, caller.KeyID)
		if _, err := keyActor(parent, err); err != nil {
			return err
		}
		spec := core.KeySpec{Name: parent.Name + " via MCP", Role: core.Member, Restricted: true}
		if !parent.Role.Includes(core.Member) {
			spec.Role = parent.Role
		}
		model := newKey(parent.Actor(), spec)
		model.ForModel = true
		model.Ceiling = modelCeiling
		return e.addKey(ctx, caller, model, hash)
	})
}
