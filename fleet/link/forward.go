package link

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"emberbox/core"
	"emberbox/internal/forward"
)

// Forwarding serves requests from outside, and sends on those that take a Detour.
func (l *Link) Forwarding(requests http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.serve(w, r, trip{RemoteAddr: r.RemoteAddr, Secure: r.TLS != nil}, requests)
	})
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request, t trip, requests http.Handler) {
	body := &tape{source: r.Body, limit: l.Replayed(r)}
	for {
		ctx, route := withRoute(r.Context(), t)
		here := r.Clone(ctx)
		here.Body, here.Trailer = body.rewind(route), r.Trailer
		requests.ServeHTTP(&curtain{w, route}, here)
		detour := route.taken.Load()
		if route.Settle(); detour == nil {
			return
		}
		if clear(w.Header()); detour.Node.ID == l.self {
			t = t.next(detour)
			continue
		}
		err := l.forward(w, r, body.rewind(nil), detour.Node, t.next(detour))
		// A connection that broke may have been an old one, and only a new one tells whether the node is away.
		if reads := r.Method == http.MethodGet && r.ContentLength == 0; reads && err != nil && !errors.Is(err, errNotSent) {
			err = l.forward(w, r, http.NoBody, detour.Node, t.next(detour))
		}
		if err == nil {
			return
		} else if r.Context().Err() == nil {
			slog.Warn("failed to forward a request", "node", detour.Node.Name, "error", err)
		}
		// The context also ends when this server stops, and then the caller is still waiting.
		if !errors.Is(err, errNotSent) {
			l.Refuse(w, r, errCutShort)
			return
		}
		t = t.without(detour.Node.ID)
	}
}

func (l *Link) forward(w http.ResponseWriter, r *http.Request, body io.ReadCloser, to core.Node, t trip) error {
	whole := *r
	whole.Body = body
	return forward.Serve(w, &whole, func(out *http.Request) (*http.Response, error) {
		// The proxy drops these, and the next node must judge them as this one would.
		for name, values := range r.Header {
			if name == "Forwarded" || strings.HasPrefix(name, "X-Forwarded-") {
				out.Header[name] = values
			}
		}
		out.Header.Del(errandHeader)
		return l.send(out, to, t)
	})
}

// tape keeps the start of a request's body, so that the request can be served again.
type tape struct {
	source io.ReadCloser
	kept   []byte
	limit  int
}

// rewind returns the body from its start. With a route it keeps what is read, and settles that if it is too much.
func (t *tape) rewind(route *Route) io.ReadCloser {
	if t.source == http.NoBody {
		return http.NoBody
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(t.kept), recording{t, route}))
}

type recording struct {
	*tape
	route *Route
}

func (r recording) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if r.route.Open() && len(r.kept)+n <= r.limit {
		r.kept = append(r.kept, p[:n]...)
	} else {
		r.route.Settle()
	}
	return n, err
}

// curtain drops the answer to a request that takes a detour. Any other answer settles its request.
type curtain struct {
	http.ResponseWriter
	route *Route
}

func (c *curtain) shows() bool {
	if c.route.taken.Load() != nil {
		return false
	}
	c.route.Settle()
	return true
}

func (c *curtain) WriteHeader(status int) {
	if c.shows() {
		c.ResponseWriter.WriteHeader(status)
	}
}

func (c *curtain) Write(p []byte) (int, error) {
	if !c.shows() {
		return len(p), nil
	}
	return c.ResponseWriter.Write(p)
}

func (c *curtain) FlushError() error {
	if !c.shows() {
		return nil
	}
	return http.NewResponseController(c.ResponseWriter).Flush()
}

func (c *curtain) Flush() { _ = c.FlushError() }

func (c *curtain) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	c.route.Settle()
	return http.NewResponseController(c.ResponseWriter).Hijack()
}

func (c *curtain) Unwrap() http.ResponseWriter { return c.ResponseWriter }
