package client

import (
	"context"
	"net"
	"strconv"

	"emberbox/internal/relay"
	"emberbox/internal/relay/wsrelay"
	"emberbox/server/api"
)

// Forward joins a connection to a port in the sandbox, until both have ended.
func (s Session) Forward(ctx context.Context, local *net.TCPConn, port int) error {
	socket, err := s.client.dial(ctx, "/forward?port="+strconv.Itoa(port), api.ForwardProtocol, s.token)
	if err != nil {
		return err
	}
	end := &wsrelay.End{Conn: socket}
	defer end.Finish()
	relay.Join(local, end)
	return nil
}
