//go:build slow

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/bcrypt"

	"emberbox/testenv"
	"emberbox/vm/tool"
)

var proxiesTree = testenv.DebianTree("test-proxies-1", "squid", "tinyproxy-bin")

const (
	proxyAddr, proxyUser, proxyPassword = "203.0.113.80", "emberbox", "the-proxys-password"
	// beyondAddr is an address of the test hosts to which the server has no route.
	beyondAddr = "198.51.100.200"
)

// squidConfig has Debian's defaults for ports, and the lines that the manual asks for.
const squidConfig = `
http_port ` + proxyAddr + `:3128
auth_param basic program /usr/lib/squid/basic_ncsa_auth /tmp/passwords
acl known proxy_auth REQUIRED
acl SSL_ports port 443
acl private dst 0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16
acl private dst ::1 fc00::/7 fe80::/10
http_access deny CONNECT !SSL_ports
http_access deny private
http_access allow known
http_access deny all
dns_nameservers ` + dnsAddr + `
visible_hostname proxy.test
pid_filename none
pinger_enable off
cache deny all
cache_log /tmp/cache.log
access_log stdio:/tmp/squid.log
`

const proxiesHosts = beyondAddr + " api.beyond.test web.beyond.test other.beyond.test " + registryHost +
	"\n127.0.0.1 inside.beyond.test\n"

const tinyproxyConfig = "Listen " + proxyAddr + "\nPort 8888\nBasicAuth " + proxyUser + " " + proxyPassword + "\n"

// startProxies runs Debian's Squid and tinyproxy among the test hosts. Only they can resolve and reach the names
// under beyond.test. It returns a function that waits until Squid's log has a text.
func startProxies(t *testing.T, w *world) (squidLogged func(string)) {
	remove, err := w.AddAddress(beyondAddr + "/32")
	must(t, err)
	t.Cleanup(func() { must(t, remove()) })

	for _, dir := range []string{"/tmp", "/dev/shm"} {
		must(t, os.MkdirAll(proxiesTree+dir, 0o755), syscall.Mount("tmpfs", proxiesTree+dir, "tmpfs", 0, ""))
		t.Cleanup(func() { must(t, syscall.Unmount(proxiesTree+dir, syscall.MNT_DETACH)) })
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(proxyPassword), bcrypt.MinCost)
	must(t, err)
	for name, text := range map[string]string{
		"squid.conf": squidConfig, "tinyproxy.conf": tinyproxyConfig, "passwords": proxyUser + ":" + string(hash) + "\n",
		"hosts": proxiesHosts,
	} {
		must(t, os.WriteFile(proxiesTree+"/tmp/"+name, []byte(text), 0o644))
	}
	must(t, syscall.Mount(proxiesTree+"/tmp/hosts", proxiesTree+"/etc/hosts", "", syscall.MS_BIND, ""))
	t.Cleanup(func() { must(t, syscall.Unmount(proxiesTree+"/etc/hosts", syscall.MNT_DETACH)) })

	for port, args := range map[string][]string{
		"3128": {"/usr/sbin/squid", "-N", "-d1", "-f", "/tmp/squid.conf"},
		"8888": {"/usr/bin/tinyproxy", "-d", "-c", "/tmp/tinyproxy.conf"},
	} {
		cmd := exec.Command("chroot", append([]string{proxiesTree}, args...)...)
		must(t, w.Do(func() error { return runUntilTheEnd(t, cmd) }))
		eventually(t, args[0]+" listens", func() bool {
			conn, err := net.Dial("tcp", proxyAddr+":"+port)
			return err == nil && conn.Close() == nil
		})
	}
	return func(text string) {
		t.Helper()
		eventually(t, "Squid has logged "+text, func() bool {
			log, _ := os.ReadFile(proxiesTree + "/tmp/squid.log")
			return strings.Contains(string(log), text)
		})
	}
}

func proxyURL(password, port string) string {
	return fmt.Sprintf("http://%s:%s@%s:%s", proxyUser, password, proxyAddr, port)
}

// withSystemBundle returns a file with all the public authorities, and then those of another file.
func withSystemBundle(t *testing.T, caFile string) string {
	system, systemErr := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	own, ownErr := os.ReadFile(caFile)
	bundle := filepath.Join(t.TempDir(), "bundle.crt")
	must(t, systemErr, ownErr, os.WriteFile(bundle, append(system, own...), 0o644))
	return bundle
}

func TestSlowALockedSandboxGoesOutOnlyThroughAProxy(t *testing.T) {
	testenv.NeedVMs(t)
	w := freshWorld(t)
	squidLogged := startProxies(t, w)
	w.Point("127.0.0.1", "loopback.beyond.test")
	s := newServer(t, testenv.Volume(t, tool.MkfsXFS, 8<<30))
	s.caFile = withSystemBundle(t, s.caFile)
	serve := func(password, port string) {
		s.start(t, "--egress-proxy", proxyURL(password, port),
			"--egress-no-proxy", "extra.test", "--egress-allow-private", extraAddr)
	}
	serve(proxyPassword, "3128")
	s.logOnFailure(t)
	t.Cleanup(func() { must(t, s.stop(), s.leftovers()) })

	c, key, ownKey := s.client(t), newKey(), newKey()
	b := c.create(object{
		"credentials": object{
			"KEY": object{"value": key, "hosts": []string{"api.beyond.test"}},
			"OWN": object{"value": ownKey, "endpoint": object{"url": "http://extra.test"}},
		},
		"network": rules{AllowOut: []string{
			"https://api.beyond.test/v1/", "web.beyond.test", "tcp://web.beyond.test:443",
			"inside.beyond.test", "loopback.beyond.test", "extra.test",
		}},
	})
	reachesItsHosts := func(path string) {
		t.Helper()
		b.expect(`curl -fsS -H "Authorization: Bearer $KEY" https://api.beyond.test/v1`+path, "hello from api.beyond.test")
		w.gotKey(t, "/v1"+path, key)
		b.expect("curl -fsS http://web.beyond.test/plain"+path, "hello from web.beyond.test")
		b.expect("curl -fsS https://web.beyond.test/unread"+path, "hello from web.beyond.test")
		for _, kind := range []string{"/v1", "/plain", "/unread"} {
			if got := w.got(t, kind+path); got.addr != beyondAddr || got.Header.Get("Proxy-Authorization") != "" {
				t.Errorf("%s came to %s, with %v", got.URL, got.addr, got.Header)
			}
		}
	}
	reachesItsHosts("/squid")
	squidLogged("CONNECT api.beyond.test:443 " + proxyUser)
	squidLogged("GET http://web.beyond.test/plain/squid " + proxyUser)
	b.logged(traffic{Host: "api.beyond.test", Path: "/v1/squid", Status: 200, MatchRule: "url"})

	const status = "curl -s -o /tmp/answer -w '%{http_code}' "
	b.expect(status+"https://api.beyond.test/v2/", "403")
	b.expect(status+"https://other.beyond.test/; echo", "000")
	b.expect(status+"-H 'Host: other.beyond.test' http://web.beyond.test/", "403")
	// The guard refuses what the server can resolve, and the proxy must refuse the rest.
	b.expect(status+"http://loopback.beyond.test/", "403")
	b.logged(traffic{Host: "loopback.beyond.test", MatchRule: "internal-ip"})
	b.expect(status+"http://inside.beyond.test/", "502")
	credentials := base64.RawStdEncoding.EncodeToString([]byte(proxyUser + ":" + proxyPassword))
	if page := b.sh("cat /tmp/answer"); !strings.Contains(page, "proxy refused it (403)") || strings.Contains(page, credentials) {
		t.Errorf("the guest was told: %s", page)
	}

	// An exception is dialled directly. This one is a model server on the operator's network, with no TLS.
	b.expect(`curl -fsS -H "Authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL/direct`, "hello from extra.test")
	w.gotKey(t, "/v1/direct", ownKey)

	pulled := c.patiently(small(object{"image": tinyImage(t, "proxied:1", v1.Config{Env: []string{"PATH=/bin"}})}))
	pulled.remove()
	squidLogged("CONNECT " + registryHost + ":443 " + proxyUser)
	c.Call("POST", "/sandboxes", small(object{"image": "nowhere:1"}))
	squidLogged("http://" + registryAddr + "/v2/library/nowhere/manifests/1 " + proxyUser)
	log, err := os.ReadFile(proxiesTree + "/tmp/squid.log")
	if err != nil || strings.Contains(string(log), "other.") || strings.Contains(string(log), "extra.") {
		t.Errorf("Squid was asked for more than it should have been:\n%s", log)
	}

	must(t, s.stop())
	serve(proxyPassword, "8888")
	reachesItsHosts("/tinyproxy")

	must(t, s.stop())
	serve("not-"+proxyPassword, "3128")
	for _, address := range []string{"https://api.beyond.test/v1/", "http://web.beyond.test/"} {
		if page := b.sh("curl -sS " + address); !strings.Contains(page, "wants another user or password") {
			t.Errorf("with a wrong password, %s gave %s", address, page)
		}
	}
	if strings.Contains(s.log.String(), proxyPassword) {
		t.Error("the server's log has the proxy's password")
	}

	// The mirror is empty, so this fails, but only after it has asked.
	setup := s.command("setup", "--data", t.TempDir(), "--debian-mirror", "http://web.beyond.test/debian")
	setup.Env = append(setup.Env, "EMBERBOX_EGRESS_PROXY="+proxyURL(proxyPassword, "3128"))
	if output, err := setup.CombinedOutput(); err == nil || strings.Contains(string(output), proxyPassword) {
		t.Errorf("setup ended with %v: %s", err, output)
	}
	squidLogged("GET http://web.beyond.test/debian/dists/trixie/InRelease " + proxyUser)
}
