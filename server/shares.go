package server

import (
	"emberbox/core"
	"emberbox/server/api"
)

func showShare(s core.Share) api.Share {
	return api.Share{KeyID: s.Key.ID, KeyName: s.Key.Name, MayWiden: s.Governs}
}

func (s *server) listShares(c call) error {
	shares, err := s.accounts.Shares(c.ctx, c.actor, c.id)
	return c.send(ShowAll(shares, showShare), err)
}

func (s *server) share(c call) error {
	var body api.NewShare
	if err := c.decode(&body); err != nil {
		return err
	}
	share, err := s.accounts.Share(c.ctx, c.actor, c.id, body.Key)
	return c.send(showShare(share), err)
}

func (s *server) unshare(c call) error {
	return c.done(s.accounts.Unshare(c.ctx, c.actor, c.id, c.param("key")))
}
