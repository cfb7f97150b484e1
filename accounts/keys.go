package accounts

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/internal/eventtext"
)

const (
	// keyPrefix is Superserve's, whose clients read a region from what follows it.
	keyPrefix = "ss_live_"
	maxKeys   = 1000
	// maxGenerations bounds a line of keys, each made with the one before.
	maxGenerations = 16
)

// AdmitKey lets in the bearer of an API key, or gives core.Unauthorized.
func (s *Service) AdmitKey(ctx context.Context, text string) (*Pass, error) {
	if strings.TrimSpace(text) == "" {
		return nil, core.Errorf(core.Unauthorized, "send an API key in the X-API-Key header")
	}
	hash := hashToken(text)
	pass, err := s.admit(ctx, "key "+hash, func(ctx context.Context) (core.Actor, error) {
		return keyActor(s.db.Keys.ByHash(ctx, hash))
	})
	if errors.Is(err, errUnknownKey) {
		return nil, s.blameKey(ctx, hash, err)
	}
	return pass, err
}

var errUnknownKey = core.Errorf(core.Unauthorized, "this server does not know that API key; check the key and the server's URL")

// keyActor turns the result of a key's lookup into its actor, or core.Unauthorized.
func keyActor(key core.Key, err error) (core.Actor, error) {
	if core.IsNotFound(err) {
		err = errUnknownKey
	} else if key.Expired() {
		expired := core.Errorf(core.Unauthorized,
			"the API key expired at %s; make a new one", key.ExpiresAt.UTC().Format(time.RFC3339))
		err = &refusal{error: expired, caller: key.Actor(), reason: keyExpired}
	}
	return key.Actor(), err
}

// saveKeyUse stores when keys were last used. Those times gather in memory, so that no request has to write.
// A time that cannot be stored is given up.
func (s *Service) saveKeyUse(ctx context.Context) {
	s.mu.Lock()
	used := s.keysUsed
	s.keysUsed = map[string]time.Time{}
	s.mu.Unlock()
	for id, at := range used {
		if err := s.db.Keys.NoteUse(context.WithoutCancel(ctx), id, at); err != nil {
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
	return s.db.Keys.List(ctx, actor.TeamID)
}

// Key returns a key of an admin's team, and what would end if they revoked it.
func (s *Service) Key(ctx context.Context, actor core.Actor, id string) (core.Key, core.Dependents, error) {
	if err := actor.Require(core.Admin); err != nil {
		return core.Key{}, core.Dependents{}, err
	}
	s.saveKeyUse(ctx)
	key, err := s.db.Keys.Get(ctx, id)
	if err := checkInTeam(actor, id, key, err); err != nil {
		return core.Key{}, core.Dependents{}, err
	}
	// An operator's key has dependents in other teams, which are no business of somebody who cannot revoke it.
	if !actor.Role.Includes(key.Role) {
		return key, core.Dependents{}, nil
	}
	dependents, err := s.db.Keys.Dependents(ctx, id)
	return key, dependents, err
}

// Dependents returns what Key would for all the keys of an admin's team, by key id. A key with none may be left out.
func (s *Service) Dependents(ctx context.Context, actor core.Actor) (map[string]core.Dependents, error) {
	if err := actor.Require(core.Admin); err != nil {
		return nil, err
	}
	keys, err := s.db.Keys.List(ctx, actor.TeamID)
	if err != nil {
		return nil, err
	}
	invitations, err := s.db.Invitations.List(ctx, actor.TeamID)
	if err != nil {
		return nil, err
	}
	// Most keys have made nothing, and need no query.
	makers := map[string]bool{}
	for _, key := range keys {
		makers[key.ParentID] = true
	}
	for _, invitation := range invitations {
		makers[invitation.KeyID] = true
	}
	all := map[string]core.Dependents{}
	for _, key := range keys {
		// An owner's key may have made a team, and so have a child that this team's list lacks.
		mayHaveSome := makers[key.ID] || key.Role == core.Owner
		if !mayHaveSome || !actor.Role.Includes(key.Role) {
			continue
		}
		all[key.ID], err = s.db.Keys.Dependents(ctx, key.ID)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkInTeam passes on the error of a key's lookup, and hides another team's key.
func checkInTeam(actor core.Actor, id string, key core.Key, err error) error {
	if err == nil && key.TeamID != actor.TeamID {
		return core.Errorf(core.NotFound, "there is no API key %q", id)
	}
	return err
}

// keyToManage returns a key of the actor's team that has no more than the actor's role.
func (e *edit) keyToManage(ctx context.Context, actor core.Actor, id string) (core.Key, error) {
	key, err := e.Keys.Get(ctx, id)
	if err := checkInTeam(actor, id, key, err); err != nil {
		return core.Key{}, err
	}
	return key, actor.Require(key.Role)
}

// CreateKey makes a key with no more than the actor's role. Nothing returns its text again.
// If the actor is a key, the new one is its child: it expires no later, and is revoked with it.
func (s *Service) CreateKey(
	ctx context.Context, actor core.Actor, spec core.KeySpec,
) (key core.Key, text string, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		if err := spec.Clean(); err != nil {
			return err
		}
		if err := e.checkNewKey(ctx, actor, spec); err != nil {
			return err
		}
		key = newKey(actor, spec)
		if spec.Ceiling != nil {
			key.Ceiling, err = cleanCeiling(ctx, e.DB, actor.TeamID, *spec.Ceiling)
			if err != nil {
				return err
			}
		}
		text, err = e.issueKey(ctx, actor, &key)
		return err
	})
	return key, text, err
}

func (e *edit) checkNewKey(ctx context.Context, actor core.Actor, spec core.KeySpec) error {
	keys, err := e.Keys.List(ctx, actor.TeamID)
	switch {
	case err != nil:
		return err
	case spec.Name == bootstrapName:
		return core.Errorf(core.BadRequest,
			"the name %s is kept for EMBERBOX_BOOTSTRAP_KEY; choose another", bootstrapName)
	case len(keys) >= maxKeys:
		return core.Errorf(core.Conflict, "a team may have %d keys at most; revoke some", maxKeys)
	case len(lineage(keys, actor.KeyID)) >= maxGenerations:
		return core.Errorf(core.Conflict,
			"keys may be made with keys only %d deep; rotate this key rather than replace it", maxGenerations)
	}
	return actor.Require(spec.Role)
}

// lineage returns the id of one of a team's keys, then its parent's, and so on.
func lineage(keys []core.Key, id string) (ids []string) {
	for {
		at := slices.IndexFunc(keys, func(k core.Key) bool { return k.ID == id })
		if at < 0 {
			return ids
		}
		ids = append(ids, id)
		id = keys[at].ParentID
	}
}

// newKey returns a key that stems from an actor, and is not stored yet.
func newKey(maker core.Actor, spec core.KeySpec) core.Key {
	return core.Key{
		ID: uuid.NewString(), TeamID: maker.TeamID, Name: spec.Name, Role: spec.Role, Restricted: spec.Restricted,
		ParentID: maker.KeyID, UserID: maker.UserID,
		CreatedAt: now(), ExpiresAt: noLaterThanMaker(core.After(now(), spec.ExpiresIn), maker),
	}
}

// noLaterThanMaker brings an expiry forward to that of the key that is making something. Zero is never.
func noLaterThanMaker(expiry time.Time, maker core.Actor) time.Time {
	if expiry.IsZero() || !maker.ExpiresAt.IsZero() && maker.ExpiresAt.Before(expiry) {
		return maker.ExpiresAt
	}
	return expiry
}

func newKeyText() (text, hint string) {
	text = keyPrefix + newToken()
	return text, text[len(text)-4:]
}

// issueKey gives a new key its text, and stores it.
func (e *edit) issueKey(ctx context.Context, actor core.Actor, key *core.Key) (text string, err error) {
	text, key.Hint = newKeyText()
	return text, e.addKey(ctx, actor, *key, hashToken(text))
}

func (e *edit) addKey(ctx context.Context, actor core.Actor, key core.Key, hash string) error {
	e.note(actor, core.DidCreateKey, keyDetails(key)...)
	return e.Keys.Add(ctx, key, hash)
}

// keyDetails says all that a new key may do, and until when.
func keyDetails(key core.Key) []string {
	details := []string{"key_id", key.ID, "name", key.Name, "role", string(key.Role)}
	if !key.ExpiresAt.IsZero() {
		details = append(details, "expires_at", key.ExpiresAt.UTC().Format(time.RFC3339))
	}
	if key.Restricted {
		details = append(details, "restricted", "true", "ceiling", eventtext.Ceiling(key.Ceiling))
	}
	return details
}

// RevokeKey deletes a key that has no more than the actor's role, and ends its tokens and streams.
// It returns the keys and invitations that ended with it.
func (s *Service) RevokeKey(ctx context.Context, actor core.Actor, id string) (ended core.Dependents, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		key, err := e.keyToManage(ctx, actor, id)
		if err != nil {
			return err
		}
		if s.isBootstrapKey(key) {
			return core.Errorf(core.Conflict, "the server's next start would bring this key back; "+
				"restart it with another EMBERBOX_BOOTSTRAP_KEY, or with none and then revoke this")
		}
		if key.ForModel {
			return core.Errorf(core.Conflict, "%q is MCP's identity, and its next call would make another; "+
				"rotate or revoke the key that it stems from", key.Name)
		}
		ended, err = e.Keys.Dependents(ctx, id)
		if err != nil {
			return err
		}
		if err := e.noteEnded(ctx, actor, core.Dependents{Keys: []core.Key{key}}); err != nil {
			return err
		}
		if err := e.noteEnded(ctx, actor, ended, "with_key", key.Name); err != nil {
			return err
		}
		return e.Keys.Remove(ctx, id)
	})
	return ended, err
}

// noteEnded gives keys and invitations that are about to be deleted a line each, in the audit log of their own team.
// With is a detail's name and value, for what they end with. The keys are remembered, so that a later use is noticed.
func (e *edit) noteEnded(ctx context.Context, actor core.Actor, ended core.Dependents, with ...string) error {
	for _, key := range ended.Keys {
		actor.TeamID = key.TeamID
		e.note(actor, core.DidRevokeKey, append([]string{"key_id", key.ID, "name", key.Name}, with...)...)
		if err := e.EndedKeys.Add(ctx, key.ID, keyRevoked); err != nil {
			return err
		}
	}
	for _, i := range ended.Invitations {
		actor.TeamID = i.Team.ID
		e.note(actor, core.DidRevokeInvitation, append([]string{"email", i.Email, "role", string(i.Role)}, with...)...)
	}
	return nil
}

// IssueOwnerKey gives a team an owner's key, on the word of whoever runs the host.
func (s *Service) IssueOwnerKey(ctx context.Context, teamID, name string) (text string, err error) {
	err = s.change(ctx, func(ctx context.Context, e *edit) (err error) {
		host := core.Server(teamID, core.ByHost)
		key := newKey(host, core.KeySpec{Name: name, Role: core.Owner})
		text, err = e.issueKey(ctx, host, &key)
		return err
	})
	return text, err
}

// KnowsKey reports whether a key would be let in.
func (s *Service) KnowsKey(ctx context.Context, text string) bool {
	_, err := keyActor(s.db.Keys.ByHash(ctx, hashToken(text)))
	return err == nil
}

// MayBeKey reports, without the database, whether text could be an API key.
func (s *Service) MayBeKey(text string) bool {
	return strings.HasPrefix(text, keyPrefix) || hashToken(text) == s.bootstrapHash
}
