package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

const (
	// ownCertificates is where update-ca-certificates looks, so that it keeps them.
	ownCertificates = "/usr/local/share/ca-certificates/emberbox.crt"
	bundle          = "/etc/ssl/certs/ca-certificates.crt"
)

// trustVariables are for the programs that bring a list of authorities of their own.
var trustVariables = map[string]string{
	"SSL_CERT_FILE": bundle, "CURL_CA_BUNDLE": bundle, "REQUESTS_CA_BUNDLE": bundle, "AWS_CA_BUNDLE": bundle,
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": bundle, "NODE_EXTRA_CA_CERTS": ownCertificates, "DENO_CERT": ownCertificates,
}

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
	return errors.Join(ownErr, rewrite(bundle, func(old []byte) []byte {
		others := bytes.TrimSpace(bytes.ReplaceAll(old, last, nil))
		return slices.Concat(others, []byte("\n"), certificates)
	}))
}
