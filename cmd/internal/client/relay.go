package client

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"emberbox/internal/relay/wsrelay"
	"emberbox/server/api"
)

// Relay sends another program's request to the server, with no key added. A Host that it has is kept.
func (c Client) Relay(r *http.Request) (response *http.Response, err error) {
	if r.URL, err = url.Parse(c.URL + r.URL.RequestURI()); err != nil {
		return nil, errors.New("the request's path is malformed")
	}
	if response, err = httpClient.Transport.RoundTrip(r); err != nil {
		return nil, c.unreachable(r.Context(), err)
	}
	return response, nil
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
