package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/internal/relay"
	"emberbox/internal/relay/wsrelay"
	"emberbox/internal/tick"
	"emberbox/preview"
	"emberbox/sandbox"
	"emberbox/server/api"
)

func (s *server) showPort(p core.Port) api.Port {
	return api.Port{Port: p.Number, Access: p.Access, TokenVersion: p.Version, Wake: p.Wake, URL: s.Site.URL(p)}
}

func (c call) port() (int, error) {
	number, err := strconv.Atoi(c.param("port"))
	if err != nil {
		err = core.Errorf(core.BadRequest, "port must be a number, not %.40q", c.param("port"))
	}
	return number, err
}

func (s *server) listPorts(c call) error {
	sb, err := s.service.Sandbox(c.ctx, c.actor, c.id)
	if err != nil {
		return err
	}
	ports, err := s.service.Ports(c.ctx, sb)
	return c.send(api.Ports{PreviewAccess: sb.PreviewAccess, Ports: ShowAll(ports, s.showPort)}, err)
}

func (s *server) publish(c call) error {
	var spec core.PortSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	port, err := s.service.Publish(c.ctx, c.actor, c.id, spec)
	return c.send(s.showPort(port), err)
}

func (s *server) unpublish(c call) error {
	number, err := c.port()
	if err != nil {
		return err
	}
	return c.done(s.service.Unpublish(c.ctx, c.actor, c.id, number))
}

func (s *server) previewToken(rotate bool) handler {
	return func(c call) error {
		var body api.TokenRequest
		number, err := c.port()
		if err := cmp.Or(err, c.decode(&body)); err != nil {
			return err
		}
		if err := core.CheckSeconds("expires_in_seconds", body.ExpiresIn, 1, core.MaxTokenSeconds); err != nil {
			return err
		}
		port, portErr := s.service.PrivatePort(c.ctx, c.actor, c.id, number, rotate)
		sb, err := s.service.Sandbox(c.ctx, c.actor, c.id)
		expires := core.TokenExpiry(body.ExpiresIn)
		token := api.PreviewToken{
			Port: s.showPort(port), Token: s.service.PreviewToken(c.actor, port, expires), Header: preview.TokenHeader, QueryParam: preview.TokenParameter,
			PreviewAccess: sb.PreviewAccess, ExpiresAt: api.Time{Time: expires},
		}
		token.URL = s.Site.Link(port, token.Token)
		return c.send(token, cmp.Or(portErr, err))
	}
}

func (s *server) listListeners(c call) error {
	listeners, err := s.service.Listeners(c.ctx, c.actor, c.id)
	return c.send(append([]core.Listener{}, listeners...), err)
}

func forwardPort(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	number, err := query(r.URL.Query().Get).queryInt("port", 1)
	if err != nil {
		return err
	}
	stream, err := session.Dial(r.Context(), number)
	if err != nil {
		return err
	}
	defer stream.Close()
	socket := upgrade(w, r, api.ForwardProtocol, api.MaxSocketFrame)
	if socket == nil {
		return nil
	}
	end := &wsrelay.End{Conn: socket}
	defer end.Finish()
	hangUp := func() {
		relay.Reset(stream)
		socket.Close()
	}
	defer context.AfterFunc(r.Context(), hangUp)()
	// Pings notice a client that has gone after ending its own direction.
	defer tick.Every(r.Context(), pingInterval, func() {
		if socket.WriteControl(websocket.PingMessage, nil, time.Time{}) != nil {
			hangUp()
		}
	})()
	relay.Join(end, stream)
	return nil
}
