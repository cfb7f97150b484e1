// Package forward is httputil.ReverseProxy for a hop that should go unnoticed.
package forward

import (
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"strings"
	"sync"
)

// Quiet is for net/http's complaints, which quote what guests and strangers send.
var Quiet = log.New(io.Discard, "", 0)

const bufferSize = 32 << 10

type buffers struct{ sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.Pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.Pool.Put((*[bufferSize]byte)(buffer)) }

var pool buffers

// RoundTrip is an http.RoundTripper.
type RoundTrip func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Serve has send answer a request, and streams both bodies at once, with their trailers. Send may change
// the request that it is given, and must set its URL's scheme and host. Its error is returned unanswered.
func Serve(w http.ResponseWriter, r *http.Request, send RoundTrip) (err error) {
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			// The proxy would drop the parts of a query that Go cannot parse, and copy the trailers before they have come.
			p.Out.URL.RawQuery, p.Out.Trailer = r.URL.RawQuery, r.Trailer
			p.Out.URL.Opaque, p.Out.URL.User = "", nil
		},
		Transport: send, BufferPool: &pool, ErrorLog: Quiet,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		ModifyResponse: func(response *http.Response) error {
			// The server would guess one.
			if _, typed := response.Header["Content-Type"]; !typed {
				w.Header()["Content-Type"] = nil
			}
			if response.StatusCode != http.StatusSwitchingProtocols && response.ContentLength > 0 && !strings.Contains(response.Header.Get("Content-Type"), "event-stream") {
				response.Body = &flushedBody{ReadCloser: response.Body, w: w}
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
	return err
}

// OnInterim returns a request whose interim answers, such as early hints, are edited before Serve passes them on.
func OnInterim(r *http.Request, edit func(http.Header)) *http.Request {
	return r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		edit(http.Header(header))
		return nil
	}}))
}

// flushedBody sends on what has been written before it waits for more. The proxy does so by itself
// only where the length is unknown, and its other setting costs a write for the headers alone.
type flushedBody struct {
	io.ReadCloser
	w     http.ResponseWriter
	begun bool
}

func (b *flushedBody) Read(p []byte) (int, error) {
	if b.begun {
		_ = http.NewResponseController(b.w).Flush()
	}
	b.begun = true
	return b.ReadCloser.Read(p)
}
