package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

const (
	// ownCertificates is where update-ca-certificates looks, so that it keeps them.
	ownCertificates = "/usr/local/share/ca-certificates/emberbox.crt"
	bundle          = "/etc/ssl/certs/ca-certificates.crt"
)

// otherBundles are where systems unlike Debian and Alpine keep theirs.
var otherBundles = []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trust puts certificates in the system's bundle, in place of those that it put there last.
func trust(certificates []byte) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(ownCertificates), 0o755), os.MkdirAll(filepath.Dir(bundle), 0o755)); err != nil {
		return err
	}
	var last []byte
	ownErr := rewrite(ownCertificates, func(old []byte) []byte {
		last = old
		return certificates
	})
	without := func(old []byte) []byte {
		return bytes.TrimSpace(bytes.ReplaceAll(bytes.ReplaceAll(old, last, nil), certificates, nil))
	}
	// An image's ENV may point programs at bundles of its own.
	for variable := range wire.TrustVariables("", "") {
		if name := defaults.Env[variable]; filepath.IsAbs(name) && name != bundle && name != ownCertificates {
			_ = rewrite(name, func(old []byte) []byte { return slices.Concat(without(old), []byte("\n"), certificates) }) // one that cannot be written is the image's own fault
		}
	}
	return errors.Join(ownErr, rewrite(bundle, func(old []byte) []byte {
		others := without(old)
		for _, name := range otherBundles {
			if info, err := os.Stat(name); len(others) == 0 && err == nil && info.Mode().IsRegular() && info.Size() < 4*core.MiB {
				others, _ = os.ReadFile(name)
				others = without(others) // it may be a link to this one
			}
		}
		return slices.Concat(others, []byte("\n"), certificates)
	}))
}
