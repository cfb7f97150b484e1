package webproxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// maxErrorPage is how much of an error's page is searched.
const maxErrorPage = 256 << 10

// Screen looks at the answer to a plain HTTP request that the proxy was asked to forward. It returns an Error
// if the answer is the proxy's own. Such a page may quote the request, with the proxy's password, as Squid's do.
func (p *Proxy) Screen(response *http.Response) error {
	status := response.StatusCode
	switch {
	case status < http.StatusBadRequest:
		return nil
	case status == http.StatusProxyAuthRequired, response.Header.Get("X-Squid-Error") != "":
		return Refusal(status)
	case p.url.User == nil:
		return nil
	}
	page, err := io.ReadAll(io.LimitReader(response.Body, maxErrorPage))
	if err != nil {
		return err
	}
	quoted := strings.TrimRight(p.credentials(), "=")
	if bytes.Contains(page, []byte(quoted)) || bytes.Contains(page, []byte(url.QueryEscape(quoted))) {
		return Refusal(status)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(page), response.Body), response.Body}
	return nil
}
