package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/egress/rules"
	"emberbox/internal/hostname"
)

const (
	maxHeaderBytes = 64 << 10
	// greetingLimit is for the rest of a greeting that has begun.
	greetingLimit = 10 * time.Second
)

// greeting is what a guest's first bytes tell of a connection.
type greeting struct {
	protocol rules.Protocol
	host     string // from the server name or the Host header, if that is a name
	// With TLS, a client may announce that HTTP will follow, or that a foreign protocol will.
	announcesHTTP, foreign bool
	read                   []byte
}

// speaksHTTP reports whether the guest would understand an answer from the gateway itself.
func (g greeting) speaksHTTP() bool { return g.protocol != rules.Opaque && !g.foreign }

var (
	tlsHandshake = []byte{0x16, 0x03}
	// requestLine also takes one that is not all there yet. A proxy's requests do not match, and pass as they are.
	requestLine = regexp.MustCompile(`^[A-Z]{3,10} /\S*( HTTP/1\.[01]\r?\n|[ HTP/1.0\r]*$)`)
)

// readGreeting reads on only where the first bytes show that more are due.
func readGreeting(guest net.Conn) (g greeting) {
	_ = guest.SetReadDeadline(time.Now().Add(greetingLimit))
	defer guest.SetReadDeadline(time.Time{}) //nolint:errcheck // The next read fails too.
	first := make([]byte, 2048)
	n, _ := guest.Read(first)
	first = first[:n]
	var more bytes.Buffer
	all := io.MultiReader(bytes.NewReader(first), io.TeeReader(io.LimitReader(guest, maxHeaderBytes), &more))
	switch {
	case n > 0 && bytes.HasPrefix(tlsHandshake, first[:min(n, 2)]):
		// The handshake is abandoned as soon as the hello has been read.
		_ = tls.Server(listening{guest, all}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			offered := hello.SupportedProtos
			g.protocol, g.host = rules.TLS, hostname.Clean(hello.ServerName)
			g.announcesHTTP = slices.ContainsFunc(offered, func(p string) bool { return slices.Contains(httpProtocols, p) })
			g.foreign = len(offered) > 0 && !g.announcesHTTP
			return nil, errors.ErrUnsupported
		}}).Handshake()
	case requestLine.Match(first):
		if request, err := http.ReadRequest(bufio.NewReader(all)); err == nil {
			g.protocol, g.host = rules.HTTP, hostname.Clean((&url.URL{Host: request.Host}).Hostname())
		}
	}
	g.read = slices.Concat(first, more.Bytes())
	return g
}

// listening is a connection that reads from elsewhere, and says nothing.
type listening struct {
	net.Conn
	source io.Reader
}

func (l listening) Read(p []byte) (int, error)  { return l.source.Read(p) }
func (l listening) Write(p []byte) (int, error) { return len(p), nil }

// awaitWord waits until a socket has something to read, or has ended, and reads nothing.
func awaitWord(socket *net.TCPConn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return !errors.Is(err, unix.EAGAIN)
	})
}

func speaksWithin(socket *net.TCPConn, patience time.Duration) bool {
	_ = socket.SetReadDeadline(time.Now().Add(patience))
	defer socket.SetReadDeadline(time.Time{}) //nolint:errcheck // The next read fails too.
	return awaitWord(socket) == nil
}

func firstToSpeak(a, b *net.TCPConn) *net.TCPConn {
	spoken := make(chan *net.TCPConn, 2)
	for _, socket := range []*net.TCPConn{a, b} {
		go func() {
			_ = awaitWord(socket)
			spoken <- socket
		}()
	}
	setDeadlines := func(at time.Time) { _, _ = a.SetReadDeadline(at), b.SetReadDeadline(at) }
	first := <-spoken
	setDeadlines(time.Unix(1, 0))
	<-spoken
	setDeadlines(time.Time{})
	return first
}
