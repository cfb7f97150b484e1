package keyring

import (
	"context"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/secrets"
)

// Create adds a secret to the actor's vault.
func (s *Service) Create(ctx context.Context, actor core.Actor, spec core.SecretSpec) (core.Secret, error) {
	if err := actor.Require(core.Admin); err != nil {
		return core.Secret{}, err
	}
	secret, sealed, err := s.Define(actor.TeamID, spec)
	if err != nil {
		return core.Secret{}, err
	}
	secret.Default = spec.Default
	if err := checkDefault(secret); err != nil {
		return core.Secret{}, err
	}
	err = s.db.TransactTeam(ctx, actor.TeamID, func(tx *db.DB) error {
		if err := tx.Secrets.Add(ctx, secret, sealed); err != nil {
			return err
		}
		if secret.Default {
			return tx.Secrets.SetDefault(ctx, secret)
		}
		return nil
	})
	if err != nil {
		return core.Secret{}, err
	}
	s.record(ctx, actor, core.DidCreateSecret, secret)
	return secret, nil
}

func checkDefault(secret core.Secret) error {
	if secret.Default && (secret.Provider == "" && secret.Endpoint == nil || secret.Inline) {
		return core.Errorf(core.BadRequest,
			"%s: only a secret of the vault that has a provider or an endpoint can be a default", secret.Name)
	}
	return nil
}

// Update rotates a secret, sets whether it is its provider's default, or does both.
func (s *Service) Update(ctx context.Context, actor core.Actor, ref string, update core.SecretUpdate) (core.Secret, error) {
	if update.Default == nil {
		return s.Rotate(ctx, actor, ref, update.SecretValue)
	}
	rotates := update.SecretValue != core.SecretValue{}
	secret, err := s.change(ctx, actor, ref, core.DidChooseSecret, func(ctx context.Context, secret *core.Secret) error {
		secret.Default = *update.Default
		if err := checkDefault(*secret); err != nil {
			return err
		}
		if rotates {
			// A value that will be refused must leave the default as it is, so it is first tried on a copy.
			trial := *secret
			if _, err := secrets.Revalue(&trial, core.SecretValue{}, update.SecretValue); err != nil {
				return err
			}
		}
		return s.db.Secrets.SetDefault(ctx, *secret)
	})
	if err != nil || !rotates {
		return secret, err
	}
	return s.Rotate(ctx, actor, ref, update.SecretValue)
}

// Rotate gives a secret a new value, which every later request gets. Its stand-ins keep working.
func (s *Service) Rotate(ctx context.Context, actor core.Actor, ref string, next core.SecretValue) (core.Secret, error) {
	return s.change(ctx, actor, ref, core.DidRotateSecret, func(ctx context.Context, secret *core.Secret) error {
		old, err := s.Value(ctx, secret.ID)
		if err != nil {
			return err
		}
		secret.Prefix = secrets.PrefixOf(secret.Provider, old.Value)
		value, err := secrets.Revalue(secret, old, next)
		if err != nil {
			return err
		}
		secret.UpdatedAt = time.Now()
		return s.db.Secrets.Rotate(ctx, *secret, s.seal(secret.ID, value))
	})
}

// Revoke destroys a secret's value. When it returns, the connections that used the secret have been cut.
func (s *Service) Revoke(ctx context.Context, actor core.Actor, ref string) error {
	_, err := s.change(ctx, actor, ref, core.DidRevokeSecret, func(ctx context.Context, secret *core.Secret) error {
		return s.db.Secrets.Revoke(ctx, secret.ID)
	})
	return err
}

// saveFunc changes a secret and stores it.
type saveFunc func(context.Context, *core.Secret) error

// change finds a secret for an admin, has save change it, passes the change on to running sandboxes and records it.
// It goes on if the caller gives up, so that no sandbox is left with a value that the vault has replaced.
func (s *Service) change(
	ctx context.Context, actor core.Actor, ref string, action core.Action, save saveFunc,
) (core.Secret, error) {
	if err := actor.Require(core.Admin); err != nil {
		return core.Secret{}, err
	}
	ctx = context.WithoutCancel(ctx)
	secret, err := s.Find(ctx, actor, ref)
	if err != nil {
		return core.Secret{}, err
	}
	if err := save(ctx, &secret); err != nil {
		return core.Secret{}, err
	}
	// The change is stored, so it is recorded even if some sandbox has not got it.
	err = s.OnChange(ctx, secret)
	s.record(ctx, actor, action, secret)
	return secret, err
}

func (s *Service) record(ctx context.Context, actor core.Actor, action core.Action, secret core.Secret) {
	event := core.NewEvent(actor, action, "secret_id", secret.ID, "secret_name", secret.Name)
	s.feed.NoteEvent(ctx, "", event)
}
