package compat

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"emberbox/cmd/internal/client"
	"emberbox/internal/forward"
)

// usersProxy is the proxy, if any, that the program would have used for an address.
var usersProxy = func() func(*url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	config.HTTPSProxy = cmp.Or(os.Getenv("https_proxy"), config.HTTPSProxy, os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	config.NoProxy = cmp.Or(os.Getenv("no_proxy"), config.NoProxy)
	return config.ProxyFunc()
}()

var onward = &http.Transport{
	Proxy:              func(r *http.Request) (*url.URL, error) { return usersProxy(r.URL) },
	DisableCompression: true,
}

// serveProxy is the proxy that the program's variables name.
func (rl *relay) serveProxy(w http.ResponseWriter, r *http.Request) {
	authorization := []byte(r.Header.Get("Proxy-Authorization"))
	var err error
	switch {
	case subtle.ConstantTimeCompare(authorization, []byte(basicAuth(rl.proxy.User))) == 0:
		w.Header().Set("Proxy-Authenticate", `Basic realm="emberbox compat"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		err = rl.tunnel(w, r)
	// Some clients, older axios among them, ask a proxy for an https URL with no tunnel.
	case isRelayed(r.URL.Hostname()):
		rl.serveRelayed(w, r)
	default:
		err = forward.Serve(w, r, onward.RoundTrip)
	}
	if err != nil {
		refuse(w, err)
	}
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

func (rl *relay) tunnel(w http.ResponseWriter, r *http.Request) error {
	address := r.URL.Host
	if isRelayed(r.URL.Hostname()) {
		// No proxy is used for loopback.
		address = rl.secure.String()
	}
	far, err := dial(r.Context(), address)
	if err != nil {
		return err
	}
	defer far.Close()
	if address == rl.secure.String() {
		rl.tunnels.Store(far.LocalAddr().String(), true)
		defer rl.tunnels.Delete(far.LocalAddr().String())
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // A failure ends the copies below.
	// TLS has its own way to end one direction, so the end of either is the end of both.
	go func() {
		_, _ = io.Copy(far, buffered)
		far.Close()
	}()
	_, _ = io.Copy(near, far)
	return nil
}

// dial connects as the program would have: through the user's proxy, or straight.
func dial(ctx context.Context, address string) (net.Conn, error) {
	via, err := usersProxy(&url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		return client.Dial(ctx, "tcp", address)
	case via.Scheme == "http":
		return connectThrough(ctx, proxy.Direct, via, "80", address)
	case via.Scheme == "https":
		return connectThrough(ctx, new(tls.Dialer), via, "443", address)
	}
	socks, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

func connectThrough(
	ctx context.Context, dialer proxy.ContextDialer, via *url.URL, defaultPort, address string,
) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(ctx, func() { conn.Close() })
	defer stopWatching()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		request.Header.Set("Proxy-Authorization", basicAuth(via.User))
	}
	if err := request.Write(conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// In TLS the client speaks first, so the buffer takes nothing but the answer.
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy at %s answered %s", via.Host, response.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
