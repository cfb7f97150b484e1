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

// Update changes what is given: how a secret is sent, whether it is its provider's default, and its value.
// If any of them is refused, nothing changes.
func (s *Service) Update(ctx context.Context, actor core.Actor, ref string, update core.SecretUpdate) (core.Secret, error) {
	if update.Default == nil && update.Auth == nil {
		return s.Rotate(ctx, actor, ref, update.SecretValue)
	}
	if err := actor.Require(core.Admin); err != nil {
		return core.Secret{}, err
	}
	secret, err := s.Find(ctx, actor, ref)
	if err != nil {
		return core.Secret{}, err
	}
	if err := tryUpdate(secret, update); err != nil {
		return core.Secret{}, err
	}
	if update.Auth != nil {
		if secret, err = s.setAuth(ctx, actor, secret.ID, *update.Auth); err != nil {
			return secret, err
		}
	}
	if update.Default != nil {
		if secret, err = s.setDefault(ctx, actor, secret.ID, *update.Default); err != nil {
			return secret, err
		}
	}
	if update.SecretValue == (core.SecretValue{}) {
		return secret, nil
	}
	return s.Rotate(ctx, actor, secret.ID, update.SecretValue)
}

// tryUpdate applies an update to a copy of a secret, and returns the first fault.
func tryUpdate(trial core.Secret, update core.SecretUpdate) error {
	if update.Auth != nil {
		if err := secrets.SetAuth(&trial, *update.Auth); err != nil {
			return err
		}
	}
	if update.Default != nil {
		trial.Default = *update.Default
		if err := checkDefault(trial); err != nil {
			return err
		}
	}
	if update.SecretValue == (core.SecretValue{}) {
		return nil
	}
	_, err := secrets.Revalue(&trial, core.SecretValue{}, update.SecretValue)
	return err
}

func (s *Service) setAuth(ctx context.Context, actor core.Actor, id string, auth core.Auth) (core.Secret, error) {
	return s.change(ctx, actor, id, core.DidChangeHeader, func(ctx context.Context, secret *core.Secret) error {
		if err := secrets.SetAuth(secret, auth); err != nil {
			return err
		}
		secret.UpdatedAt = time.Now()
		return s.db.Secrets.SetAuth(ctx, *secret)
	})
}

func (s *Service) setDefault(ctx context.Context, actor core.Actor, id string, isDefault bool) (core.Secret, error) {
	return s.change(ctx, actor, id, core.DidChooseSecret, func(ctx context.Context, secret *core.Secret) error {
		secret.Default = isDefault
		return s.db.Secrets.SetDefault(ctx, *secret)
	})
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
