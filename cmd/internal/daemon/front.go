package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"emberbox/db"
	"emberbox/internal/hostname"
	"emberbox/preview"
	"emberbox/preview/certs"
	"emberbox/secrets/vault"
)

// CAFile is the local authority's certificate in the data directory, while that authority is in use.
const CAFile = "ca.crt"

// FrontOptions say how the server is reached.
type FrontOptions struct {
	Listen, ListenTLS string
	PublicPort        int
	Certificates      certs.Options
}

// front is the server's listeners.
type front struct {
	FrontOptions
	site preview.Site
	// secure is nil behind the operator's own proxy.
	plain, secure net.Listener
	certificates  *certs.Manager
}

// maxDomain leaves room in a host name for a preview's label.
const maxDomain = 253 - 44

// openFront checks the options and takes the ports, so that neither fails after minutes of set-up.
func openFront(ctx context.Context, options FrontOptions) (_ *front, err error) {
	f, given := &front{FrontOptions: options}, &options.Certificates
	f.site.Domain = hostname.Clean(strings.TrimPrefix(strings.TrimSpace(given.Domain), "*."))
	f.site.BehindProxy, f.Certificates.Domain = strings.EqualFold(strings.TrimSpace(options.ListenTLS), "off"), f.site.Domain
	switch {
	case !strings.Contains(f.site.Domain, ".") || len(f.site.Domain) > maxDomain:
		return nil, fmt.Errorf("--domain must be a name with a dot in it, such as sandbox.example.com, and no scheme or port, not %q", given.Domain)
	case options.PublicPort < 0 || options.PublicPort > 65535:
		return nil, fmt.Errorf("--public-port must be between 1 and 65535, not %d", options.PublicPort)
	case f.site.BehindProxy && given.CertFile+given.DNSProvider != "":
		return nil, errors.New("with --listen-tls off your own proxy has the certificates; leave out --tls-cert and --acme-dns")
	}
	if err := f.Certificates.Clean(); err != nil {
		return nil, err
	}
	if f.plain, err = listen(ctx, "listen", options.Listen); err != nil || f.site.BehindProxy {
		f.site.Port = cmp.Or(options.PublicPort, 443)
		return f, err
	}
	if f.secure, err = listen(ctx, "listen-tls", options.ListenTLS); err != nil {
		return nil, errors.Join(err, f.plain.Close())
	}
	f.site.Port = cmp.Or(options.PublicPort, f.secure.Addr().(*net.TCPAddr).Port)
	return f, nil
}

// startTLS gets the certificates, and returns the local authority's if they are its.
func (f *front) startTLS(ctx context.Context, dir string, v *vault.Vault, database *db.DB) (ca []byte, err error) {
	if f.secure != nil {
		if f.certificates, err = certs.Start(ctx, f.Certificates, v, database); err != nil {
			return nil, err
		}
		f.secure, ca = tls.NewListener(f.secure, f.certificates.TLSConfig()), f.certificates.CA()
	}
	if ca != nil {
		return ca, renameio.WriteFile(filepath.Join(dir, CAFile), ca, 0o644)
	}
	if err := os.Remove(filepath.Join(dir, CAFile)); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return nil, nil
}

// dashboardURL is the address for people: the site's, unless that is this machine's alone, where the plain one needs no trust.
func (f *front) dashboardURL(plain string) string {
	if strings.HasSuffix(f.site.Domain, ".localhost") {
		return plain
	}
	return f.site.Dashboard()
}

func (f *front) listeners() []net.Listener {
	if f.secure == nil {
		return []net.Listener{f.plain}
	}
	return []net.Listener{f.plain, f.secure}
}

// stopTLS must come before the database is closed.
func (f *front) stopTLS() {
	if f.certificates != nil {
		f.certificates.Close()
	}
}

func (f *front) close() {
	for _, listener := range f.listeners() {
		listener.Close()
	}
}
