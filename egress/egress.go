// Package egress is the only way out of a sandbox.
//
// A guest's namespace has no uplink, and redirects its TCP and DNS to a Gateway's sockets. The gateway
// judges each by the sandbox's rules, resolves names itself, and dials from the host an address
// that it has vetted. It reads the requests to a host that a name rule allows, unless that is a tcp:// rule,
// and those to a secret's hosts. Which sandbox is speaking is known from the socket, and never from
// anything that the guest sends.
//
// With an operator's proxy, the gateway judges as before, and then asks the proxy instead of dialling.
package egress

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"emberbox/db"
	"emberbox/internal/authority"
	"emberbox/internal/webproxy"
	"emberbox/secrets/vault"
)

// Options are the operator's settings.
type Options struct {
	DNS          []string // resolvers to use in place of the host's
	AllowPrivate []string // ranges to open that are closed by default
	CAFile       string   // authorities to trust beside the host's
	Proxy        webproxy.Options
	LogRetention time.Duration
}

// Settings are Options that have been checked.
type Settings struct {
	resolver  resolver
	guard     guard
	proxy     *webproxy.Proxy
	extraCAs  []byte
	retention time.Duration
}

// Check reads the options, and names the flag of one that is wrong.
func (o Options) Check() (s Settings, err error) {
	s.retention = o.LogRetention
	for _, text := range o.DNS {
		address := strings.TrimSpace(text)
		server, err := netip.ParseAddrPort(address)
		if err != nil {
			server, err = netip.ParseAddrPort(net.JoinHostPort(address, "53"))
		}
		if err != nil {
			return s, fmt.Errorf("--egress-dns takes an address such as 10.0.0.2 or 10.0.0.2:5353, not %q", text)
		}
		s.resolver.fixed = append(s.resolver.fixed, server)
	}
	for _, text := range o.AllowPrivate {
		text = strings.TrimSpace(text)
		if !strings.Contains(text, "/") {
			text += "/32"
		}
		block, err := netip.ParsePrefix(text)
		if err != nil || !block.Addr().Is4() {
			return s, fmt.Errorf("--egress-allow-private takes an IPv4 address or a range such as 10.1.0.0/16, not %q", text)
		}
		s.guard.opened = append(s.guard.opened, block)
	}
	if s.proxy, err = o.Proxy.Check(); err != nil {
		return s, err
	}
	if o.CAFile != "" {
		s.extraCAs, err = readCertificates(o.CAFile)
	}
	return s, err
}

// readCertificates leaves out all else in the file, such as a key: the result goes to guests.
func readCertificates(path string) (certificates []byte, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--egress-ca: %w", err)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, authority.Encode(block.Bytes)...)
		}
	}
	if len(certificates) == 0 || len(certificates) > maxExtraCAs {
		return nil, fmt.Errorf("--egress-ca: %s must hold certificates in PEM, %d MiB at most", path, maxExtraCAs>>20)
	}
	return certificates, nil
}

// maxExtraCAs is about four times a system's whole bundle.
const maxExtraCAs = 1 << 20

// Egress is what the gateways of one host share.
type Egress struct {
	Settings
	Log *Log

	db        *db.DB
	leaves    *leaves
	roots     *x509.CertPool
	ticketKey []byte
	// dial reaches a vetted address. Tests replace it, since they cannot listen on port 443.
	dial func(context.Context, netip.AddrPort) (*net.TCPConn, error)
}

// New loads the authority that intercepts, or makes it. The caller must run the Log.
func New(ctx context.Context, settings Settings, database *db.DB, v *vault.Vault) (*Egress, error) {
	ca, err := authority.Load(ctx, v, "egress-ca", "Emberbox egress")
	if err != nil {
		return nil, err
	}
	e := &Egress{Settings: settings, db: database, dial: dialTCP}
	if e.leaves, err = newLeaves(ca); err != nil {
		return nil, err
	}
	if e.ticketKey, err = loadTicketKey(ctx, v); err != nil {
		return nil, err
	}
	if e.roots, err = x509.SystemCertPool(); err != nil {
		return nil, err
	}
	e.roots.AppendCertsFromPEM(settings.extraCAs)
	e.Log, err = newLog(ctx, database, settings.retention)
	return e, err
}

// Trust is the certificates, in PEM, that guests must trust beside their own.
func (e *Egress) Trust() string { return string(e.leaves.authority.PEM()) + string(e.extraCAs) }
