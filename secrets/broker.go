package secrets

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"emberbox/core"
)

// Key is a binding with its secret's value, which is empty once that is revoked.
type Key struct {
	core.Binding
	core.SecretValue
}

// Broker has one sandbox's keys, at one moment. It never changes, and the zero value has none.
type Broker struct {
	keys    []Key
	needles []needles // for each key
}

// NewBroker returns a broker for a sandbox's keys.
func NewBroker(keys []Key) Broker {
	var b Broker
	for _, key := range keys {
		key.Binding = Fit(key.Binding)
		b.keys = append(b.keys, key)
		b.needles = append(b.needles, slices.Concat(
			spellings(key.Value, key.StandIn),
			spellings(key.AccessKeyID, standInKeyID(key.StandIn)),
			spellings(key.SessionToken, redacted),
		))
	}
	return b
}

// Refusal is a request that was not sent on, as the guest is told of it.
type Refusal struct {
	Status        int
	Code, Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(status int, code, format string, args ...any) error {
	return &Refusal{status, code, fmt.Sprintf(format, args...)}
}

func (k Key) covers(host string) bool {
	if k.isAWS() && k.Secret.Endpoint == nil {
		return awsHostMatches(k.Secret.Hosts, host)
	}
	return hostMatches(k.Secret.Hosts, host)
}

// Covers reports whether a host is one of a bound secret's, so that its requests must come here.
// AWS's hosts count only for a connection that is surely HTTPS, whichever kind of secret names them.
func (b Broker) Covers(host string, surelyHTTPS bool) bool {
	if !surelyHTTPS && mayNotBeHTTPS(host) {
		return false
	}
	return slices.ContainsFunc(b.keys, func(k Key) bool { return k.covers(host) })
}

// Holds reports whether a binding is still there, and its secret not revoked.
func (b Broker) Holds(binding core.Binding) bool {
	return slices.ContainsFunc(b.keys, func(k Key) bool {
		return selector(k.Binding) == selector(binding) && k.Secret.ID == binding.Secret.ID && !k.Secret.Revoked
	})
}

// Redact takes every key and stand-in out of text that is to be logged or shown.
func (b Broker) Redact(text string) string {
	for i, key := range b.keys {
		text = strings.ReplaceAll(b.needles[i].replaceAll(text), key.StandIn, redacted)
		text = strings.ReplaceAll(text, selector(key.Binding), redacted)
	}
	return text
}

// Exchange is one request on its way through a broker.
type Exchange struct {
	// Used are the bindings that the request selected, also when it was refused.
	Used []core.Binding

	needles needles
	// keysInHeaders is set if the host may know a key, and not just signatures made with one.
	keysInHeaders bool
	wanted        *span
	signed        bool
}

// Prepare puts real keys in a request for host, in place of the stand-ins that it has in their secrets'
// own headers. A request without stand-ins is left as it is. A body that must be signed is held within budget.
// An error is a *Refusal, unless the body broke off.
// The caller must hold a request that used an endpoint's key to EndpointRules.
func (b Broker) Prepare(r *http.Request, host string, budget *Budget) (*Exchange, error) {
	x := &Exchange{}
	sent := r.Header.Clone()
	for i, key := range b.keys {
		if key.covers(host) {
			x.needles = append(x.needles, b.needles[i]...)
			if !key.isAWS() && !key.Secret.Revoked && key.Value != "" {
				x.keysInHeaders = true
			}
		}
	}
	for _, key := range b.keys {
		if key.isAWS() && key.Secret.Endpoint == nil || !key.selectedBy(sent) {
			continue
		}
		rule, ok := ruleFor(key.Secret, host)
		if err := x.use(key, host, ok); err != nil {
			return x, err
		}
		if key.Secret.Endpoint == nil {
			x.put(r.Header, sent, key, rule)
		} else if err := x.putForEndpoint(r, sent, key, rule, budget); err != nil {
			return x, err
		}
	}
	if x.keysInHeaders {
		askForReadable(r.Header)
		x.widenRange(r.Header)
	}
	// A request that has just been signed for Bedrock is not the guest's to sign again.
	if x.signed {
		return x, nil
	}
	return x, b.signAgain(x, r, host, budget)
}

func (x *Exchange) use(key Key, host string, rightHost bool) error {
	x.Used = append(x.Used, key.Binding)
	if !rightHost {
		return refuse(http.StatusForbidden, "credential_host_mismatch",
			"the key in %s is for %s, and not for %s", key.EnvKey, strings.Join(key.Secret.Hosts, ", "), host)
	}
	if key.Secret.Revoked {
		return refuse(http.StatusServiceUnavailable, "credential_revoked",
			"the secret %s, in %s, has been revoked; bind another", key.Secret.Name, key.EnvKey)
	}
	return nil
}

// BasicUser reports whether a secret is a password for one of its hosts, and whose.
func BasicUser(secret core.Secret, host string) (string, bool) {
	rule, ok := ruleFor(secret, host)
	return rule.Username, ok && rule.Type == Basic
}

func ruleFor(secret core.Secret, host string) (core.AuthRule, bool) {
	for _, rule := range secret.Auth.PerHost {
		if hostMatches(rule.Hosts, host) {
			return rule.AuthRule, true
		}
	}
	return secret.Auth.AuthRule, secret.Auth.PerHost == nil && hostMatches(secret.Hosts, host)
}

func headersOf(rule core.AuthRule) []string {
	if rule.Type == Custom {
		return slices.Collect(maps.Keys(rule.Headers))
	}
	return []string{cmp.Or(rule.Header, "Authorization")}
}

// selectedBy reports whether one of the key's own headers has its stand-in.
// It takes any scheme, as providers do: "token KEY", or Basic with the key as the user.
func (k Key) selectedBy(header http.Header) bool {
	var names []string
	for _, rule := range k.Secret.Auth.PerHost {
		names = append(names, headersOf(rule.AuthRule)...)
	}
	if names == nil {
		names = headersOf(k.Secret.Auth.AuthRule)
	}
	if k.Secret.Endpoint != nil {
		names = append(names, clientHeaders...)
	}
	wanted := selector(k.Binding)
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(header.Values(name), func(value string) bool {
			return strings.Contains(value, wanted) || strings.Contains(basicPair(value), wanted)
		})
	})
}

// basicPair returns the user:password of Basic credentials, or "".
func basicPair(value string) string {
	scheme, token, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(token))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return ""
	}
	return string(decoded)
}

func (x *Exchange) put(header, sent http.Header, key Key, rule core.AuthRule) {
	switch rule.Type {
	case Bearer:
		header.Set("Authorization", "Bearer "+key.Value)
	case APIKey:
		header.Set(rule.Header, rule.Prefix+key.Value)
	case Custom:
		for name, template := range rule.Headers {
			header.Set(name, placeholder.ReplaceAllLiteralString(template, key.Value))
		}
	case Basic:
		user, _, _ := strings.Cut(basicPair(sent.Get("Authorization")), ":")
		if strings.Contains(user, selector(key.Binding)) {
			user = ""
		}
		encode := func(password string) string {
			return base64.StdEncoding.EncodeToString([]byte(cmp.Or(rule.Username, user, "x") + ":" + password))
		}
		header.Set("Authorization", "Basic "+encode(key.Value))
		x.needles = append(x.needles, newNeedle(encode(key.Value), encode(key.StandIn)))
	}
}
