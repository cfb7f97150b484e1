// Package webproxy is the client of a company's HTTP proxy.
//
// It says which destinations go through the proxy, and opens tunnels to them. It judges no destination: that is for its
// caller to do first. No error of this package holds the proxy's password or address, so a guest may be shown any.
package webproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"emberbox/internal/hostname"
)

const (
	dialLimit = 10 * time.Second
	// tunnelLimit covers the proxy's own lookup and dial.
	tunnelLimit    = 30 * time.Second
	maxHeaderBytes = 16 << 10
)

// Options are the operator's settings.
type Options struct {
	URL string
	// Except lists what is dialled directly: names, which cover those under them, addresses and ranges.
	Except []string
}

// Proxy is an HTTP proxy. A nil Proxy serves nothing.
type Proxy struct {
	url    *url.URL
	except []string
	choose func(*url.URL) (*url.URL, error)
}

// Check reads the options, and names the flag of one that is wrong. It returns nil if they name no proxy.
func (o Options) Check() (*Proxy, error) {
	text := strings.TrimSpace(o.URL)
	if text == "" {
		return nil, nil
	}
	address, err := parseURL(text)
	if err != nil {
		return nil, err
	}
	p := &Proxy{url: address}
	for _, entry := range o.Except {
		entry = strings.ToLower(strings.TrimSpace(entry))
		if entry == "" {
			continue
		}
		if !isException(entry) {
			return nil, fmt.Errorf("--egress-no-proxy takes a name, an address or a range, "+
				"such as corp.example.com or 10.0.0.0/8, not %q", entry)
		}
		p.except = append(p.except, strings.TrimSuffix(entry, "."))
	}
	p.choose = (&httpproxy.Config{HTTPProxy: address.String(), NoProxy: strings.Join(p.except, ",")}).ProxyFunc()
	return p, nil
}

// parseURL never quotes the text, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || strings.Trim(address.RequestURI(), "/")+address.Fragment != "" {
		return nil, errors.New("--egress-proxy takes a URL such as http://USER:PASSWORD@proxy.example.com:3128; " +
			"in a password, write / as %2F, ? as %3F, # as %23 and % as %25")
	}
	if address.Scheme != "http" {
		return nil, errors.New("--egress-proxy must begin with http://, also for HTTPS traffic; " +
			"a proxy that wants TLS or SOCKS cannot be used")
	}
	port, err := strconv.ParseUint(cmp.Or(address.Port(), "80"), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("the port in --egress-proxy must be from 1 to 65535")
	}
	return &url.URL{Scheme: "http", User: address.User, Host: net.JoinHostPort(address.Hostname(), fmt.Sprint(port))}, nil
}

func isException(entry string) bool {
	_, rangeErr := netip.ParsePrefix(entry)
	if host, _, err := net.SplitHostPort(entry); err == nil && !strings.Contains(entry, "/") {
		entry = host
	}
	_, addressErr := netip.ParseAddr(entry)
	name := strings.TrimPrefix(strings.TrimPrefix(entry, "*"), ".")
	return rangeErr == nil || addressErr == nil || hostname.Clean(name) != ""
}

// Serves reports whether connections to a name or an address go through the proxy. Those to loopback never do.
func (p *Proxy) Serves(host string, port uint16) bool {
	return p.For(net.JoinHostPort(host, strconv.Itoa(int(port)))) != nil
}

// For returns the proxy's URL, with its password, if it serves a host and port. Otherwise it returns nil.
func (p *Proxy) For(target string) *url.URL {
	if p == nil {
		return nil
	}
	address, _ := p.choose(&url.URL{Scheme: "http", Host: target}) // it fails only in a CGI program
	return address
}

// Export makes this the proxy of the programs that this process starts, such as apt, and of the libraries that read
// the usual variables. It must come before their first request.
func (p *Proxy) Export() (err error) {
	if p == nil {
		return nil
	}
	// Through a proxy, a cloud's link-local service would answer with the credentials of the proxy's machine.
	direct := strings.Join(slices.Concat(p.except, []string{"localhost", "127.0.0.1", "169.254.0.0/16"}), ",")
	for name, value := range map[string]string{"http_proxy": p.url.String(), "https_proxy": p.url.String(), "no_proxy": direct} {
		err = errors.Join(err, os.Setenv(name, value), os.Setenv(strings.ToUpper(name), value))
	}
	return err
}

// Error is a failure at the proxy. Its text can follow "the host is allowed, but".
type Error struct{ problem string }

func (e *Error) Error() string { return "the server's proxy " + e.problem }

var errSilent = &Error{"did not answer, or not in HTTP; its operator should check --egress-proxy"}

// Refusal words the status with which the proxy itself has answered.
func Refusal(status int) *Error {
	switch {
	case status == http.StatusProxyAuthRequired:
		return &Error{"wants another user or password (407), which the operator gives in --egress-proxy"}
	case status >= http.StatusInternalServerError:
		return &Error{fmt.Sprintf("could not reach it (%d)", status)}
	}
	return &Error{fmt.Sprintf("refused it (%d); the operator can allow the host and its port there, "+
		"or go around the proxy with --egress-no-proxy", status)}
}

// Dial connects to the proxy itself.
func (p *Proxy) Dial(ctx context.Context) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", p.url.Host)
	if err != nil {
		return nil, &Error{"cannot be reached; its operator should check --egress-proxy"}
	}
	return conn.(*net.TCPConn), nil
}

// Tunnel returns a connection that the proxy has joined to target, which is a host and a port.
func (p *Proxy) Tunnel(ctx context.Context, target string) (*net.TCPConn, error) {
	socket, err := p.Dial(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, tunnelLimit)
	defer cancel()
	unwatch := context.AfterFunc(ctx, func() { socket.Close() })
	err = p.connect(socket, target)
	if inTime := unwatch(); !inTime {
		return nil, errSilent
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return socket, nil
}

func (p *Proxy) connect(socket net.Conn, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if p.url.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+p.credentials())
	}
	if err := request.Write(socket); err != nil {
		return errSilent
	}
	header, err := readHeader(socket)
	if err != nil {
		return errSilent
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(header)), request)
	if err != nil {
		return errSilent
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return Refusal(response.StatusCode)
	}
	return nil
}

// readHeader reads a byte at a time, because what follows the header is the far end's, and must stay in the socket.
func readHeader(socket net.Conn) (header []byte, err error) {
	next := make([]byte, 1)
	for !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")) {
		if len(header) == maxHeaderBytes {
			return nil, errSilent
		}
		if _, err := socket.Read(next); err != nil {
			return nil, err
		}
		header = append(header, next[0])
	}
	return header, nil
}

func (p *Proxy) credentials() string {
	password, _ := p.url.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(p.url.User.Username() + ":" + password))
}
