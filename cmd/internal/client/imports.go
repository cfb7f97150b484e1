package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

// Import uploads an exported file to the list at path, and decodes what was made of it.
func (c Client) Import(ctx context.Context, path string, query url.Values, file io.Reader, made any) error {
	return c.send(ctx, http.MethodPost, path+"/import?"+query.Encode(), c.header("application/octet-stream"), file, made)
}
