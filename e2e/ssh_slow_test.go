//go:build slow

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"emberbox/server/api"
	"emberbox/testenv"
	"emberbox/testenv/registry"
)

// deskAndBox returns an owner's desk, from which "box" is a new sandbox.
func deskAndBox(t *testing.T, fields object) (desk, box) {
	s := shared(t)
	fields["name"] = "box"
	return s.newDesk(t, bootstrapKey), s.client(t).create(fields)
}

func TestSlowSSHSessionsAreTheSandboxs(t *testing.T) {
	s := shared(t)
	fields := allowing("good.test")
	fields["name"] = "box"
	b, _, key := s.client(t).brokered(fields)
	d := s.newDesk(t, bootstrapKey)

	for _, terminal := range []string{"-T", "-tt"} {
		d.prints("ssh "+terminal+` box.emberbox 'curl -sS `+withKey+"https://good.test/ssh"+terminal+"'", "hello")
		sharedWorld(t).gotKey(t, "/ssh"+terminal, key)
		d.prints("ssh "+terminal+` -o 'SetEnv=MINE="a b" LANG=xx_XX LC_ALL=xx_XX' `+
			`box.emberbox 'echo $MINE $(locale charmap) $SHELL'`, "a b UTF-8 /bin/bash")
	}
	d.expect(`ssh box.emberbox 'echo out; echo err >&2' 2>err; cat err`, "out\nerr")
	d.expect(`echo 'echo ${BASH_VERSION:+bash}' | ssh -T box.emberbox`, "bash")
	d.expect(`ssh box.emberbox 'kill -TERM $$' || echo $?`, "143")
	d.expect(`ssh box.emberbox yes | head -n 1`, "y")
	d.prints(`ssh nobody-at-all@box.emberbox true || true`, "has no user")
	d.prints(`ssh nowhere.emberbox true || true`, "emberbox ls")
	d.prints(`ssh box.emberbox "$(printf 'echo \351')" || true`, "not UTF-8")

	// Nothing leads back to the desk.
	d.expect(`ssh-agent ssh -F .ssh/config -A box.emberbox 'echo "[$SSH_AUTH_SOCK]"'`, "[]")
	d.prints(`ssh -o ExitOnForwardFailure=yes -R 9000:127.0.0.1:9 box.emberbox true || true`, "remote port forwarding failed")

	// One connection carries many sessions, and a new one wakes the sandbox.
	master := startWatcher(t, d.ssh("-MN", "-S", "master", "box.emberbox"))
	eventually(t, "the master listens", func() bool { return d.ssh("-S", "master", "-O", "check", "box.emberbox").Run() == nil })
	b.pause()
	d.expect(`for i in 1 2 3 4 5 6 7 8; do ssh -S master -o ProxyCommand=false box.emberbox echo $i & done | sort | xargs`,
		"1 2 3 4 5 6 7 8")
	b.remove()
	master.ends(255, "the connection has ended")
}

func TestSlowSSHLeavesWhatWasDetached(t *testing.T) {
	d, b := deskAndBox(t, object{})
	for i, way := range []struct{ terminal, detach, foreground string }{
		{"-T", "", "cat"},
		{"-T", "nohup", "sleep 1001"},
		{"-tt", "nohup", "sleep 1002"},
	} {
		detached := fmt.Sprint("sleep ", 2000+i)
		cmd := d.ssh(way.terminal, "box.emberbox", way.detach+" "+detached+" &>/dev/null & exec "+way.foreground)
		_, err := cmd.StdinPipe()
		must(t, err)
		session := startWatcher(t, cmd)
		b.await("pgrep -fx '" + detached + "' && pgrep -fx '" + way.foreground + "'")
		must(t, session.cmd.Process.Kill())
		b.await("! pgrep -fx '" + way.foreground + "'")
		_ = cmd.Wait() // The proxy holds its stderr, and so has ended too.
		b.sh("pgrep -fx '" + detached + "'")
	}

	stubborn := startWatcher(t, d.ssh("box.emberbox", "trap '' HUP; echo ready; sleep 3000"))
	stubborn.says("ready")
	must(t, stubborn.cmd.Process.Kill())
	b.await("! pgrep -fx 'sleep 3000'")
}

func TestSlowSSHTerminalsAndSignals(t *testing.T) {
	d, b := deskAndBox(t, object{})
	keyboard, terminal := openPTY(t)
	resize := func(cols, rows uint16) {
		must(t, unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Col: cols, Row: rows}))
	}
	press := func(keys string) {
		_, err := keyboard.WriteString(keys)
		must(t, err)
	}
	resize(100, 30)
	cmd := d.ssh("box.emberbox")
	cmd.Env = append(cmd.Env, "TERM=vt220")
	cmd.Stdin = terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	shell := startWatcher(t, cmd)
	press("echo $TERM $(stty size)\r")
	shell.says("vt220 30 100")
	resize(132, 43)
	press(`until [ "$(stty size)" = '43 132' ]; do sleep 0.1; done; sleep 999` + "\r")
	b.await("pgrep -fx 'sleep 999'")
	b.pause()
	b.resume()
	press("\x03")
	b.await("! pgrep -fx 'sleep 999'")
	press("exit 3\r")
	shell.ends(3, "")

	// OpenSSH's client sends no signals, so this is another.
	conn, proxy := net.Pipe()
	cmd = d.command(t.Context(), "sh", "-c", "exec emberbox ssh-proxy --host-key .config/emberbox/ssh/host_key "+
		"--server .config/emberbox/ssh/server.json box")
	cmd.Stdin, cmd.Stdout = proxy, proxy
	must(t, cmd.Start())
	defer conn.Close()
	link, channels, requests, err := ssh.NewClientConn(conn, "",
		&ssh.ClientConfig{User: "default", HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	must(t, err)
	other := ssh.NewClient(link, channels, requests)
	for _, onTerminal := range []bool{false, true} {
		session, err := other.NewSession()
		must(t, err)
		if onTerminal {
			must(t, session.RequestPty("xterm", 24, 80, nil))
		}
		var output testenv.Buffer
		session.Stdout = &output
		must(t, session.Start("trap 'exit 9' TERM; echo ready; while :; do sleep 0.1; done"))
		eventually(t, "the trap is set", func() bool { return strings.Contains(output.String(), "ready") })
		must(t, session.Signal(ssh.SIGTERM))
		if exit, ok := errors.AsType[*ssh.ExitError](session.Wait()); !ok || exit.ExitStatus() != 9 {
			t.Errorf("after a signal, with a terminal (%v): %v", onTerminal, exit)
		}
	}
}

// digestServer answers only once its client has ended its own direction.
const digestServer = `import hashlib, socket
listener = socket.create_server(("127.0.0.1", 7000))
while True:
    conn, _ = listener.accept()
    conn.sendall(hashlib.sha256(conn.makefile("rb").read()).hexdigest().encode())
    conn.close()`

func TestSlowSSHForwards(t *testing.T) {
	d, b := deskAndBox(t, allowing("good.test"))
	b.Call("POST", b.Path("/processes"),
		object{"command": "python3", "args": []string{"-c", digestServer}, "ready": object{"port": 7000}}).Is(201)
	d.sh(`head -c 8M /dev/urandom >data; test "$(ssh -W localhost:7000 box.emberbox <data)  -" = "$(sha256sum <data)"`)
	d.prints("ssh -W localhost:7001 box.emberbox || true", "nothing listens on port 7001")

	_, key := b.newKey(object{"role": "member"})
	d = b.server.newDesk(t, key.Key)
	local, socks := unusedLoopback(t), unusedLoopback(t)
	forwards := startWatcher(t, d.ssh("-N", "-L", local+":localhost:7000", "-D", socks, "box.emberbox"))
	d.prints("curl -sS --retry 60 --retry-delay 1 --retry-connrefused --socks5-hostname "+socks+" http://good.test/", "hello")
	d.prints("curl -sS --socks5-hostname "+socks+" http://other.test/ || true", "curl: (")
	// A browser's page loses the dashboard's cookie, whichever host it is forwarded to.
	d.prints("curl -sS -A Mozilla/5.0 -b 'own=1; "+api.SessionCookie+"=2' "+
		"--socks5-hostname "+socks+" http://good.test/by-ssh", "hello")
	if cookies := sharedWorld(t).got(t, "/by-ssh").Header.Get("Cookie"); cookies != "own=1" {
		t.Errorf("the host got the cookies %q", cookies)
	}
	b.pause()
	conn, err := net.Dial("tcp", local)
	must(t, err)
	defer conn.Close()
	must(t, conn.(*net.TCPConn).CloseWrite())
	if digest, err := io.ReadAll(conn); !strings.HasPrefix(string(digest), "e3b0c442") {
		t.Errorf("the digest of nothing is %q, %v", digest, err)
	}

	b.Call("DELETE", "/teams/current/keys/"+key.ID, nil).Is(204)
	forwards.ends(255, "the connection has ended")
}

func TestSlowSSHObeysRoles(t *testing.T) {
	_, b := deskAndBox(t, object{})
	b.pause()
	for cause, fields := range map[string]object{"member": {"role": "viewer"}, "no sandbox": {"restricted": true}} {
		_, key := b.newKey(fields)
		b.server.newDesk(t, key.Key).prints("! ssh box.emberbox true", cause)
	}
	if status := b.get().Status; status != "paused" {
		t.Errorf("the sandbox is %s", status)
	}
}

// makeTree has a large file, and names that a shell would misread.
const makeTree = `mkdir -p tree/empty tree/private; cd tree; head -c 5000000 /dev/urandom >large; : >nothing
	echo a >"it's \$(odd) *"; echo b >./-rf; echo c >"$(printf 'caf\351')"; echo d >private/locked
	chmod 400 private/locked; chmod 700 private; chmod 755 nothing; touch -d 2001-02-03 large; cd ..
	describe() { (cd "$1"; find . -printf '%p %m\n' -type f -printf '%p %Ts\n' | sort); }
`

// copiesBothWays checks scp and sftp, for a user who is not root.
func (d desk) copiesBothWays(host string) {
	d.t.Helper()
	d.sh(makeTree + `scp -rp tree ` + host + `:/tmp; scp -rp ` + host + `:/tmp/tree back
		diff -r tree back; test "$(describe tree)" = "$(describe back)"`)
	// A file is overwritten by a longer and by a shorter one.
	d.sh(`for size in 7000000 2000000 10; do
		head -c $size /dev/urandom >next; scp next ` + host + `:/tmp/tree/large; ssh ` + host + ` cat /tmp/tree/large | cmp - next
	done`)
	d.expect(`scp next '`+host+`:~/at-home'; ssh `+host+` 'test -O ~/at-home && echo mine'`, "mine")
	d.prints("! scp tree/large "+host+":/etc/passwd", "Permission denied")
	d.prints("! scp "+host+":/tmp/absent .", "No such file")
	d.prints("! scp next "+host+":/tmp/absent/file", "No such file")

	listed := d.sh(`head -c 1500000 tree/large >part; cp part got; sftp -b - ` + host + ` <<-END
		mkdir /tmp/work
		cd /tmp/work
		put part file
		reput tree/large file
		reget file got
		ln -s file soft
		ln file hard
		rename hard other
		chmod 600 other
		df .
		ls -l
		rm other
		rm soft
		rm file
		rmdir /tmp/work
	END
	cmp got tree/large`)
	for _, want := range []string{"lrwxrwxrwx", "-rw-------", " 5000000 ", "Capacity"} {
		if !strings.Contains(listed, want) {
			d.t.Errorf("sftp did not print %q:\n%s", want, listed)
		}
	}
}

func TestSlowSSHCopies(t *testing.T) {
	d, b := deskAndBox(t, object{})
	d.copiesBothWays("user@box.emberbox")
	b.sh("head -c 2M /dev/zero >/tmp/secret; chmod 600 /tmp/secret")
	d.prints("! scp user@box.emberbox:/tmp/secret .", "Permission denied")
	// This file system holds 1 MiB.
	d.prints("! scp tree/large box.emberbox:/run/lock", "has no room")
	d.prints("head -c 700000 tree/large | tee one >two; ! scp one two box.emberbox:/run/lock", "No space left")

	d.sh(`ln -s large tree/link; rsync -a tree/ box.emberbox:/workspace/synced
		echo more >>tree/large; rm tree/nothing; rsync -az --delete tree/ box.emberbox:/workspace/synced
		rsync -a box.emberbox:/workspace/synced/ synced; diff -r --no-dereference tree synced`)
}

func TestSlowSSHIntoBusyBox(t *testing.T) {
	c := shared(t).client(t)
	var applets []registry.Entry
	for name := range strings.FieldsSeq("dd find mv rmdir truncate") {
		applets = append(applets, symlink("bin/"+name, "busybox"))
	}
	image := tinyImage(t, "ssh:1", v1.Config{User: "app", WorkingDir: "/tmp"}, registry.Layer(t, applets...))
	c.template("for-ssh", object{"from": image}).ready()
	d, _ := deskAndBox(t, object{"from_template": "for-ssh"})
	d.expect(`ssh box.emberbox 'echo $(id -un) $PWD $SHELL'`, "app /tmp /bin/sh")
	d.copiesBothWays("box.emberbox")
}
