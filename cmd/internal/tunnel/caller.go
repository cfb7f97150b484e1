package tunnel

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"regexp"
	"slices"
	"time"

	"emberbox/internal/relay"
	"emberbox/server/api"
)

// kind is what a client's first bytes show it to be.
type kind int

const (
	rawClient kind = iota
	// webClient speaks HTTP/1, and is a browser or has the dashboard's cookie.
	webClient
	// secureBrowser is a browser that begins TLS, under a name of this machine that is not the sandbox's own.
	secureBrowser
)

const (
	// maxOpening is how much of a client's first message is looked at. A longer message that may be a request is
	// taken for a browser's.
	maxOpening = 64 << 10
	// wordWait is how long a first word, which may be an HTTP method, waits for what follows it.
	wordWait = 250 * time.Millisecond

	method       = "^[-!#$%&'*+.^_`|~0-9A-Za-z]+"
	tlsHandshake = 0x16
	// encryptedHello is a TLS extension that browsers always send, and other programs do not.
	encryptedHello = 0xfe0d
)

var (
	bareWord    = regexp.MustCompile(method + ` ?$`)
	partialLine = regexp.MustCompile(method + ` /[^\n]*$`)
	requestLine = regexp.MustCompile(method + ` /[^\n]* HTTP/1\.[01]\r?\n`)
	endOfHead   = regexp.MustCompile(`\n\r?\n`)
	browserSign = regexp.MustCompile(`(?i)\n(sec-fetch-site:|user-agent: *mozilla/|cookie:.*` + api.SessionCookie + `)`)
)

// Socket is a client's connection. It lacks the methods of a *net.TCPConn that would read past a buffer.
type Socket interface {
	net.Conn
	relay.End
}

// caller is a client's connection, whose first bytes are looked at and then read again.
type caller struct {
	Socket
	reader *bufio.Reader
	known  chan struct{} // It is closed once kind is set and reader is free.
	kind   kind
}

func listenTo(local Socket, ownHost string) *caller {
	c := &caller{Socket: local, reader: bufio.NewReaderSize(local, maxOpening), known: make(chan struct{})}
	go func() {
		defer close(c.known)
		if first, err := c.reader.Peek(1); err == nil && first[0] == tlsHandshake {
			c.kind = c.kindOfHello(ownHost)
		} else if err == nil {
			c.kind = c.kindOfText()
		}
		_ = local.SetReadDeadline(time.Time{})
	}()
	return c
}

func (c *caller) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *caller) kindOfText() kind {
	for {
		seen, _ := c.reader.Peek(c.reader.Buffered())
		var deadline time.Time
		isRequest := requestLine.Match(seen)
		switch {
		case isRequest && browserSign.Match(seen):
			return webClient
		case isRequest && endOfHead.Match(seen):
			return rawClient
		case bareWord.Match(seen):
			deadline = time.Now().Add(wordWait)
		case !isRequest && !partialLine.Match(seen):
			return rawClient
		}
		if len(seen) == maxOpening {
			return webClient
		}
		_ = c.SetReadDeadline(deadline)
		if _, err := c.reader.Peek(len(seen) + 1); err != nil {
			return rawClient
		}
	}
}

func (c *caller) kindOfHello(ownHost string) kind {
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	var hello *tls.ClientHelloInfo
	keepHello := func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = info
		return nil, errors.ErrUnsupported
	}
	_ = tls.Server(&rehearsal{caller: c}, &tls.Config{GetConfigForClient: keepHello}).Handshake()
	if hello == nil || hello.ServerName == ownHost || !slices.ContainsFunc(hello.Extensions, isBrowsersExtension) {
		return rawClient
	}
	host := hello.ServerName
	if host == "" {
		host, _, _ = net.SplitHostPort(c.LocalAddr().String())
	}
	if isLocal(host) {
		return secureBrowser
	}
	return rawClient
}

// isBrowsersExtension also takes the dummy values of RFC 8701, which Chrome and Safari send.
func isBrowsersExtension(id uint16) bool {
	return id == encryptedHello || id&0x0f0f == 0x0a0a && id>>8 == id&0xff
}

// rehearsal lets crypto/tls read a client's hello without using it up, or answering it.
type rehearsal struct {
	*caller
	offset int
}

func (r *rehearsal) Read(p []byte) (int, error) {
	seen, err := r.reader.Peek(max(r.offset+1, r.reader.Buffered()))
	n := copy(p, seen[r.offset:])
	r.offset += n
	return n, err
}

func (r *rehearsal) Write(p []byte) (int, error) { return len(p), nil }
