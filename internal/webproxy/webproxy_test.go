package webproxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"emberbox/internal/webproxy"
	"emberbox/testenv"
)

const password = "hunter2"

func check(t *testing.T, address string, except ...string) *webproxy.Proxy {
	t.Helper()
	p, err := webproxy.Options{URL: address, Except: except}.Check()
	testenv.Must(t, err)
	return p
}

func TestMistakesAreNamedWithoutThePassword(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:" + password + "@proxy.test":        "must begin with http://",
		"socks5://me:" + password + "@proxy.test":       "must begin with http://",
		"http://me:" + password + "/x@proxy.test":       "write / as %2F",
		"http://me:1#" + password + "@proxy.test":       "# as %23",
		"http://me:" + password + "@proxy.test/wpad.js": "takes a URL",
		"http://me:" + password + "@proxy.test:99999":   "from 1 to 65535",
	} {
		_, err := webproxy.Options{URL: address}.Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
	for _, entry := range []string{"https://corp.test", "10.0.0.0/33", "a.test b.test", "*"} {
		if _, err := (webproxy.Options{URL: "proxy.test", Except: []string{entry}}).Check(); err == nil {
			t.Errorf("the exception %q was taken", entry)
		}
	}
}

func TestExceptions(t *testing.T) {
	p := check(t, " Proxy.test:3128\r\n", " Corp.test. ", "*.wild.test", "", "198.51.100.0/24", "one.test:8443")
	for host, want := range map[string]bool{
		"example.test": true, "corp.test": false, "a.b.corp.test": false, "notcorp.test": true,
		"wild.test": true, "a.wild.test": false, "198.51.100.7": false, "203.0.113.7": true, "one.test": true,
		"127.0.0.1": false, "localhost": false,
	} {
		if p.Serves(host, 443) != want {
			t.Errorf("Serves(%s) is not %v", host, want)
		}
	}
	if p.Serves("one.test", 8443) || check(t, " ").Serves("example.test", 443) {
		t.Error("an excepted port is served, or no proxy serves")
	}
}

func TestExportReachesOtherClients(t *testing.T) {
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "*")
	}
	testenv.Must(t, check(t, "me:"+password+"@proxy.test:3128", "corp.test").Export())
	choose := httpproxy.FromEnvironment().ProxyFunc()
	for host, want := range map[string]string{
		"example.test": "http://me:" + password + "@proxy.test:3128", "s3.corp.test": "<nil>", "169.254.0.1": "<nil>",
	} {
		if got, err := choose(&url.URL{Scheme: "https", Host: host}); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s goes by %v (%v)", host, got, err)
		}
	}
}

// answering returns a proxy that sends one text to whoever has the password, and then says no more.
func answering(t *testing.T, answer string) *webproxy.Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err == nil && r.RequestURI == "db.test:22" && r.Header.Get("Proxy-Authorization") == "Basic bWU6cEBzcy8=" {
			fmt.Fprint(conn, answer)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	return check(t, "http://me:p@ss%2F@"+listener.Addr().String())
}

func TestATunnelKeepsWhatTheFarEndSaysFirst(t *testing.T) {
	socket, err := answering(t, "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nSSH-2.0\n").Tunnel(t.Context(), "db.test:22")
	testenv.Must(t, err)
	defer socket.Close()
	if line, err := bufio.NewReader(socket).ReadString('\n'); line != "SSH-2.0\n" {
		t.Errorf("got %q (%v)", line, err)
	}
}

func TestATunnelsFailuresHaveTheirCauses(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 407 No\r\n\r\n":                      "another user or password",
		"HTTP/1.1 403 No\r\nContent-Length: 9\r\n\r\n": "--egress-no-proxy",
		"HTTP/1.1 503 No\n\n":                          "could not reach it (503)",
		"SSH-2.0\r\n\r\n":                              "not in HTTP",
		strings.Repeat("endless ", 4<<10):              "not in HTTP",
	} {
		if _, err := answering(t, answer).Tunnel(t.Context(), "db.test:22"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", answer, err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := answering(t, "").Tunnel(ctx, "db.test:22"); err == nil {
		t.Error("a silent proxy gave a tunnel")
	}
}
