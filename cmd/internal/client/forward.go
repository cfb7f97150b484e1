package client

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"emberbox/internal/relay"
	"emberbox/internal/relay/wsrelay"
	"emberbox/server/api"
)

// Forward joins a connection to a port in the sandbox, until both have ended.
func (s Session) Forward(ctx context.Context, local *net.TCPConn, port int) error {
	end, err := s.client.DialPort(ctx, s.token, port)
	if err != nil {
		return err
	}
	defer end.Finish()
	relay.Join(local, end)
	return nil
}

// DialPort connects to a port in the sandbox that an access token is for.
func (c Client) DialPort(ctx context.Context, token string, port int) (PortConn, error) {
	socket, err := c.dial(ctx, "/forward?port="+strconv.Itoa(port), api.ForwardProtocol, token)
	return PortConn{&wsrelay.End{Conn: socket}}, err
}

// PortConn is a connection to a port in a sandbox.
type PortConn struct{ *wsrelay.End }

var _ net.Conn = PortConn{}

// SetDeadline implements net.Conn.
func (c PortConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
