package client

import (
	"errors"
	"net/http"
	"net/url"
)

// Relay sends another program's request to the server, with no key added. A Host that it has is kept.
func (c Client) Relay(r *http.Request) (response *http.Response, err error) {
	if r.URL, err = url.Parse(c.URL + r.URL.RequestURI()); err != nil {
		return nil, errors.New("the request's path is malformed")
	}
	if response, err = httpClient.Transport.RoundTrip(r); err != nil {
		return nil, c.unreachable(r.Context(), err)
	}
	return response, nil
}
