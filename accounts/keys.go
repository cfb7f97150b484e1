package accounts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
)

const (
	// keyPrefix is Superserve's, whose clients read a region from what follows it.
	keyPrefix     = "ss_live_"
	minKeyLength  = 16
	bootstrapName = "bootstrap"
	maxKeys       = 1000
)

// AdmitKey lets in the bearer of an API key, or gives core.Unauthorized.
func (s *Service) AdmitKey(ctx context.Context, text string) (*Pass, error) {
	if strings.TrimSpace(text) == "" {
		return nil, core.Errorf(core.Unauthorized, "send an API key in the X-API-Key header")
	}
	hash := hashToken(text)
	return s.admit(ctx, "key "+hash, func(ctx context.Context) (core.Actor, error) { return keyActor(s.db.KeyByHash(ctx, hash)) })
}

func keyActor(key core.Key, err error) (core.Actor, error) {
	if core.IsNotFound(err) {
		err = core.Errorf(core.Unauthorized, "this server does not know that API key; check the key and the server's URL")
	} else if key.Expired() {
		err = core.Errorf(core.Unauthorized, "the API key expired at %s; make a new one", key.ExpiresAt.UTC().Format(time.RFC3339))
	}
	return key.Actor(), err
}

// saveKeyUse keeps a write out of every request. What it cannot store is given up.
func (s *Service) saveKeyUse(ctx context.Context) {
	s.mu.Lock()
	used := s.keysUsed
	s.keysUsed = map[string]time.Time{}
	s.mu.Unlock()
	for id, at := range used {
		if err := s.db.NoteKeyUse(context.WithoutCancel(ctx), id, at); err != nil {
			slog.Error("failed to note the use of a key", "error", err)
		}
	}
}

// Keys returns the keys of an admin's team, newest first.
func (s *Service) Keys(ctx context.Context, actor core.Actor) ([]core.Key, error) {
	if err := actor.Require(core.Admin); err != nil {
		return nil, err
	}
	s.saveKeyUse(ctx)
	return s.db.Keys(ctx, actor.TeamID)
}

// CreateKey makes a key with no more than the actor's role. Nothing returns its text again.
func (s *Service) CreateKey(ctx context.Context, actor core.Actor, spec core.KeySpec) (key core.Key, text string, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		keys, err := e.Keys(ctx, actor.TeamID)
		switch err := cmp.Or(err, spec.Clean()); {
		case err != nil:
			return err
		case spec.Name == bootstrapName:
			return core.Errorf(core.BadRequest, "the name %s is kept for EMBERBOX_BOOTSTRAP_KEY; choose another", bootstrapName)
		case len(keys) >= maxKeys:
			return core.Errorf(core.Conflict, "a team may have %d keys at most; revoke some", maxKeys)
		case !actor.Role.Includes(spec.Role):
			return actor.Require(spec.Role)
		}
		text = keyPrefix + newToken()
		key, err = e.addKey(ctx, actor, spec, text)
		return err
	})
	return key, text, err
}

func (e *edit) addKey(ctx context.Context, actor core.Actor, spec core.KeySpec, text string) (core.Key, error) {
	key := core.Key{
		ID: uuid.NewString(), TeamID: actor.TeamID, Name: spec.Name, Role: spec.Role, Restricted: spec.Restricted, UserID: actor.UserID,
		CreatedAt: now(), ExpiresAt: core.After(now(), spec.ExpiresIn),
	}
	// The operator's own key may be short.
	if spec.Name != bootstrapName {
		key.Hint = text[len(text)-4:]
	}
	e.note(actor, core.DidCreateKey, "key_id", key.ID, "name", key.Name, "role", string(key.Role))
	return key, e.AddKey(ctx, key, hashToken(text))
}

// RevokeKey deletes a key that has no more than the actor's role, and ends its tokens and streams.
func (s *Service) RevokeKey(ctx context.Context, actor core.Actor, id string) error {
	return s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		key, err := e.Key(ctx, id)
		if err == nil && key.TeamID != actor.TeamID {
			err = core.Errorf(core.NotFound, "there is no API key %q", id)
		}
		if err := cmp.Or(err, actor.Require(key.Role)); err != nil {
			return err
		}
		if key.Name == bootstrapName && s.bootstrapHash != "" {
			return core.Errorf(core.Conflict, "the server's next start would bring this key back; restart it with another EMBERBOX_BOOTSTRAP_KEY, or with none and then revoke this")
		}
		return e.removeKey(ctx, actor, key)
	})
}

func (e *edit) removeKey(ctx context.Context, actor core.Actor, key core.Key) error {
	e.note(actor, core.DidRevokeKey, "key_id", key.ID, "name", key.Name)
	return e.RemoveKey(ctx, key.ID)
}

// IssueOwnerKey gives a team an owner's key, on the word of whoever runs the host.
func (s *Service) IssueOwnerKey(ctx context.Context, teamID, name string) (string, error) {
	text := keyPrefix + newToken()
	return text, s.change(ctx, func(ctx context.Context, e *edit) error {
		_, err := e.addKey(ctx, core.Server(teamID, core.ByHost), core.KeySpec{Name: name, Role: core.Owner}, text)
		return err
	})
}

// KnowsKey reports whether a key would be let in.
func (s *Service) KnowsKey(ctx context.Context, text string) bool {
	_, err := keyActor(s.db.KeyByHash(ctx, hashToken(text)))
	return err == nil
}

// SetBootstrapKey makes an operator's own key an owner of a team, in place of their last one. It must come before any request.
func (s *Service) SetBootstrapKey(ctx context.Context, teamID, text string) error {
	s.bootstrapHash = hashToken(text)
	if _, err := s.db.KeyByHash(ctx, s.bootstrapHash); !core.IsNotFound(err) {
		return err
	}
	return s.change(ctx, func(ctx context.Context, e *edit) error {
		host := core.Server(teamID, core.ByHost)
		keys, err := e.Keys(ctx, teamID)
		for _, key := range keys {
			if key.Name == bootstrapName {
				err = cmp.Or(err, e.removeKey(ctx, host, key))
			}
		}
		_, addErr := e.addKey(ctx, host, core.KeySpec{Name: bootstrapName, Role: core.Owner}, text)
		return cmp.Or(err, addErr)
	})
}

// CheckBootstrapKey refuses a key that could be guessed, or could not be sent in a header.
func CheckBootstrapKey(key string) error {
	key = strings.TrimSpace(key)
	if len(key) < minKeyLength || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("EMBERBOX_BOOTSTRAP_KEY must have at least %d ASCII characters and no spaces; make one with: echo %s$(openssl rand -hex 16)", minKeyLength, keyPrefix)
	}
	return nil
}

// MayBeKey reports, without the database, whether text could be an API key.
func (s *Service) MayBeKey(text string) bool {
	return strings.HasPrefix(text, keyPrefix) || hashToken(text) == s.bootstrapHash
}
