package tokens

import (
	"context"
	"crypto/hmac"
	"fmt"
	"strconv"
	"time"

	"emberbox/accounts"
	"emberbox/core"
)

// UploadToken returns a token with which anybody may upload one named file as the actor, until it expires.
func (s *Signer) UploadToken(actor core.Actor, name string, expires time.Time) string {
	return s.uploadToken(name, expires.Unix(), actor.Grant())
}

func (s *Signer) uploadToken(name string, seconds int64, grant string) string {
	return fmt.Sprintf("%d.%s.%s", seconds, grant, s.sign(fmt.Sprintf("upload token\x00%d %s %s", seconds, grant, name)))
}

// AdmitUpload lets in the bearer of an upload token for a name, or gives core.Unauthorized.
func (s *Signer) AdmitUpload(ctx context.Context, token, name string, now time.Time) (*accounts.Pass, error) {
	text, grant := claims(token)
	seconds, _ := strconv.ParseInt(text, 10, 64) // what is no number fails the signature
	if !hmac.Equal([]byte(token), []byte(s.uploadToken(name, seconds, grant))) || now.Unix() >= seconds {
		return nil, core.Errorf(core.Unauthorized, "the upload's address is wrong or has expired; ask for a new one")
	}
	return s.accounts.AdmitGrant(ctx, grant)
}
