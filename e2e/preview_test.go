package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

func TestSlowPreviewBehavesLikeLocalhost(t *testing.T) {
	s := alongside(t)
	b, v := s.client(t).create(object{"preview_access": "Public"}), s.visitor(t, true)
	b.serveApp("127.0.0.1:3000", "::1:3001", "0.0.0.0:3002")
	listeners := []listener{{3000, "127.0.0.1", "node"}, {3001, "::1", "node"}, {3002, "0.0.0.0", "node"}}
	if got := b.listeners(); !slices.Equal(got, listeners) {
		t.Errorf("the listeners are %v", got)
	}
	// The app may listen on either loopback, or on any address.
	for number, peer := range map[int]string{3000: "127.0.0.1", 3001: "::1", 3002: "192.0.0.1"} {
		if got := as[seen](v.Get(b.publish(object{"port": number}).URL).Is(200)); got.Peer != peer {
			t.Errorf("port %d was reached from %s", number, got.Peer)
		}
	}
	v.Get(b.publish(object{"port": 3003}).URL, "Accept", "text/html").Says(502, "<h1>Nothing is listening on port 3003")

	address := b.publish(object{"port": 3000}).URL
	host := strings.TrimPrefix(address, "https://")
	got := as[seen](v.Get(address+"/a%2Fb//c?x;y=%zz", "Origin", address, "Referer", address+"/from",
		"X-Forwarded-Host", "forged", "X-Forwarded-For", "forged").Is(200))
	h := got.Headers
	if got.URL != "/a%2Fb//c?x;y=%zz" || h["host"] != "localhost:3000" ||
		h["origin"] != "http://localhost:3000" || h["referer"] != "http://localhost:3000/from" ||
		h["x-forwarded-host"] != host || h["x-forwarded-proto"] != "https" || h["x-forwarded-for"] != "127.0.0.1" {
		t.Errorf("the app saw %+v", got)
	}
	if got := as[seen](v.Get(address, "Origin", "https://elsewhere.test")); got.Headers["origin"] != "https://elsewhere.test" {
		t.Errorf("another page's origin became %s", got.Headers["origin"])
	}
	form := as[seen](v.Send("POST", address, nil,
		"Origin", address, "Sec-Fetch-Site", "same-origin", "Content-Type", "application/x-www-form-urlencoded"))
	if form.Headers["origin"] != "http://localhost:3000" || form.Headers["x-forwarded-host"] != "" {
		t.Errorf("a form came with %v", form.Headers)
	}
	answer := v.Get(address + "/?" + url.Values{"set": {
		"Location: http://127.0.0.1:3000/next?a=b",
		"Set-Cookie: a=1; Domain=sandbox.localhost; Path=/",
		"Set-Cookie: " + tokenCookie + "=x; Secure; Path=/",
		`Clear-Site-Data: "cookies"`,
	}}.Encode())
	header := answer.Header
	if header.Get("Location") != address+"/next?a=b" || !slices.Equal(header["Set-Cookie"], []string{"a=1; Path=/"}) ||
		header.Get("Clear-Site-Data")+header.Get("Content-Type") != "" {
		t.Errorf("the answer's headers are %v", header)
	}
	sum := sha256.New()
	upload := io.TeeReader(io.LimitReader(rand.Reader, 64*core.MiB), sum)
	if got := as[seen](v.Send("PUT", address, upload)); got.Sum != fmt.Sprintf("%x", sum.Sum(nil)) {
		t.Error("a large upload was changed")
	}

	// One listener serves all, by host name; and a preview's host serves nothing else.
	_, domain, _ := strings.Cut(host, ".")
	//nolint:bodyclose // The test's end does.
	response := v.Open("GET", "https://"+domain+b.Path(""), nil, "X-API-Key", bootstrapKey)
	if response.StatusCode != http.StatusOK || response.ProtoMajor != 2 {
		t.Errorf("the API answered %s over %s", response.Status, response.Proto)
	}
	v.Send("POST", "https://boxd-"+b.ID+"."+domain+"/exec", strings.NewReader(`{"command": "echo $((6*7))"}`),
		"X-Access-Token", b.Token).Says(200, "42")
	v.Get(address+"/health").Says(200, `"url":"/health"`)
	v.Get(strings.Replace(address, "3000-", "3004-", 1)+"/health").Says(404, "not published")
	v.Get(strings.Replace(address, "3000-", "49983-", 1)).Says(404, "not published")

	cut := openStreams(v, address)
	b.Call("DELETE", b.Path("/preview-ports/3000"), nil).Is(204)
	cut()
	v.Get(address).Says(404, "not published")
	b.Call("DELETE", b.Path("/preview-ports/3000"), nil).Is(204)
	cut = openStreams(v, b.publish(object{"port": 3000}).URL)
	b.remove()
	cut()
	v.Get(address).Says(404, "deleted")
}

func TestPrivatePreview(t *testing.T) {
	s := shared(t)
	b, v := s.client(t).create(nil), s.visitor(t, false)
	b.serveApp("127.0.0.1:3000")
	address, sibling := b.publish(object{"port": 3000}).URL, b.publish(object{"port": 3001, "access": "public"}).URL
	token := b.previewToken("token", nil).Token
	b.Call("POST", b.Path("/preview-ports/3001/token"), nil).Fails(409, "conflict", "public")
	if again := b.publish(object{"port": 3000, "access": "private"}); again.Version != 1 {
		t.Errorf("publishing it again made it %+v", again)
	}
	v.Get(address).Says(401, "not authorised")
	v.Get(address, tokenHeader, "9"+token).Says(401, "not authorised")
	v.Get(address, "X-API-Key", bootstrapKey, tokenHeader, b.Token).Says(401, "not authorised")
	v.Get(b.publish(object{"port": 3002}).URL, tokenHeader, token).Says(401, "not authorised")

	link := v.Get(address + "//elsewhere.test/?a=1&superserve_preview_token=" + token + "&b=2").Is(302)
	if h := link.Header; h.Get("Location") != address+"//elsewhere.test/?a=1&b=2" ||
		h.Get("Referrer-Policy") != "no-referrer" || h.Get("Cache-Control") != "no-store" ||
		h.Get("Set-Cookie") != tokenCookie+"="+token+"; Path=/; HttpOnly; Secure; SameSite=None; Partitioned" {
		t.Errorf("the link gave %v", h)
	}
	cookie := tokenCookie + "=" + token
	all := v.Send("POST", address+"/?superserve_preview_token="+token+"&a=1", nil, tokenHeader, token,
		"Cookie", "mine=1; "+cookie, "Referer", address+"/?superserve_preview_token="+token,
		"X-API-Key", bootstrapKey, "Authorization", "Bearer "+b.Token, "X-Access-Token", "the app's own").Is(200)
	if got := as[seen](all); got.URL != "/?a=1" || got.Headers["cookie"] != "mine=1" ||
		got.Headers["x-access-token"] != "the app's own" ||
		slices.ContainsFunc([]string{token, bootstrapKey, b.Token}, func(credential string) bool {
			return bytes.Contains(all.Body, []byte(credential))
		}) {
		t.Errorf("the app saw %s", all.Body)
	}
	for _, c := range []struct {
		method  string
		headers []string
		status  int
	}{
		{"GET", nil, 200},
		{"GET", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate"}, 200},
		{"POST", []string{"Origin", address}, 200},
		{"POST", []string{"Origin", "null", "Sec-Fetch-Site", "same-origin"}, 200},
		{"POST", nil, 403},
		{"POST", []string{"Origin", sibling}, 403},
		{"POST", []string{"Origin", "http://localhost:3000"}, 403},
		{"DELETE", []string{"Origin", "null"}, 403},
		{"GET", []string{"Origin", sibling}, 403},
		{"GET", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "no-cors"}, 403},
		{"GET", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "iframe"}, 403},
		{"OPTIONS", []string{"Origin", sibling, "Access-Control-Request-Headers", strings.ToLower(tokenHeader)}, 204},
		{"GET", upgradeHeaders, 403},
		{"GET", append([]string{"Origin", sibling}, upgradeHeaders...), 403},
	} {
		v.Send(c.method, address, nil, append(c.headers, "Cookie", cookie)...).Says(c.status, "")
	}

	cut := openStreams(v, address, "Cookie", cookie, "Origin", address)
	rotated := b.previewToken("token/rotate", nil)
	cut()
	v.Get(address, "Cookie", cookie).Says(401, "revoked")
	v.Get(address, tokenHeader, rotated.Token).Is(200)
	brief := b.previewToken("token", object{"expires_in_seconds": 1})
	eventually(t, "a link expires", func() bool { return v.Get(brief.URL).Status == 401 })

	// A fork has none of its parent's ports, and tokens die with each new publishing.
	fork := b.fork(1)[0]
	v.Get(strings.Replace(address, b.ID, fork.ID, 1), tokenHeader, rotated.Token).Says(404, "not published")
	v.Get(fork.publish(object{"port": 3000}).URL, tokenHeader, token).Says(401, "not authorised")
	b.Call("DELETE", b.Path("/preview-ports/3000"), nil).Is(204)
	if again := b.publish(object{"port": 3000}); again.Version != 3 || again.Access != "private" {
		t.Errorf("after unpublishing, it is %+v", again)
	}
	v.Get(address, tokenHeader, rotated.Token).Says(401, "not authorised")
	token = b.previewToken("token", nil).Token
	s.kill()
	s.start(t)
	v.Get(b.publish(object{"port": 3000}).URL, tokenHeader, token).Is(200)
}

func TestSlowPreviewWakesItsSandbox(t *testing.T) {
	s := alongside(t)
	b, v := s.client(t).create(nil), s.visitor(t, true)
	b.serveApp("127.0.0.1:3000")
	address := b.publish(object{"port": 3000, "access": "private"}).URL
	token := b.previewToken("token", nil).Token
	cut := openStreams(v, address, tokenHeader, token)
	b.pause()
	cut()
	v.Get(address, tokenHeader, token).Says(503, "paused")
	b.publish(object{"port": 3000, "wake": true})
	v.Get(address).Says(401, "not authorised")
	b.Call("GET", b.Path("/ports"), nil).Fails(409, "conflict", "paused")

	// An app costs nothing until it is opened, and again soon after.
	b.Call("PATCH", b.Path(""), object{"idle_timeout_seconds": 2}).Is(204)
	var visits sync.WaitGroup
	for range 4 {
		visits.Go(func() {
			v.Send("POST", address, strings.NewReader("kept"), tokenHeader, token).
				Says(200, fmt.Sprintf("%x", sha256.Sum256([]byte("kept"))))
		})
	}
	visits.Wait()
	eventually(t, "it is paused again", func() bool { return b.get().Status == "paused" })
	b.hasEvents("paused/request", "resumed/preview", "paused/idle_timeout")
}

func TestSlowCLIPreviewAndForward(t *testing.T) {
	cli := newOperator(t)
	b, v := cli.server.client(t).own(cli.create("web")), apitest.NewVisitor(t, "127.0.0.1", []byte(cli.Run("ca")), true)
	b.serveApp("127.0.0.1:3000")
	link := strings.TrimSpace(cli.Run("preview", "web", "3000"))
	address, _, _ := strings.Cut(link, "/?")
	v.Get(link).Is(302)
	v.Get(address).Is(401)
	cli.Fails(1, `"--expires off"`, "preview", "web", "3000", "--rotate", "--expires", "8d")
	v.Get(link).Is(302)
	v.Get(strings.TrimSpace(cli.Run("preview", "web", "3000", "--rotate", "--expires", "off"))).Is(302)
	v.Get(link).Is(401)
	cli.Prints(address+"\n", "preview", "web", "3000", "--public", "--wake")
	cli.Prints(address+"\n", "preview", "web", "3000")
	cli.Fails(1, "--public=false", "preview", "web", "3000", "--expires", "1h")
	cli.Fails(1, "not published", "preview", "web", "3001", "--rotate")
	cli.Prints("node       public, wakes  "+address, "preview", "web")
	v.Get(address).Is(200)
	cli.Run("preview", "web", "3000", "--unpublish")
	v.Get(address).Is(404)

	// The CLI itself works over HTTPS, once it trusts the authority.
	_, domain, _ := strings.Cut(address, ".")
	cli.Env = []string{"EMBERBOX_DATA=", "EMBERBOX_URL=https://" + domain, "EMBERBOX_API_KEY=" + bootstrapKey}
	cli.Fails(1, "SSL_CERT_FILE", "ls")
	cli.Env = append(cli.Env, "SSL_CERT_FILE="+filepath.Join(cli.server.Data, "ca.crt"))
	cli.Prints("BEGIN CERTIFICATE", "ca")

	// This server speaks first, and answers only when it has had everything.
	b.sh(`python3 -c '
import hashlib, socketserver
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"ready\n")
        self.wfile.write(hashlib.file_digest(self.rfile, "sha256").hexdigest().encode())
socketserver.TCPServer(("127.0.0.1", 543), Handler).serve_forever()' >/dev/null 2>&1 &`)
	eventually(t, "it listens", func() bool { return len(b.listeners()) == 2 })
	forward := cli.server.command("forward", "web", "543", "--listen", "0")
	forward.Env = append(forward.Env, cli.Env...)
	output, err := forward.StdoutPipe()
	must(t, err, forward.Start())
	defer func() { _, _ = forward.Process.Kill(), forward.Wait() }()
	local, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	b.pause()
	conn, err := net.Dial("tcp", strings.TrimSpace(local))
	must(t, err)
	defer conn.Close()
	replies, sum := bufio.NewReader(conn), sha256.New()
	greeting, err := replies.ReadString('\n')
	_, sendErr := io.Copy(conn, io.TeeReader(io.LimitReader(rand.Reader, 4*core.MiB), sum))
	must(t, err, sendErr, conn.(*net.TCPConn).CloseWrite())
	if rest, err := io.ReadAll(replies); greeting != "ready\n" || string(rest) != fmt.Sprintf("%x", sum.Sum(nil)) || err != nil {
		t.Errorf("got %q, then %q, %v", greeting, rest, err)
	}
}

func TestSlowPreviewBehindTheOperatorsProxy(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	b := c.create(nil)
	b.serveApp("127.0.0.1:3000")
	must(t, s.stop())
	t.Cleanup(func() {
		must(t, s.stop())
		s.start(t)
	})
	cli := s.bareOperator(t)
	cli.Fails(1, "--domain must be", "serve", "--domain", "https://example.com")
	cli.Fails(1, "CLOUDFLARE_API_TOKEN", "serve", "--domain", "example.com", "--acme-dns", "cloudflare")
	s.start(t, "--listen-tls", "off", "--domain", "*.Previews.Example.com.")
	c.Call("GET", "/ca.crt", nil).Fails(404, "not_found", "local CA")
	address, host := b.publish(object{"port": 3000, "access": "private"}).URL, "3000-"+b.ID+".previews.example.com"
	got := as[seen](apitest.NewVisitor(t, "127.0.0.1", nil, false).Send("POST", s.url, nil,
		"Host", host, "Origin", address, "Cookie", tokenCookie+"="+b.previewToken("token", nil).Token,
		"X-Forwarded-For", "203.0.113.99").Is(200))
	if address != "https://"+host || got.Headers["x-forwarded-proto"] != "https" ||
		got.Headers["x-forwarded-for"] != "203.0.113.99, 127.0.0.1" {
		t.Errorf("%s was sent %+v", address, got)
	}
}
