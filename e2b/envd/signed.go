package envd

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/e2b/ident"
	"emberbox/server/api"
	"emberbox/server/edge"
)

const filesRoute = "/files"

var signedOperations = map[string]string{http.MethodGet: "read", http.MethodHead: "read", http.MethodPost: "write"}

// signedURL is what a signature vouches for.
type signedURL struct {
	path, operation, user string
	// expires is nil for a URL that lasts as long as its token.
	expires *int64
}

func parseSignedURL(r *http.Request) (signedURL, error) {
	query := r.URL.Query()
	u := signedURL{path: query.Get("path"), operation: signedOperations[r.Method], user: query.Get("username")}
	// The parts are joined by colons. With one in the user, a signature could be read as that of another path or operation.
	if strings.Contains(u.user, ":") {
		return u, core.Errorf(core.BadRequest, "the username of a signed URL cannot hold a colon; give a name or a uid")
	}
	if text := query.Get("signature_expiration"); text != "" {
		seconds, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return u, core.Errorf(core.BadRequest, "signature_expiration must be a Unix time in seconds, not %.40q", text)
		}
		u.expires = &seconds
	}
	return u, nil
}

func (u signedURL) sign(token string) string {
	expires := ""
	if u.expires != nil {
		expires = strconv.FormatInt(*u.expires, 10)
	}
	return ident.Signature(u.path, u.operation, u.user, token, expires)
}

// redeemSignature turns the request for a signed URL into one with the token of whoever signed it, for the gate to admit.
// Other requests come back as they are. It returns nil if it has answered.
func (h *Handler) redeemSignature(w http.ResponseWriter, r *http.Request, sandboxID string) *http.Request {
	if r.URL.Path != filesRoute || r.Header.Get(api.TokenHeader) != "" || !r.URL.Query().Has("signature") {
		return r
	}
	u, err := parseSignedURL(r)
	if err != nil {
		refuse(w, r, err)
		return nil
	}
	if u.expires != nil && *u.expires < time.Now().Unix() {
		// Programs compare this whole answer.
		addCommonHeaders(w)
		const status = http.StatusUnauthorized
		edge.WriteJSON(w, status, map[string]any{"code": status, "message": "signature is already expired"})
		return nil
	}
	// An unescaped plus arrives as a space.
	signature := strings.ReplaceAll(r.URL.Query().Get("signature"), " ", "+")
	token, err := h.all.Tokens.TokenBehind(r.Context(), sandboxID, signature, u.sign)
	if err == nil && token == "" {
		err = core.Errorf(core.Unauthorized,
			"invalid signature: the URL has been changed, or the API key behind it was revoked or rotated; make a new one")
	}
	if err != nil {
		refuse(w, r, err)
		return nil
	}
	r = r.Clone(r.Context())
	r.Header.Set(api.TokenHeader, token)
	// That header names a user, and the signature does not cover it.
	r.Header.Del("Authorization")
	return r
}
