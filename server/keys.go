package server

import (
	"fmt"
	"net/http"

	"emberbox/core"
	"emberbox/server/api"
)

func (c call) showKey(k core.Key) api.Key {
	shown := api.Key{
		ID: k.ID, Name: k.Name, Role: k.Role, Restricted: k.Restricted, MCP: k.ForModel, Hint: k.Hint, ParentID: k.ParentID, UserID: k.UserID,
		CreatedAt: api.Time{Time: k.CreatedAt}, ExpiresAt: api.Time{Time: k.ExpiresAt}, LastUsedAt: api.Time{Time: k.LastUsedAt},
	}
	shown.Self = k.ID == c.actor.KeyID
	if k.Restricted {
		shown.Ceiling = &k.Ceiling
	}
	return shown
}

// sendNewText answers with a key and its text, unless there is an error.
func (c call) sendNewText(key core.Key, text string, err error) error {
	shown := c.showKey(key)
	shown.Key = text
	return c.send(shown, err)
}

func (s *server) listKeys(c call) error {
	keys, err := s.accounts.Keys(c.ctx, c.actor)
	return c.send(ShowAll(keys, c.showKey), err)
}

func (s *server) getKey(c call) error {
	key, dependents, err := s.accounts.Key(c.ctx, c.actor, c.id)
	shown := api.KeyWithDependents{Key: c.showKey(key)}
	shown.Dependents.Keys = ShowAll(dependents.Keys, c.showKey)
	shown.Dependents.Invitations = ShowAll(dependents.Invitations, showInvitation)
	return c.send(shown, err)
}

func (s *server) createKey(c call) error {
	var spec core.KeySpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	c.Status(http.StatusCreated)
	return c.sendNewText(s.accounts.CreateKey(c.ctx, c.actor, spec))
}

func (s *server) rotateKey(c call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	return c.sendNewText(s.accounts.RotateKey(c.ctx, c.actor, c.id))
}

func (s *server) revokeKey(c call) error {
	if err := c.decode(&struct{}{}); err != nil {
		return err
	}
	ended, err := s.accounts.RevokeKey(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	c.Set(api.AlsoRevokedHeader, fmt.Sprintf("keys=%d, invitations=%d", len(ended.Keys), len(ended.Invitations)))
	return c.done(nil)
}
