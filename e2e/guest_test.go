package e2e

import (
	"archive/tar"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/testenv/registry"
)

const (
	whoAndWhere = `echo "$(pwd) $HOME $USER"`
	// These are what whoAndWhere prints for root in each layout.
	standardRoot, superserveRoot = "/workspace /root root", "/home/user /home/user user"
)

// expectAs is expect for another user than the sandbox's own.
func (b box) expectAs(user, text, want string) {
	b.T.Helper()
	request := script(text)
	request["user"] = user
	if got := b.exec(request); got.ExitCode != 0 || strings.TrimSpace(got.Stdout) != want {
		b.T.Errorf("as %s, %s:\ngot  %+v\nwant %q", user, text, got, want)
	}
}

func (b box) restart() { b.Call("POST", b.Path("/restart"), nil).Is(200) }

func TestAGuestIsLikeAStockMachine(t *testing.T) {
	const path = "/opt/kit/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	b := alongside(t).client(t).create(object{"env_vars": object{"PATH": path}})

	// Each user has the home that the password file gives.
	b.expect(whoAndWhere+`; test "$HOSTNAME" = "$(hostname)" && echo $LOGNAME $SHELL`, standardRoot+"\nroot /bin/bash")
	b.expect(`mkdir -p ~/.ssh ~/.cache/a; printf 'Host box\nPort 2299\n' >~/.ssh/config; ssh -G box | grep '^port '`, "port 2299")
	b.expectAs("user", "mkdir -p ~/.cache/b; "+whoAndWhere+"; id -Gn", "/workspace /home/user user\nuser staff")
	b.expectAs("nobody", "echo ${SHELL-none}", "none")

	const countLetters = "echo $(locale charmap) $(printf größe | wc -m)"
	b.expect(countLetters, "UTF-8 5")
	b.start("count", countLetters+" $(pwd)", nil)
	b.awaitLog("count", "UTF-8 5 /workspace")
	screen := b.terminal("")
	screen.typeLine("echo $(stty -a | grep -o '.iutf8') $((6 * 7))")
	screen.awaitText("iutf8 42")

	b.sh("mkdir -p /opt/kit/bin; ln -s /usr/bin/echo /opt/kit/bin/kit")
	b.expect("bash -lc 'kit found'", "found")
	b.expectAs("user", "bash -lc 'kit found'", "found")
	b.expect(`ulimit -n; sudo -u user sh -c 'ulimit -n'; su - user -c 'echo $LANG'`, "65536\n65536\nC.UTF-8")

	b.expectAs("user", "true <>/dev/fuse && true <>/dev/net/tun && test -w /dev/mqueue -a -w /run/lock && umask", "0022")
	b.expect("sysctl -n net.ipv4.ip_unprivileged_port_start vm.max_map_count fs.inotify.max_user_watches", "0\n1048576\n524288")
	b.expect("findmnt -no PROPAGATION /; readlink /etc/mtab", "shared\n/proc/mounts")
	checkUploadsToExistingPaths(b)
}

// checkUploadsToExistingPaths expects of an upload what a shell's > would do.
func checkUploadsToExistingPaths(b box) {
	b.sh(`mkdir /e; cd /e; ln -s ../e/made dangling; ln -s loop loop; echo the old text >linked; ln linked twin
		touch source mounted marked; mount --bind source mounted; python -Sc 'import os; os.setxattr("marked", "user.a", b"kept")'`)
	for _, name := range []string{"dangling", "linked", "mounted", "marked"} {
		b.Call("POST", files("/e/"+name), name+"\n").Is(200)
	}
	b.expect(`cd /e; test -L dangling && cat made twin source; python -Sc 'import os; print(os.getxattr("marked", "user.a"))'`,
		"dangling\nlinked\nmounted\nb'kept'")
	b.Call("POST", files("/e/loop"), "").Fails(400, "bad_request", "symbolic links")
}

func TestASandboxKeepsTheLayoutThatItAskedFor(t *testing.T) {
	c := alongside(t).client(t)
	c.Call("POST", "/sandboxes", object{"layout": "docker"}).Fails(400, "bad_request", "standard or superserve")
	b := c.create(object{"layout": " Superserve"})
	b.expect(whoAndWhere, superserveRoot)
	b.start("where", whoAndWhere, nil)
	b.awaitLog("where", "/workspace /home/user user")
	fork := b.fork(1)[0]
	fork.restart()
	fork.expect(whoAndWhere, superserveRoot)
}

// distroless is like that project's :debug tags: all its programs are in /busybox, and it has no authorities.
func distroless(t testing.TB) v1.Layer {
	entries := []registry.Entry{
		fromBareTree(t, "usr/bin/busybox", "busybox/busybox"),
		registry.File("etc/passwd", "root:x:0:0::/root:/sbin/nologin\n"),
		registry.File("etc/group", "root:x:0:\ndisk:x:6:root\n"),
	}
	for name := range strings.FieldsSeq("sh cat chmod chown grep id ls mkdir pwd stat touch") {
		entries = append(entries, symlink("busybox/"+name, "busybox"))
	}
	return registry.Layer(t, entries...)
}

func TestAnImageGetsWhatDockerWouldGiveIt(t *testing.T) {
	c := alongside(t).client(t)
	own := registry.Layer(t,
		// Debian's and Alpine's do the same.
		registry.File("etc/profile", "export PATH=/busybox\nfor f in /etc/profile.d/*.sh; do . $f; done\n"),
		registry.Entry{Header: tar.Header{Name: "root/.local/bin/kit", Mode: 0o755}, Content: "#!/bin/sh\necho found\n"},
		registry.Entry{Header: tar.Header{Name: "run/mydb/", Typeflag: tar.TypeDir, Mode: 0o2775, Uid: 70, Gid: 71}},
		registry.Entry{Header: tar.Header{Name: "run/lock/web/", Typeflag: tar.TypeDir, Uid: 33, Gid: 33}},
	)
	config := v1.Config{Env: []string{"PATH=/busybox", "LANG=de_DE.UTF-8"}}
	sharedWorld(t).images.Push(t, "distroless:debug", []v1.Layer{distroless(t), own}, config)
	made := c.template("as-under-docker", object{"from": registryHost + "/distroless:debug", "steps": []object{
		{"env": object{"key": "PATH", "value": "/root/.local/bin:$PATH"}},
		{"run": "sh -lc kit >/run/found; mkdir -m 750 /run/built; chown 7:8 /run/built; touch /run/stale.pid"},
	}}).ready()

	b := c.create(object{"from_template": made.Name})
	b.expect(whoAndWhere+"; id -G; echo $LANG; test ! -e /home", standardRoot+"\n0 6\nde_DE.UTF-8")
	b.expect("cat /run/found; sh -lc kit", "found\nfound")
	b.expect("cd /run; stat -c '%a %u %g' mydb lock/web built; ls", "2775 70 71\n755 33 33\n750 7 8\n"+
		"built\nemberbox-trust\nfound\nlock\nmydb")
	b.expect(`test "$(grep -c 'BEGIN CERT' "$SSL_CERT_FILE")" -gt 100 && echo public ones too`, "public ones too")
}
