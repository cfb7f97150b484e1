// Package client calls the Emberbox API for the command line. No call has a time limit of its own.
package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/server/api"
)

// Client calls one server as one key.
type Client struct{ Config }

// httpClient follows no redirect, which would carry the key's header to another host.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: Dial, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
	},
}

// Dial takes every name under .localhost for this machine, as browsers do and Go does not.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if host, port, _ := net.SplitHostPort(address); strings.HasSuffix(host, ".localhost") {
		address = net.JoinHostPort("localhost", port)
	}
	return (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
}

// Call sends body, if any, to the control plane, and decodes the answer into result, if any.
func (c Client) Call(ctx context.Context, method, path string, body, result any) error {
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	header := c.header("application/json")
	// A create answers at once, and AwaitStart then shows its progress.
	if path == "/sandboxes" {
		header.Set("Prefer", api.PreferAsync)
	}
	return c.send(ctx, method, path, header, bytes.NewReader(text), result)
}

func (c Client) header(contentType string) http.Header {
	header := http.Header{"Content-Type": {contentType}}
	header.Set(api.KeyHeader, c.APIKey)
	return header
}

// send makes a request, and gives a successful answer to result: an io.Writer, a function that
// reads it, one that decodes each of its values in turn, a value to decode into, or nil.
func (c Client) send(ctx context.Context, method, path string, header http.Header, body io.Reader, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return err
	}
	request.Header = header
	request.Header.Set("User-Agent", api.CLIAgent)
	response, err := httpClient.Do(request)
	if err != nil {
		return c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return c.refusal(response)
	}
	switch result := result.(type) {
	case nil:
	case io.Writer:
		_, err = io.Copy(result, response.Body)
	case func(io.Reader) error:
		err = result(response.Body)
	case func(*json.Decoder) error:
		values := json.NewDecoder(response.Body)
		for err == nil {
			err = result(values)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return c.unreachable(ctx, err)
		}
	default:
		if err = json.NewDecoder(response.Body).Decode(result); err != nil {
			err = fmt.Errorf("the answer from %s is not Emberbox's: %w; check EMBERBOX_URL", c.URL, err)
		}
	}
	return err
}

// dial opens a WebSocket with an access token.
func (c Client) dial(ctx context.Context, path, protocol, token string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, NetDialContext: Dial, Subprotocols: []string{protocol, api.TokenProtocol + token},
	}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.URL, "http")+path, nil)
	if response == nil {
		return nil, c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if err != nil {
		return nil, c.refusal(response)
	}
	return conn, nil
}

// unreachable explains a request that got no answer.
func (c Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%s has a certificate that this machine does not trust; "+
			"run emberbox ca on the server, save its CA certificate here, and set SSL_CERT_FILE to that file", c.URL)
	}
	return fmt.Errorf("cannot reach the server at %s: %w; start it with make run, or check EMBERBOX_URL", c.URL, err)
}

// refusal returns the error that an answer holds.
func (c Client) refusal(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	var failure api.Failure
	if json.Unmarshal(text, &failure) == nil && failure.Error != nil {
		return failure.Error
	}
	return core.Errorf(core.Internal, "%s answered %s: %.200q", c.URL, response.Status, strings.TrimSpace(string(text)))
}
