package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"emberbox/core"
	"emberbox/internal/hostname"
)

const (
	maxHosts         = 16
	maxCustomHeaders = 8
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,127}$`)
	placeholder = regexp.MustCompile(`\{\{\s*value\s*\}\}`)
)

// Define checks a new secret, and returns it and its value as they are stored. Given neither
// a provider nor hosts, it takes the provider from a well-known name. No error holds the value.
func Define(spec core.SecretSpec) (core.Secret, core.SecretValue, error) {
	secret := core.Secret{Name: strings.TrimSpace(spec.Name)}
	if !namePattern.MatchString(secret.Name) {
		// The error does not quote the name: what is not a name may well be a value, in the wrong place.
		return secret, core.SecretValue{}, core.Errorf(core.BadRequest,
			"a secret's name must have 1 to 128 letters, digits, _ or -, and begin with a letter or _")
	}
	if err := define(&secret, spec.Credential); err != nil {
		return secret, core.SecretValue{}, core.Errorf(core.BadRequest, "%s: %v", secret.Name, err)
	}
	value, err := Revalue(&secret, core.SecretValue{}, spec.SecretValue)
	return secret, value, err
}

// Revalue checks a secret's next value, and notes its prefix. A value without an AWS key id keeps the old id and token.
func Revalue(secret *core.Secret, old, next core.SecretValue) (core.SecretValue, error) {
	for _, part := range []*string{&next.Value, &next.AccessKeyID, &next.SessionToken} {
		*part = strings.TrimSpace(*part)
		if len(*part) > core.MaxSecretBytes || strings.ContainsFunc(*part, unicode.IsControl) {
			return next, core.Errorf(core.BadRequest,
				"%s: the value is sent in a header, so it must be one line of %d bytes at most", secret.Name, core.MaxSecretBytes)
		}
	}
	if secret.Endpoint != nil {
		if err := checkEndpointKey(*secret, next); err != nil {
			return next, core.Errorf(core.BadRequest, "%s: %v", secret.Name, err)
		}
	}
	switch {
	case secret.Endpoint != nil && secret.Endpoint.NoKey:
		return next, nil
	case next.Value == "":
		return next, core.Errorf(core.BadRequest,
			"%s: the value is empty; if it comes from a variable, check that it is set", secret.Name)
	case secret.Auth.AWS == nil && next.AccessKeyID+next.SessionToken != "":
		return next, core.Errorf(core.BadRequest,
			"%s: %s and a session token are for the provider aws and Bedrock endpoints alone",
			secret.Name, core.Field("access_key_id"))
	case secret.Auth.AWS == nil:
		return next, takePrefix(secret, next.Value)
	case next.AccessKeyID == "":
		next.AccessKeyID = old.AccessKeyID
		next.SessionToken = cmp.Or(next.SessionToken, old.SessionToken)
	}
	secret.Auth.AWS = &core.AWSAuth{
		HasKeyID:            next.AccessKeyID != "",
		AllowNewCredentials: secret.Auth.AWS.AllowNewCredentials,
	}
	return next, nil
}

func define(secret *core.Secret, c core.Credential) (err error) {
	if c.Endpoint != nil {
		return defineEndpoint(secret, c)
	}
	secret.Provider = strings.ToLower(strings.TrimSpace(c.Provider))
	if secret.Provider == "" && c.Auth == nil {
		secret.Provider = ProviderOf(secret.Name)
	}
	p := ProviderNamed(secret.Provider)
	known := p.Name != ""
	switch {
	case secret.Provider != "" && c.Auth != nil:
		return errors.New("give provider or auth, not both")
	case secret.Provider != "" && !known:
		return core.Errorf(core.BadRequest, "there is no provider %.40q; %sfor any other, give hosts",
			secret.Provider, core.Phrase{API: "GET /providers lists them, and "})
	case c.AllowNewCredentials && p.Name != aws:
		return core.Errorf(core.BadRequest, "%s is for the provider aws alone", core.Field("allow_new_credentials"))
	case c.Auth != nil && len(c.Hosts) == 0:
		return core.Errorf(core.BadRequest, "%s needs the hosts that may get the key",
			core.Phrase{API: "auth", CLI: "a header", Page: "a header"})
	case !known && len(c.Hosts) == 0:
		return errors.New(`its provider is not known, so give one, or the hosts that may get the key, ` +
			`as in {"value": "...", "hosts": ["api.example.com"]}`)
	case p.Auth.PerHost != nil && len(c.Hosts) > 0:
		return fmt.Errorf("%s sends its key in one way to each of its hosts; for other hosts, give auth too", p.Name)
	}
	secret.Hosts = p.Hosts
	if len(c.Hosts) > 0 {
		if secret.Hosts, err = cleanHosts(c.Hosts); err != nil {
			return err
		}
	}
	secret.Auth = p.Auth
	switch {
	case p.Name == aws:
		secret.Auth.AWS = &core.AWSAuth{AllowNewCredentials: c.AllowNewCredentials}
	case !known:
		secret.Auth, err = cleanAuth(*cmp.Or(c.Auth, &asBearer), secret.Hosts)
	}
	return err
}

func cleanHosts(hosts []string) (clean []string, err error) {
	if len(hosts) < 1 || len(hosts) > maxHosts {
		return nil, fmt.Errorf("give 1 to %d hosts, not %d", maxHosts, len(hosts))
	}
	for _, text := range hosts {
		name, wildcard := strings.CutPrefix(strings.TrimSpace(text), "*.")
		host := hostname.Clean(name)
		if suffix, _ := publicsuffix.PublicSuffix(host); host != "" && wildcard && suffix == host {
			return nil, fmt.Errorf("anyone can have a name under %s; name the hosts more closely", host)
		}
		if !strings.Contains(host, ".") {
			return nil, fmt.Errorf("the host %.100q must be a name such as api.example.com or *.example.com, "+
				"with no scheme, port or path", text)
		}
		if wildcard {
			host = "*." + host
		}
		clean = append(clean, host)
	}
	return clean, nil
}

// IsFor reports whether a secret's key may go to a host.
func IsFor(secret core.Secret, host string) bool {
	return Key{Binding: core.Binding{Secret: secret}}.covers(host)
}

// hostMatches reports whether any pattern covers a host. A wildcard spans one label, as in a certificate.
func hostMatches(patterns []string, host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		suffix, wildcard := strings.CutPrefix(pattern, "*.")
		return pattern == host || wildcard && suffix == parent
	})
}

func cleanAuth(auth core.Auth, hosts []string) (_ core.Auth, err error) {
	switch {
	case auth.AWS != nil:
		return auth, errors.New(`for AWS, give "provider": "aws" instead of auth`)
	case auth.PerHost == nil:
		err = cleanRule(&auth.AuthRule)
		return auth, err
	case auth.Type != "" && auth.Type != PerHost || auth.Username+auth.Header+auth.Prefix != "" || auth.Headers != nil:
		return auth, errors.New("give auth a type or per_host, not both")
	case len(auth.PerHost) < 1 || len(auth.PerHost) > maxHosts:
		return auth, fmt.Errorf("per_host must have 1 to %d rules", maxHosts)
	}
	auth.Type = ""
	var taken []string
	for i := range auth.PerHost {
		rule := &auth.PerHost[i]
		if rule.Hosts, err = cleanHosts(rule.Hosts); err != nil {
			return auth, err
		}
		for _, host := range rule.Hosts {
			isUnder := func(other string) bool { return hostMatches([]string{host}, other) }
			overlaps := hostMatches(taken, host) || slices.ContainsFunc(taken, isUnder)
			if overlaps || !hostMatches(hosts, host) {
				return auth, fmt.Errorf("per_host: %s must be among hosts, and in one rule only", host)
			}
		}
		taken = append(taken, rule.Hosts...)
		if err := cleanRule(&rule.AuthRule); err != nil {
			return auth, err
		}
	}
	return auth, nil
}

func cleanRule(rule *core.AuthRule) error {
	rule.Type = strings.ToLower(strings.TrimSpace(rule.Type))
	rule.Header = strings.TrimSpace(rule.Header)
	switch {
	case !slices.Contains([]string{Bearer, Basic, APIKey, Custom}, rule.Type):
		return fmt.Errorf("auth's type must be bearer, basic, api-key or custom, not %.40q", rule.Type)
	case rule.Username != "" && rule.Type != Basic,
		rule.Header+rule.Prefix != "" && rule.Type != APIKey,
		rule.Headers != nil && rule.Type != Custom:
		return errors.New("in auth, username goes with the type basic, header and prefix with api-key, and headers with custom")
	case strings.Contains(rule.Username, ":"):
		return errors.New("auth's username cannot hold a colon")
	case rule.Type == APIKey:
		return checkHeader(rule.Header, rule.Prefix)
	case rule.Type == Custom && (len(rule.Headers) < 1 || len(rule.Headers) > maxCustomHeaders):
		return fmt.Errorf("custom auth must have 1 to %d headers", maxCustomHeaders)
	}
	for name, template := range rule.Headers {
		if !placeholder.MatchString(template) {
			return fmt.Errorf("the header %.40q must hold {{ value }}, where the key goes", name)
		}
		if err := checkHeader(name, template); err != nil {
			return err
		}
	}
	return nil
}

var framingHeaders = []string{
	"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer", "Keep-Alive",
	"Proxy-Authorization",
}

func checkHeader(name, text string) error {
	isFraming := slices.Contains(framingHeaders, http.CanonicalHeaderKey(name))
	if !httpguts.ValidHeaderFieldName(name) || len(name) > 256 || isFraming {
		return fmt.Errorf("%.40q is not a header that can carry a key; name one such as X-Api-Key", name)
	}
	if !httpguts.ValidHeaderFieldValue(text) || len(text) > core.MaxSecretBytes {
		return fmt.Errorf("the text for the header %s must be one line of %d bytes at most", name, core.MaxSecretBytes)
	}
	return nil
}
