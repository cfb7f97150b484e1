package server

import (
	"strconv"

	"emberbox/core"
	"emberbox/preview"
	"emberbox/sandbox"
	"emberbox/sandbox/ports"
	"emberbox/server/api"
	"emberbox/server/show"
)

// portHandlers serve a sandbox's published ports and their tokens.
type portHandlers struct {
	sandboxes *sandbox.Service
	ports     *ports.Service
	site      preview.Site
}

func (h portHandlers) render(p core.Port) api.Port {
	return api.Port{Port: p.Number, Access: p.Access, TokenVersion: p.Version, Wake: p.Wake, URL: h.site.URL(p)}
}

func (c call) port() (int, error) {
	number, err := strconv.Atoi(c.param("port"))
	if err != nil {
		return 0, core.Errorf(core.BadRequest, "port must be a number, not %.40q", c.param("port"))
	}
	return number, nil
}

func (h portHandlers) list(c call) error {
	sb, err := h.sandboxes.Get(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	published, err := h.ports.List(c.ctx, sb)
	if err != nil {
		return err
	}
	addresses, err := h.ports.Addresses(c.ctx, sb)
	shown := api.Ports{PreviewAccess: sb.PreviewAccess, Ports: show.All(published, h.render)}
	shown.SecretAddress = addresses[sb.ID].Access
	return c.send(shown, err)
}

func (h portHandlers) rotateAddress(c call) error {
	if err := c.decodeNothing(); err != nil {
		return err
	}
	return c.done(h.ports.RotateAddress(c.ctx, c.actor, c.id))
}

func (h portHandlers) publish(c call) error {
	var spec core.PortSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	port, err := h.ports.Publish(c.ctx, c.actor, c.id, spec)
	return c.send(h.render(port), err)
}

func (h portHandlers) unpublish(c call) error {
	number, err := c.port()
	if err != nil {
		return err
	}
	return c.done(h.ports.Unpublish(c.ctx, c.actor, c.id, number))
}

func (h portHandlers) token(c call) error { return h.sendToken(c, false) }

func (h portHandlers) rotateToken(c call) error { return h.sendToken(c, true) }

func (h portHandlers) sendToken(c call, rotate bool) error {
	number, err := c.port()
	if err != nil {
		return err
	}
	var body api.TokenRequest
	if err := c.decode(&body); err != nil {
		return err
	}
	if err := core.CheckSeconds("expires_in_seconds", body.ExpiresIn, 1, core.MaxTokenSeconds); err != nil {
		return err
	}
	port, err := h.ports.PrivatePort(c.ctx, c.actor, c.id, number, rotate)
	if err != nil {
		return err
	}
	sb, err := h.sandboxes.Get(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	expires := core.TokenExpiry(body.ExpiresIn)
	token := api.PreviewToken{
		Port:          h.render(port),
		Token:         h.ports.PreviewToken(c.actor, port, expires),
		Header:        api.PreviewTokenHeader,
		QueryParam:    api.PreviewTokenParameter,
		PreviewAccess: sb.PreviewAccess,
		ExpiresAt:     api.Time{Time: expires},
	}
	token.URL = h.site.Link(port, token.Token)
	return c.JSON(token)
}

func (h portHandlers) listeners(c call) error {
	listeners, err := h.ports.Listeners(c.ctx, c.actor, c.id)
	return c.send(append([]core.Listener{}, listeners...), err)
}
