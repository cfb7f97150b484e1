package sandbox

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"

	"emberbox/core"
)

const (
	// keyPrefix is Superserve's, whose clients read a region from what follows it.
	keyPrefix       = "ss_live_"
	minKeyLength    = 16
	bootstrapKeyTag = "bootstrap"
)

// hashKey needs no salt or stretching: a key is long and random, unlike a password.
func hashKey(key string) string {
	sum := sha256.Sum256([]byte(strings.TrimSpace(key)))
	return hex.EncodeToString(sum[:])
}

// Authenticate returns whose API key this is, or core.Unauthorized.
func (s *Service) Authenticate(ctx context.Context, key string) (core.Actor, error) {
	if strings.TrimSpace(key) == "" {
		return core.Actor{}, core.Errorf(core.Unauthorized, "send an API key in the X-API-Key header")
	}
	actor, err := s.db.KeyByHash(ctx, hashKey(key))
	if isNotFound(err) {
		err = core.Errorf(core.Unauthorized, "this server does not know that API key; check the key and the server's URL")
	}
	return actor, err
}

// IssueKey gives a team a new API key. Only its hash is kept.
func (s *Service) IssueKey(ctx context.Context, teamID, name string) (string, error) {
	secret := make([]byte, 24)
	rand.Read(secret)
	key := keyPrefix + base64.RawURLEncoding.EncodeToString(secret)
	return key, s.db.AddKey(ctx, teamID, name, hashKey(key))
}

// SetBootstrapKey makes an operator's own key valid for a team, in place of their last one. It must come before any request.
func (s *Service) SetBootstrapKey(ctx context.Context, teamID, key string) error {
	s.bootstrapHash = hashKey(key)
	if _, err := s.Authenticate(ctx, key); core.CodeOf(err) != core.Unauthorized {
		return err
	}
	if err := s.db.RemoveKeys(ctx, teamID, bootstrapKeyTag); err != nil {
		return err
	}
	return s.db.AddKey(ctx, teamID, bootstrapKeyTag, hashKey(key))
}

// CheckBootstrapKey refuses a key that could be guessed, or could not be sent in a header.
func CheckBootstrapKey(key string) error {
	key = strings.TrimSpace(key)
	if len(key) < minKeyLength || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("EMBERBOX_BOOTSTRAP_KEY must have at least %d ASCII characters and no spaces; make one with: echo %s$(openssl rand -hex 16)", minKeyLength, keyPrefix)
	}
	return nil
}

// AccessToken returns the actor's token for a sandbox's data plane. It names
// both, so it is useless for another sandbox and dies with the actor's key.
func (s *Service) AccessToken(actor core.Actor, sandboxID string) string {
	claims := sandboxID + "." + actor.KeyID
	return claims + "." + s.sign("access token\x00"+claims)
}

func (s *Service) sign(claims string) string {
	mac := hmac.New(sha256.New, s.tokenKey)
	mac.Write([]byte(claims))
	return hex.EncodeToString(mac.Sum(nil))
}

// tokenClaims returns what an access token names, if this server made it.
func (s *Service) tokenClaims(token string) (sandboxID, keyID string, ok bool) {
	sandboxID, rest, _ := strings.Cut(token, ".")
	keyID, _, _ = strings.Cut(rest, ".")
	return sandboxID, keyID, hmac.Equal([]byte(token), []byte(s.AccessToken(core.Actor{KeyID: keyID}, sandboxID)))
}

// IsCredential reports, without the database, whether text is an access token or may be an API key.
func (s *Service) IsCredential(text string) bool {
	_, _, isToken := s.tokenClaims(text)
	return isToken || strings.HasPrefix(text, keyPrefix) || hashKey(text) == s.bootstrapHash
}

// ReadToken returns what an access token names, or core.Unauthorized. A sandbox
// that the request names must be the token's. The actor may be used on no other.
func (s *Service) ReadToken(ctx context.Context, token, named string) (actor core.Actor, sandboxID string, err error) {
	sandboxID, keyID, ok := s.tokenClaims(strings.TrimSpace(token))
	if !ok {
		return actor, "", core.Errorf(core.Unauthorized, "the access token is missing or wrong; send the sandbox's access_token in X-Access-Token")
	}
	if named != "" && core.CleanID(named) != sandboxID {
		return actor, "", core.Errorf(core.Unauthorized, "the access token is for another sandbox")
	}
	actor, err = s.db.KeyByID(ctx, keyID)
	if isNotFound(err) {
		err = core.Errorf(core.Unauthorized, "the API key that this access token was issued to has been revoked")
	}
	return actor, sandboxID, err
}
