package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"emberbox/server/api"
)

// DownloadFrom is Download from an offset on, which must be inside the file.
func (s Session) DownloadFrom(ctx context.Context, path string, offset int64, w io.Writer) error {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}}
	header.Set(api.TokenHeader, s.token)
	return s.client.send(ctx, http.MethodGet, "/files?"+url.Values{"path": {path}}.Encode(), header, nil, w)
}

// Replace is Upload that keeps the mode of the file that it replaces.
func (s Session) Replace(ctx context.Context, path string, content io.Reader) error {
	return s.files(ctx, http.MethodPost, url.Values{"path": {path}}, content, nil)
}
