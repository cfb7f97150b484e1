package client

import (
	"context"
	"net"

	"emberbox/internal/relay"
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
