package edge

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// ClientAddress is the block of addresses that a request came from. One IPv6 customer has a whole /64.
func ClientAddress(r *http.Request, behindProxy bool) string {
	text, _, _ := net.SplitHostPort(r.RemoteAddr)
	// Only the last entry was written by the operator's proxy. A client can forge the others.
	if chain := strings.Join(r.Header.Values("X-Forwarded-For"), ","); behindProxy && chain != "" {
		text = strings.TrimSpace(chain[strings.LastIndex(chain, ",")+1:])
	}
	addr, _ := netip.ParseAddr(text)
	block, _ := addr.Unmap().Prefix(min(addr.Unmap().BitLen(), 64))
	return block.String()
}
