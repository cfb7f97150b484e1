package tokens

import (
	"context"
	"crypto/hmac"
)

// TokenBehind returns the access token that a signature was made with, or "" if no present key or member has such a token
// for the sandbox. Sign makes the signature that a token would give. The token is yet to be admitted.
//
// A signature does not name its token, so each is tried. All are, and in constant time, so that a wrong guess teaches nothing.
func (s *Signer) TokenBehind(ctx context.Context, sandboxID, signature string, sign func(token string) string) (string, error) {
	grants, err := s.accounts.PossibleGrants(ctx, sandboxID)
	if err != nil {
		return "", err
	}
	found := ""
	for _, grant := range grants {
		token := s.accessToken(sandboxID, grant)
		if hmac.Equal([]byte(sign(token)), []byte(signature)) {
			found = token
		}
	}
	return found, nil
}
