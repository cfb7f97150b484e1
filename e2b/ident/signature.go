package ident

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// Signature is what E2B's clients put in a file's URL in place of the sandbox's access token.
// The operation is "read" or "write", and expires is a Unix time, or empty.
func Signature(path, operation, user, token, expires string) string {
	parts := []string{path, operation, user, token}
	if expires != "" {
		parts = append(parts, expires)
	}
	digest := sha256.Sum256([]byte(strings.Join(parts, ":")))
	return "v1_" + base64.RawStdEncoding.EncodeToString(digest[:])
}
