package compat

import (
	"bytes"
	"encoding/pem"
	"net/http"
)

// isProgram reports whether a request is the program's or a child's, and not that of another user of this machine.
// The program comes through the proxy, which has a password, or shows the badge, which only it can read.
func (rl *relay) isProgram(r *http.Request) bool {
	if _, tunnelled := rl.tunnels.Load(r.RemoteAddr); tunnelled || r.TLS == nil {
		return true
	}
	badge, _ := pem.Decode(rl.badge)
	return len(r.TLS.PeerCertificates) > 0 && bytes.Equal(r.TLS.PeerCertificates[0].Raw, badge.Bytes)
}
