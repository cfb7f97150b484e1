package client

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"emberbox/internal/relay/wsrelay"
	"emberbox/server/api"
)

// Dial connects to a port in the sandbox.
func (s Session) Dial(ctx context.Context, port int) (PortConn, error) {
	return s.client.DialPort(ctx, s.token, port)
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
