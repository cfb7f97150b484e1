package oci

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"emberbox/template/oci/format"
)

const (
	maxRedirects = 10
	// maxHeaderBytes bounds an answer's header, and maxSmallBytes what is read of a ping's or an error's body.
	maxHeaderBytes = 64 << 10
	maxSmallBytes  = 64 << 10
)

// stallTimeout is how long a server may keep silent.
var stallTimeout = time.Minute

var (
	errStalled   = errors.New("the transfer stalled")
	errPlainHTTP = errors.New("it led to a plain HTTP address, and only a mirror may use those")
	errRedirects = fmt.Errorf("stopped after %d redirects", maxRedirects)
)

// wire carries every request for one repository at a registry or mirror, and those that it leads to. It lies
// beneath the library, and so has the last word on which scheme is used, what is dialled and how much is read.
type wire struct {
	transport  *http.Transport
	base       *url.URL
	repository string
	isMirror   bool
}

func (p Puller) newWire(base *url.URL, repository string, isMirror bool) wire {
	defaultPort := map[string]string{"http": "80", "https": "443"}[base.Scheme]
	baseAddress := net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), defaultPort))
	// The operator has named a mirror, so the way to it passes no guard, be that its own address or the proxy's.
	unguarded := baseAddress
	proxy := p.Proxy.For(baseAddress)
	if proxy != nil {
		unguarded = proxy.Host
	}
	return wire{base: base, repository: repository, isMirror: isMirror, transport: &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			if isMirror && request.URL.Host == base.Host {
				return proxy, nil
			}
			return nil, nil
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if isMirror && address == unguarded {
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			return p.Dial(ctx, network, address)
		},
		TLSClientConfig:        &tls.Config{RootCAs: p.Roots},
		TLSHandshakeTimeout:    stallTimeout,
		IdleConnTimeout:        stallTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}}
}

// purpose is what a request is for.
type purpose int

const (
	forOther purpose = iota // a token or a foreign layer
	forPing
	forManifest
	forBlob
)

// purposeOf goes by the end of a URL's path, which a mirror's prefix does not change.
func (w wire) purposeOf(address *url.URL) purpose {
	switch dir := path.Dir(address.Path); {
	case address.Host != w.base.Host:
		return forOther
	case strings.HasSuffix(address.Path, "/v2/"):
		return forPing
	case strings.HasSuffix(dir, "/v2/"+w.repository+"/manifests"):
		return forManifest
	case strings.HasSuffix(dir, "/v2/"+w.repository+"/blobs"):
		return forBlob
	}
	return forOther
}

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	first, redirects := request, 0
	for first.Response != nil {
		first = first.Response.Request
		redirects++
	}
	purpose := w.purposeOf(first.URL)
	// The library knows of no path prefix, and would try plain HTTP at localhost and at private addresses.
	if redirects == 0 && purpose != forOther {
		request.URL.Scheme = w.base.Scheme
		request.URL.Path = w.base.Path + request.URL.Path
	}
	if request.URL.Scheme != "https" && !w.isMirror {
		return nil, errPlainHTTP
	}
	// The library would follow the redirects of a manifest or a blob for ever.
	if redirects >= maxRedirects {
		return nil, errRedirects
	}
	response, err := w.send(request)
	if err != nil {
		return nil, err
	}
	if next, ok := redirection(response); ok {
		// The library would resolve a relative address against its own URL, which has no prefix.
		response.Header.Set("Location", next.String())
		isContent := purpose == forManifest || purpose == forBlob
		if isContent && isAddress(next.Hostname()) && next.Hostname() != first.URL.Hostname() {
			return w.follow(response, next)
		}
	}
	// The library bounds a token, and the cache bounds a blob.
	switch body := response.Body; {
	case response.StatusCode != http.StatusOK || purpose == forPing:
		response.Body = readCloser{io.LimitReader(body, maxSmallBytes), body.Close}
	case purpose == forManifest:
		response.Body = http.MaxBytesReader(nil, body, format.MaxDocumentBytes)
	}
	return response, nil
}

// redirection returns the address to which a response redirects, if it does.
func redirection(response *http.Response) (*url.URL, bool) {
	next, err := response.Location()
	return next, err == nil && response.StatusCode/100 == 3
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// follow takes a redirect to an IP address, without credentials. The library would refuse every private address,
// even one that the operator has opened, such as a registry's own object store. That is for the dialler to decide.
func (w wire) follow(redirect *http.Response, to *url.URL) (*http.Response, error) {
	redirect.Body.Close()
	request := redirect.Request.Clone(redirect.Request.Context())
	request.URL, request.Host = to, ""
	request.Response = redirect
	request.Header.Del("Authorization")
	return w.RoundTrip(request)
}

// send makes one request, and gives it up once the server has kept silent for stallTimeout.
func (w wire) send(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	response, err := w.transport.RoundTrip(request.WithContext(ctx))
	watchdog.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body := response.Body
	read := func(p []byte) (int, error) {
		// Only time spent waiting for the server counts.
		watchdog.Reset(stallTimeout)
		defer watchdog.Stop()
		n, err := body.Read(p)
		// A server may answer being cut off by ending its body as if it were whole.
		if err != nil && (!errors.Is(err, io.EOF) || ctx.Err() != nil) {
			err = &url.Error{Op: request.Method, URL: w.base.Host, Err: cmp.Or(context.Cause(ctx), err)}
		}
		return n, err
	}
	response.Body = readCloser{readerFunc(read), func() error {
		defer cancel(nil)
		return body.Close()
	}}
	// A redirect goes on from this request, so it must not have the context that ends with the body.
	response.Request = request
	return response, nil
}
