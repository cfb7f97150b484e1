// Package ident writes Emberbox's keys and sandbox ids in the forms that E2B's clients take, and reads them back.
package ident

import (
	"encoding/hex"
	"regexp"
	"strings"
)

const keyPrefix = "e2b_"

// Key writes an API key as the prefix and hexadecimal digits that E2B's older clients insist on. It is the same key.
func Key(key string) string { return keyPrefix + hex.EncodeToString([]byte(key)) }

// ParseKey returns the API key that Key wrote. Any other text comes back as it is, so a key works in its usual form too.
func ParseKey(text string) string {
	digits, isWritten := strings.CutPrefix(strings.TrimSpace(text), keyPrefix)
	key, err := hex.DecodeString(digits)
	if !isWritten || err != nil {
		return text
	}
	return string(key)
}

// SandboxID joins a sandbox's id and the secret of its address, which is empty if the caller may not have it.
// The result has 57 characters at most, so that a port and a hyphen fit before it in a host name.
func SandboxID(id, secret string) string { return strings.ReplaceAll(id, "-", "") + secret }

const joinedForm = `([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{12})([0-9a-z]*)`

var (
	joined       = regexp.MustCompile(`^` + joinedForm + `$`)
	joinedInPath = regexp.MustCompile(`(?i)(/sandboxes/)\s*` + joinedForm)
)

// ParseSandboxID splits what SandboxID joined. Any other text is taken for an id, with no secret.
func ParseSandboxID(text string) (id, secret string) {
	text = strings.ToLower(strings.TrimSpace(text))
	parts := joined.FindStringSubmatch(text)
	if parts == nil {
		return text, ""
	}
	return strings.Join(parts[1:6], "-"), parts[6]
}

// WithoutSecret returns a URL's path with a plain id in place of what SandboxID joined.
func WithoutSecret(path string) string {
	return joinedInPath.ReplaceAllString(path, "$1$2-$3-$4-$5-$6")
}
