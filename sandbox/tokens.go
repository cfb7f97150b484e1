package sandbox

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"emberbox/accounts"
	"emberbox/core"
)

// AccessToken returns the actor's token for a sandbox's data plane, or "" for a viewer. It
// names both, so it is useless for another sandbox and dies with the actor's key.
func (s *Service) AccessToken(actor core.Actor, sandboxID string) string {
	if !actor.Role.Includes(core.Member) {
		return ""
	}
	return s.accessToken(sandboxID, actor.Grant())
}

func (s *Service) accessToken(sandboxID, grant string) string {
	claims := sandboxID + "." + grant
	return claims + "." + s.sign("access token\x00"+claims)
}

func (s *Service) sign(claims string) string {
	mac := hmac.New(sha256.New, s.tokenKey)
	mac.Write([]byte(claims))
	return hex.EncodeToString(mac.Sum(nil))
}

// claims returns the first two parts of a token, which may be anybody's text.
func claims(token string) (first, grant string) {
	first, rest, _ := strings.Cut(token, ".")
	grant, _, _ = strings.Cut(rest, ".")
	return first, grant
}

func (s *Service) isAccessToken(token string) bool {
	return hmac.Equal([]byte(token), []byte(s.accessToken(claims(token))))
}

// IsCredential reports, without the database, whether text is an access token or may be an API key.
func (s *Service) IsCredential(text string) bool {
	return s.isAccessToken(text) || s.accounts.MayBeKey(text)
}

// AdmitToken lets in the bearer of an access token, or gives core.Unauthorized. A sandbox
// that the request names must be the token's. The pass may be used on no other.
func (s *Service) AdmitToken(ctx context.Context, token, named string) (pass *accounts.Pass, sandboxID string, err error) {
	if token = strings.TrimSpace(token); !s.isAccessToken(token) {
		return nil, "", core.Errorf(core.Unauthorized, "the access token is missing or wrong; send the sandbox's access_token in X-Access-Token")
	}
	sandboxID, grant := claims(token)
	if named != "" && core.CleanID(named) != sandboxID {
		return nil, "", core.Errorf(core.Unauthorized, "the access token is for another sandbox")
	}
	if pass, err = s.accounts.AdmitGrant(ctx, grant); err != nil {
		return nil, "", err
	}
	if err = s.accounts.CheckReach(pass.Context, pass.Actor, sandboxID); core.IsNotFound(err) {
		err = core.Errorf(core.Unauthorized, "the sandbox is no longer shared with the key that this token was issued to")
	}
	if err != nil {
		pass.Close()
		return nil, "", err
	}
	return pass, sandboxID, nil
}
