//go:build !firecracker

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/prometheus/procfs"

	"emberbox/testenv"
	"emberbox/testenv/apitest"
)

// vendorAddr is where Superserve's names lead in the mock world.
const vendorAddr = "203.0.113.70"

// These paths start from testdata/superserve.
const runtimes = "../../../sdk/typescript/tools/node_modules/.bin/"

var (
	withNode   = []string{runtimes + "tsx", "client.ts"}
	withBun    = []string{runtimes + "bun", "client.ts"}
	withPython = []string{"../../../.tools/superserve-venv/bin/python", "client.py"}
)

const olderWebsockets = "PYTHONPATH=../../../.tools/superserve-venv/older"

// porter runs programs written for another vendor, on a machine that can reach that vendor and trusts it.
type porter struct {
	client
	world *world
	// etc has the files that replace those of /etc, and dir is where programs run.
	etc, dir string
	env      []string
}

// resolvingAt returns an etc that sends every question to one resolver.
func resolvingAt(t testing.TB, addr string) string {
	etc := t.TempDir()
	must(t, os.WriteFile(etc+"/resolv.conf", []byte("nameserver "+addr+"\n"), 0o644),
		os.WriteFile(etc+"/nsswitch.conf", []byte("hosts: files dns\n"), 0o644))
	return etc
}

func newPorter(t *testing.T, s *server) porter {
	p := porter{client: s.client(t), world: sharedWorld(t), etc: resolvingAt(t, dnsAddr), dir: "testdata/superserve"}
	p.env = s.command().Env
	for _, needed := range []string{"node_modules", withNode[0], withPython[0]} {
		if _, err := os.Stat(filepath.Join(p.dir, needed)); err != nil {
			t.Fatalf("%v; run: make superserve", err)
		}
	}
	p.world.Point(vendorAddr, "superserve.ai")
	// Node 20 has a WebSocket only if asked.
	return p.having("DO_NOT_TRACK=1", "TMPDIR="+t.TempDir(), "SSL_CERT_FILE="+s.caFile,
		"NODE_EXTRA_CA_CERTS="+s.caFile, "NODE_OPTIONS=--experimental-websocket")
}

func (p porter) having(variables ...string) porter {
	p.env = slices.Concat(p.env, variables)
	return p
}

func (p porter) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience())
	p.T.Cleanup(cancel)
	const resolving = `for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}" || exit; done; exec "$@"`
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--mount", "sh", "-c", resolving, p.etc}, args...)...)
	cmd.Dir = p.dir
	cmd.Env = slices.Clone(p.env)
	cmd.WaitDelay = testenv.Patience()
	return cmd
}

func compat(program []string, args ...string) []string {
	return slices.Concat([]string{testenv.Program(), "compat", "--"}, program, args)
}

func shell(text string) []string { return []string{"sh", "-ec", text} }

// run returns the trimmed output of a command that must succeed.
func (p porter) run(args []string) string {
	p.T.Helper()
	var stderr strings.Builder
	cmd := p.command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		p.T.Fatalf("%q: %v\n%s%.6000s", args, err, stdout, stderr.String())
	}
	return strings.TrimSpace(string(stdout))
}

func (p porter) prints(want string, args []string) {
	p.T.Helper()
	if got := p.run(args); got != want {
		p.T.Errorf("%q:\ngot  %q\nwant %q", args, got, want)
	}
}

// fromVendor is every request that the vendor has had.
func (w *world) fromVendor() []*arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(a *arrival) bool { return a.addr != vendorAddr })
}

func (p porter) leakedNothing() {
	p.T.Helper()
	if p.world.wasConnected(vendorAddr) {
		p.T.Errorf("the vendor was called, with %d requests", len(p.world.fromVendor()))
	}
}

// build has a client build a template, and boots it, which may take longer than the clients wait.
func (p porter) build(program []string, name string) box {
	image := tinyImage(p.T, name+":1", v1.Config{})
	p.T.Cleanup(func() { p.Call("DELETE", apitest.Template{Name: name}.Path(""), nil) })
	p.run(compat(program, "build", name, image))
	return p.create(object{"from_template": name})
}

// deleteAfterwards removes the sandboxes that a program leaves if it fails.
func (p porter) deleteAfterwards(query string) {
	p.T.Cleanup(func() {
		for _, b := range p.list(query) {
			p.Call("DELETE", b.Path(""), nil)
		}
	})
}

func (p porter) drive(program []string, template, name string) {
	p.deleteAfterwards("metadata.by=" + name)
	p.run(compat(program, "drive", template, name))
	p.world.gotKey(p.T, "/"+name, "key-of-"+name)
	p.leakedNothing()
}

func TestSuperserveNpmClient(t *testing.T) {
	p := newPorter(t, alongside(t))
	b := p.build(withNode, "compat/npm")
	b.expect(whoAndWhere, "/srv /home/user user")
	b.sh("echo before > /tmp/kept")
	p.prints("before", compat(withNode, "fork", b.snapshot(nil).ID))
	b.remove()
	p.drive(withNode, "compat/npm", "on-node")
}

func TestSuperservePythonClient(t *testing.T) {
	p := newPorter(t, alongside(t))
	p.build(withPython, "compat/pypi").remove()
	p.drive(withPython, "compat/pypi", "on-python")
}

func TestSuperserveAdapterCalls(t *testing.T) {
	p := newPorter(t, alongside(t))
	p.deleteAfterwards("metadata.sandbox-sdk=1")
	template, err := json.Marshal(small(object{"from_template": "superserve/base"}))
	must(t, err)
	p.run(compat(withNode[:1], "adapter.ts", string(template)))
	p.leakedNothing()
}

// outliveRelay kills a program's relay once the program has printed a line, and then ends its stdin.
func (p porter) outliveRelay(args []string) {
	p.T.Helper()
	var output testenv.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	stdin, err := cmd.StdinPipe()
	must(p.T, err, cmd.Start())
	eventually(p.T, "the program has a sandbox", func() bool { return strings.Contains(output.String(), "holding") })
	relays := func() []procfs.Proc {
		all, err := procfs.AllProcs()
		must(p.T, err)
		return slices.DeleteFunc(all, func(process procfs.Proc) bool {
			line, _ := process.CmdLine()
			return !slices.Equal(line, []string{testenv.Program(), "compat-relay", strconv.Itoa(cmd.Process.Pid), "detached"})
		})
	}
	must(p.T, syscall.Kill(relays()[0].PID, syscall.SIGKILL))
	eventually(p.T, "the relay has ended", func() bool { return len(relays()) == 0 })
	if err := errors.Join(stdin.Close(), cmd.Wait()); err != nil {
		p.T.Errorf("%q without its relay: %v\n%s", args, err, output.String())
	}
}

func TestSuperserveClientsLeakUnlessUnderCompat(t *testing.T) {
	p := newPorter(t, shared(t))
	t.Cleanup(func() { freshWorld(t) })
	b := p.create(nil)
	for _, program := range [][]string{withNode, withBun, withPython} {
		freshWorld(t)
		p.having("NO_PROXY=localhost, .ai", "no_proxy=*", olderWebsockets).prints("hello again", compat(program, "greet", b.ID))
		p.having(olderWebsockets).outliveRelay(compat(program, "linger", b.ID))
		p.leakedNothing()
		// A program may change its variables. With a way left to the relay it works, and otherwise it sends nothing.
		for _, changes := range []string{
			"NO_PROXY=superserve.ai no_proxy=superserve.ai",
			"-u HTTPS_PROXY -u https_proxy -u wss_proxy",
			"-u NODE_OPTIONS -u BUN_OPTIONS " + olderWebsockets,
			"-u NODE_OPTIONS -u BUN_OPTIONS -u PYTHONPATH NO_PROXY=superserve.ai no_proxy=superserve.ai",
			"-u HTTPS_PROXY -u https_proxy -u wss_proxy -u NODE_OPTIONS -u BUN_OPTIONS -u PYTHONPATH",
		} {
			output, err := p.having(olderWebsockets).
				command(compat(slices.Concat([]string{"env"}, strings.Fields(changes), program), "greet", b.ID)...).
				CombinedOutput()
			if !regexp.MustCompile("hello again|Network error|add to PYTHONPATH").Match(output) {
				t.Errorf("%s after env %s: %v: %s", program[0], changes, err, output)
			}
			for _, a := range p.world.fromVendor() {
				t.Errorf("%s after env %s sent the vendor %s %s", program[0], changes, a.Method, a.URL)
			}
		}

		// It fails, on the vendor's answer.
		direct := p.having("SUPERSERVE_BASE_URL="+p.server.url, "SUPERSERVE_API_KEY="+bootstrapKey)
		_ = direct.command(slices.Concat(program, []string{"greet", b.ID})...).Run()
		got := p.world.fromVendor()
		if len(got) != 1 || got[0].Header.Get("X-Access-Token") != b.Token || !strings.Contains(got[0].body, "echo hello") {
			t.Errorf("without compat, %s sent the vendor %d requests, and not one with its token and command",
				program[0], len(got))
		}
	}

	// What a program holds opens nothing but its own relay.
	const showKeyAndGet = `echo $SUPERSERVE_API_KEY; curl -fsS -H "X-API-Key: $SUPERSERVE_API_KEY" $SUPERSERVE_BASE_URL`
	key, sandbox, _ := strings.Cut(p.run(compat(shell(showKeyAndGet+b.Path("")))), "\n")
	token := as[box](answer{T: t, Body: []byte(sandbox)}).Token
	if key == "" || token == "" {
		t.Fatalf("the program has the key %q and the token %q", key, token)
	}
	p.with("X-API-Key", key).Call("GET", "/sandboxes", nil).Is(401)
	b.with("X-Access-Token", token).Call("POST", "/exec", script("true")).Is(401)
	withItsKey := shell(`curl -so /dev/null -w '%{http_code}' -H "X-API-Key: $0" https://api.superserve.ai/sandboxes`)
	p.prints("401", compat(withItsKey, key))
}

// usersProxy is a proxy with a password, which lists the tunnels that it is asked for.
func usersProxy(t *testing.T, tunnels *testenv.Buffer) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, password, _ := r.BasicAuth(); password != "p@ss" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		fmt.Fprint(tunnels, r.Host, " ")
		far, dialErr := net.Dial("tcp", goodAddr+":443")
		near, _, err := http.NewResponseController(w).Hijack()
		if err := errors.Join(dialErr, err); err != nil {
			t.Error(err)
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer far.Close()
			_, _ = io.Copy(far, near)
		}()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(server.Close)
	return "http://me:p%40ss@" + server.Listener.Addr().String()
}

func TestCompatLeavesOtherTrafficAlone(t *testing.T) {
	p, tunnels := newPorter(t, alongside(t)), new(testenv.Buffer)
	proxied := p.having("HTTPS_PROXY="+usersProxy(t, tunnels), "NO_PROXY=other.test,superserve.ai")
	const fetching = `for (const url of process.argv.slice(1)) console.log((await (await fetch(url)).text()).slice(0, 14))`
	for _, c := range []struct {
		program []string
		tunnels string
	}{
		{shell(`for url in "$0" "$@"; do curl -fsS $url | cut -c-14; done`), "good.test:443 "},
		{
			[]string{withPython[0], "-c", "import httpx, sys\nfor url in sys.argv[1:]: print(httpx.get(url).text[:14])"},
			"good.test:443 ",
		},
		{[]string{withBun[0], "-e", fetching}, "good.test:443 "},
		// Node's fetch uses no proxy.
		{[]string{"node", "--input-type=module", "-e", fetching}, ""},
	} {
		before := tunnels.String()
		proxied.prints("hello from goo\nhello from oth\n"+`{"status":"ok"`,
			compat(c.program, "https://good.test", "https://other.test", "https://api-usw.superserve.ai/health"))
		if got := strings.TrimPrefix(tunnels.String(), before); got != c.tunnels {
			t.Errorf("for %s the user's proxy was asked for %q, want %q", c.program[0], got, c.tunnels)
		}
	}
	p.prints("hello from good.test", compat(shell("curl -fsS https://good.test")))
	local := httptest.NewTLSServer(http.HandlerFunc(usualHost))
	t.Cleanup(local.Close)
	localName := strings.Replace(local.Listener.Addr().String(), "127.0.0.1", "app.localhost", 1)
	p.prints("hello from "+localName, compat(shell("curl -fksS https://"+localName)))
	// Whoever else answers for the vendor's name is not believed, though the machine trusts its certificate.
	const astray = `import httpx, sys
try: print(httpx.get("https://sandbox.superserve.ai", proxy=sys.argv[1]).text)
except httpx.ConnectError as error: print("CERTIFICATE_VERIFY_FAILED" in str(error))`
	p.prints("True", compat(withPython[:1], "-c", astray, usersProxy(t, tunnels)))
	own := t.TempDir()
	must(t, os.WriteFile(own+"/sitecustomize.py", []byte(`print("the user's own")`), 0o644))
	p.having("PYTHONPATH="+own).prints("the user's own", compat(withPython[:1], "-c", ""))
	p.having("SSL_CERT_FILE=").prints("60", compat(shell("curl -s https://good.test || echo $?")))
	p.prints("407", compat(shell(`curl -s -w '%{http_connect}' --proxy "${HTTPS_PROXY##*@}" https://good.test || true`)))
	p.leakedNothing()
}

func TestCompatWorksThroughLaunchers(t *testing.T) {
	p, project := newPorter(t, alongside(t)), t.TempDir()
	const check = `if ((await (await fetch("https://sandbox.superserve.ai/health")).json()).status === "ok") ` +
		`console.log("relayed");`
	for name, text := range map[string]string{
		"check.mjs":     check,
		"check.test.js": `test("it", async () => { ` + check + ` });`,
		"worker.mjs":    `import { Worker } from "node:worker_threads"; new Worker("./check.mjs");`,
		"package.json":  `{"scripts": {"check": "node check.mjs"}}`,
	} {
		must(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o644))
	}
	bun, err := filepath.Abs(filepath.Join("testdata/superserve", withBun[0]))
	must(t, err)
	for _, launcher := range [][]string{
		{"npm", "--offline", "--no-update-notifier", "run", "check"}, {"node", "worker.mjs"},
		{bun, "test"}, {bun, "run", "check"}, {bun, "run", "check.mjs"},
	} {
		if got := p.run(compat([]string{"env", "--chdir", project}, launcher...)); !strings.HasSuffix(got, "relayed") {
			t.Errorf("%q printed %q", launcher, got)
		}
	}
	p.leakedNothing()
}

func TestCompatIsTheProgramItself(t *testing.T) {
	p := newPorter(t, alongside(t))
	// An ordinary user can enter none of the tests' directories.
	home, err := os.MkdirTemp("/var/tmp", "emberbox-user-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	must(t, os.Chmod(home, 0o777), exec.Command("install", testenv.Program(), home).Run())
	user := p.having("TMPDIR="+home, "EMBERBOX_URL="+p.server.url, "EMBERBOX_API_KEY="+bootstrapKey, "SSL_CERT_FILE=")
	for signal, want := range map[syscall.Signal]string{syscall.SIGINT: "exit status 7", syscall.SIGKILL: "signal: killed"} {
		cmd := user.command("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
			home+"/emberbox", "compat", "sh", "-ec",
			`trap 'exit 7' INT; curl -fsSo /dev/null -H "X-API-Key: $SUPERSERVE_API_KEY" $SUPERSERVE_BASE_URL/secrets; `+
				`read word; echo $word ${HTTPS_PROXY##*@}; while sleep 0.1; do :; done`)
		cmd.Stdin, cmd.Stderr = strings.NewReader("typed\n"), os.Stderr
		stdout, err := cmd.StdoutPipe()
		must(t, err, cmd.Start())
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		relay, ok := strings.CutPrefix(strings.TrimSpace(line), "typed ")
		must(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); !ok || fmt.Sprint(err) != want {
			t.Fatalf("it printed %q, and ended with %v, want %s", line, err, want)
		}
		eventually(t, "the relay and its files are gone", func() bool {
			conn, err := net.Dial("tcp", relay)
			if err == nil {
				conn.Close()
			}
			left, _ := os.ReadDir(home)
			return err != nil && len(left) == 1
		})
	}

	cli := p.server.bareOperator(t)
	cli.Fails(127, "absent", "compat", "--", "absent")
	cli.Fails(126, "permission denied", "compat", "--", "/etc/passwd")
	cli.Env = []string{"EMBERBOX_API_KEY=ss_live_unknown"}
	cli.Fails(125, "key", "compat", "--", "echo", "ran")
	cli.Env = []string{"EMBERBOX_URL=http://127.0.0.1:1", "EMBERBOX_API_KEY=" + bootstrapKey}
	cli.Fails(125, "cannot reach the server", "compat", "--", "echo", "ran")
}
