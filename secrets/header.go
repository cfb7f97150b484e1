package secrets

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"emberbox/core"
)

var endsInWord = regexp.MustCompile(`[[:alnum:]]$`)

// InHeader reads where a key goes, as a person writes that: "X-Api-Key", or with what comes before
// the key, "Authorization: Token" or "Authorization: key=". A last word gets a space after it.
func InHeader(text string) core.AuthRule {
	name, prefix, _ := strings.Cut(text, ":")
	prefix = strings.TrimLeft(prefix, " ")
	if endsInWord.MatchString(prefix) {
		prefix += " "
	}
	return core.AuthRule{Type: APIKey, Header: name, Prefix: prefix}
}

// HeaderOf writes a rule as InHeader reads it. It is empty for a rule that is more than a header and a prefix.
func HeaderOf(rule core.AuthRule) string {
	switch {
	case rule.Type == Bearer:
		return "Authorization: Bearer"
	case rule.Type != APIKey:
		return ""
	case rule.Prefix == "":
		return rule.Header
	}
	return rule.Header + ": " + strings.TrimSpace(rule.Prefix)
}

// DescribeAuth says which headers carry a key. It is empty for a secret that has no key to send.
func DescribeAuth(auth core.Auth) string {
	switch {
	case auth.AWS != nil:
		return "AWS's signature"
	case auth.PerHost != nil:
		return "each host's own header"
	case auth.Type == Basic:
		return "Authorization: Basic"
	case auth.Type == Custom:
		return strings.Join(slices.Sorted(maps.Keys(auth.Headers)), ", ")
	}
	return HeaderOf(auth.AuthRule)
}

// HasOwnHeader reports whether a secret's owner chooses how it is sent. A provider decides that for its keys.
func HasOwnHeader(secret core.Secret) bool {
	return secret.Provider == "" && secret.Auth.AWS == nil && (secret.Endpoint == nil || !secret.Endpoint.NoKey)
}

// SetAuth changes how a secret is sent. The hosts that get it stay as they are.
func SetAuth(secret *core.Secret, auth core.Auth) error {
	if !HasOwnHeader(*secret) {
		return core.Errorf(core.BadRequest,
			"%s has no header of its own to change; for another way to send it, add a secret with its hosts", secret.Name)
	}
	clean, err := cleanAuth(auth, secret.Hosts)
	if err != nil {
		return core.Errorf(core.BadRequest, "%s: %v", secret.Name, err)
	}
	secret.Auth = clean
	return nil
}
