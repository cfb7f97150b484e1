// Package tokens signs and checks the tokens that open one sandbox's data plane, or one of its private ports.
//
// A token is a signature, so checking one reads no database. It names the grant of whoever it was made for,
// and dies with their key or session.
package tokens

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/secrets/vault"
)

// Signer makes and checks tokens.
type Signer struct {
	key      []byte
	accounts *accounts.Service
}

// New returns a signer with the vault's key for tokens, which it makes if there is none.
func New(ctx context.Context, v *vault.Vault, people *accounts.Service) (*Signer, error) {
	key, err := v.Ensure(ctx, "token-key", func() ([]byte, error) { return []byte(rand.Text() + rand.Text()), nil })
	if err != nil {
		return nil, err
	}
	return &Signer{key: key, accounts: people}, nil
}

func (s *Signer) mac(claims string) []byte {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(claims))
	return mac.Sum(nil)
}

func (s *Signer) sign(claims string) string { return hex.EncodeToString(s.mac(claims)) }

// claims returns the first two parts of a token, which may be anybody's text.
func claims(token string) (first, grant string) {
	first, rest, _ := strings.Cut(token, ".")
	grant, _, _ = strings.Cut(rest, ".")
	return first, grant
}

// AccessToken returns the actor's token for a sandbox's data plane, or "" for a viewer.
func (s *Signer) AccessToken(actor core.Actor, sandboxID string) string {
	if !actor.Role.Includes(core.Member) {
		return ""
	}
	return s.accessToken(sandboxID, actor.Grant())
}

func (s *Signer) accessToken(sandboxID, grant string) string {
	claims := sandboxID + "." + grant
	return claims + "." + s.sign("access token\x00"+claims)
}

func (s *Signer) isAccessToken(token string) bool {
	return hmac.Equal([]byte(token), []byte(s.accessToken(claims(token))))
}

// IsCredential reports, without the database, whether text is an access token or may be an API key.
func (s *Signer) IsCredential(text string) bool {
	return s.isAccessToken(text) || s.accounts.MayBeKey(text)
}

// AdmitToken lets in the bearer of an access token, or gives core.Unauthorized. If the request names
// a sandbox, that must be the token's. The pass may be used on no other sandbox.
func (s *Signer) AdmitToken(ctx context.Context, token, named string) (pass *accounts.Pass, sandboxID string, err error) {
	token = strings.TrimSpace(token)
	if !s.isAccessToken(token) {
		return nil, "", core.Errorf(core.Unauthorized,
			"the access token is missing or wrong; send the sandbox's access_token in X-Access-Token")
	}
	sandboxID, grant := claims(token)
	if named != "" && core.CleanID(named) != sandboxID {
		return nil, "", core.Errorf(core.Unauthorized, "the access token is for another sandbox")
	}
	if pass, err = s.accounts.AdmitGrant(ctx, grant); err != nil {
		return nil, "", err
	}
	err = s.accounts.CheckReach(pass.Context, pass.Actor, sandboxID)
	if core.IsNotFound(err) {
		err = core.Errorf(core.Unauthorized, "the sandbox is no longer shared with the key that this token was issued to")
	}
	if err != nil {
		pass.Close()
		return nil, "", err
	}
	return pass, sandboxID, nil
}

// PreviewToken returns the actor's token for a private port. It lasts until it expires, unless that time
// is zero, or until the port's version changes or the actor is shut out.
func (s *Signer) PreviewToken(actor core.Actor, port core.Port, expires time.Time) string {
	var seconds int64
	if !expires.IsZero() {
		seconds = expires.Unix()
	}
	return s.previewToken(port, seconds, actor.GrantOn(port.SandboxID))
}

func (s *Signer) previewToken(port core.Port, seconds int64, grant string) string {
	signed := fmt.Sprintf("preview token\x00%s %d %d %d %s", port.SandboxID, port.Number, port.Version, seconds, grant)
	return fmt.Sprintf("%d.%s.%s", seconds, grant, s.sign(signed))
}

// addressSecretLength characters hold 125 bits, and fit in one label of a host name beside a port and a sandbox's id.
const addressSecretLength = 25

// AddressSecret returns the secret of a sandbox's address, in lower case. It lasts until the address's version changes.
func (s *Signer) AddressSecret(address core.Port) string {
	mac := s.mac(fmt.Sprintf("address\x00%s %d", address.SandboxID, address.Version))
	return strings.ToLower(base32.StdEncoding.EncodeToString(mac)[:addressSecretLength])
}

// AdmitPreview returns nil unless a token opens a port at this time. The context that it returns is done
// when whoever made the token is shut out.
func (s *Signer) AdmitPreview(port core.Port, token string, now time.Time) context.Context {
	text, grant := claims(token)
	seconds, _ := strconv.ParseInt(text, 10, 64) // what is no number fails the signature
	genuine := hmac.Equal([]byte(token), []byte(s.previewToken(port, seconds, grant)))
	expired := seconds != 0 && now.Unix() >= seconds
	if !genuine || expired {
		return nil
	}
	return s.accounts.Standing(grant, port.SandboxID)
}
