package accounts

import (
	"context"
	"slices"

	"emberbox/core"
)

// RotateKey gives a key a new text, which nothing returns again. The old text ends, with its tokens and streams.
// The key keeps its id, its expiry, its children and its sandboxes.
func (s *Service) RotateKey(ctx context.Context, actor core.Actor, id string) (key core.Key, text string, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) (err error) {
		key, err = e.keyToManage(ctx, actor, id)
		if err != nil {
			return err
		}
		switch {
		case s.isBootstrapKey(key):
			return core.Errorf(core.Conflict,
				"this key comes from EMBERBOX_BOOTSTRAP_KEY; to rotate it, restart the server with another value")
		case key.ForModel:
			return core.Errorf(core.Conflict,
				"%q is MCP's identity, and has no value; rotate the key that it stems from", key.Name)
		case key.Expired():
			return core.Errorf(core.Conflict,
				"%q has expired, and a rotation keeps the expiry; make a new key", key.Name)
		}
		if err := e.checkMayRotate(ctx, actor, key); err != nil {
			return err
		}
		text, key.Hint = newKeyText()
		return e.rotateKey(ctx, actor, &key, hashToken(text))
	})
	return key, text, err
}

// checkMayRotate keeps a key from getting the text of another that could outlive it.
func (e *edit) checkMayRotate(ctx context.Context, actor core.Actor, key core.Key) error {
	if actor.KeyID == "" {
		return nil
	}
	keys, err := e.Keys.List(ctx, actor.TeamID)
	if err != nil || slices.Contains(lineage(keys, key.ID), actor.KeyID) {
		return err
	}
	return core.Errorf(core.Forbidden,
		"a key can rotate only itself and the keys that were made with it; rotate %q in the dashboard", key.Name)
}

// rotateKey stores a key's new hash.
// The actor knows its text, so the key is now theirs, and ends when they leave the team.
func (e *edit) rotateKey(ctx context.Context, actor core.Actor, key *core.Key, hash string) error {
	key.UserID = actor.UserID
	key.Rotations++
	e.note(actor, core.DidRotateKey, "key_id", key.ID, "name", key.Name)
	if err := e.EndedKeys.Add(ctx, key.ID, keyRotated); err != nil {
		return err
	}
	if err := e.Keys.Rotate(ctx, *key, hash); err != nil {
		return err
	}
	// Whoever had the old text could have had links made through MCP too.
	model, err := e.Keys.ByHash(ctx, modelHash(key.ID))
	if core.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	model.UserID = actor.UserID
	model.Rotations++
	return e.Keys.Rotate(ctx, model, modelHash(key.ID))
}
