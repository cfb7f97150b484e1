package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"emberbox/server/api"
)

// Session is the way into a running sandbox, for the holder of its access token.
func (c Client) Session(token string) Session { return Session{client: c, token: token} }

// Run runs a command in one request, which returns its output when it has ended.
func (s Session) Run(ctx context.Context, request api.Exec) (result api.ExecResult, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	header := http.Header{}
	header.Set(api.TokenHeader, s.token)
	err = s.client.send(ctx, http.MethodPost, "/exec", header, bytes.NewReader(body), &result)
	return result, err
}
