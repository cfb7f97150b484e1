package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"strconv"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/hostname"
)

// Dial connects, for the server itself, to an address that a user has named.
// It goes only where a sandbox without rules could, and through the operator's proxy if there is one.
func (e *Egress) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, core.Errorf(core.BadRequest, "%.300q is not a host and a port", address)
	}
	addr, _ := netip.ParseAddr(host)
	if host == "localhost" {
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	name := host
	if !addr.IsValid() {
		// A proxy would read what is no name, such as 0x7f000001, as an address that the guard has not seen.
		if name = hostname.Clean(host); name == "" {
			return nil, core.Errorf(core.BadRequest, "%.300q is not a host name or an address", host)
		}
	}
	l := e.follow(ctx, rules.Open, route{name: name, addr: addr}, uint16(port))
	switch {
	case l.failure == nil:
		return l.socket, nil
	case l.failure.rule.Kind == internalIP:
		return nil, core.Errorf(core.Forbidden, "%.300s: %s", host, closedAddress)
	default:
		return nil, core.Errorf(core.Unavailable, "%s", l.failure.Message)
	}
}

// Roots are the authorities that the server trusts outside.
func (e *Egress) Roots() *x509.CertPool { return e.roots }
