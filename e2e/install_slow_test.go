//go:build slow && !firecracker

package e2e

import (
	"context"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestSlowInstalledFromAClone(t *testing.T) {
	for _, way := range []struct{ name, install, program string }{
		{"make install", "make install", "/usr/local/bin/emberbox"},
		// The machine that runs the tests has only the dependencies that it needs with its assets built.
		{"deb", "make dist; (cd dist && sha256sum --check SHA256SUMS); dpkg --force-depends --install dist/*.deb", "/usr/bin/emberbox"},
	} {
		t.Run(way.name, func(t *testing.T) {
			n := newNewcomer(t)
			checkout, err := os.Stat(n.checkout)
			must(t, err)
			owner, err := user.LookupId(strconv.Itoa(int(checkout.Sys().(*syscall.Stat_t).Uid)))
			must(t, err)
			n.env = append(n.env, "OWNER_HOME="+owner.HomeDir)
			// There is no network, so the build reads the caches of whoever has built this checkout.
			n.prints("emberbox s", `cache() { mkdir -p "$HOME/$1" "$HOME/changes/$1" "$HOME/work/$1"
					mount -t overlay -o "lowerdir=$2,upperdir=$HOME/changes/$1,workdir=$HOME/work/$1" cache "$HOME/$1"; }
				owner() { HOME=$OWNER_HOME scripts/with "$1" "$2" "$3" $4; }
				cache .cache/go-build "$(owner go go env GOCACHE)"
				cache .npm "$OWNER_HOME/.npm"
				export GOMODCACHE="$(owner go go env GOMODCACHE)" npm_config_offline=true
				git config --global safe.directory '*'
				git clone --quiet "file://$PWD" "$HOME/clone"; cd "$HOME/clone"
				`+way.install+`
				git describe --tags --always --dirty >../version; cd; rm -rf clone .config/go`)
			n.prints(way.program, `command -v emberbox; emberbox version | grep -Fx "emberbox $(cat ~/version)"`)
			n.prints("ExecStart="+way.program+" ", "cat /usr/lib/systemd/system/emberbox.service 2>/dev/null || cat /usr/local/lib/systemd/system/emberbox.service")
			server := n.serve()
			must(t, server.Process.Signal(syscall.SIGTERM), server.Wait())
			n.uninstall(`emberbox uninstall --yes && [ ! -e "$DATA" ]`)
		})
	}
}

func TestSlowUninstallAfterAKilledBenchmarkOnXFS(t *testing.T) {
	n := newNewcomer(t)
	n.env = append(n.env, "VOLUME="+t.TempDir())
	n.prints("", `truncate -s 16G ~/volume; mkfs.xfs -q ~/volume; mount -o loop ~/volume "$VOLUME"`)
	t.Cleanup(func() { must(t, n.command(context.Background(), `umount --lazy "$VOLUME"`).Run()) })
	// On XFS the store is a plain directory, in which the operator may have had files before.
	n.prints("Installed", `scripts/dist v1.2.3 "$PROGRAMS" "$HOME"; cd; tar -xf emberbox-1.2.3-linux-amd64.tar.gz; emberbox-1.2.3/scripts/install
		mkdir "$VOLUME/store"; echo mine >"$VOLUME/store/orders"; cp -P "$DATA/assets" "$VOLUME"; emberbox setup --data "$VOLUME" --driver qemu`)
	bench := n.command(t.Context(), `exec emberbox bench --data "$VOLUME" --driver qemu --only command --runs 10000`)
	must(t, bench.Start())
	const vmms = `sed -s 's/.*"pid":\([0-9]*\).*/\1 /' "$VOLUME"/bench/*/store/machines/*/machine.json 2>/dev/null || true`
	var pids string
	eventually(t, "the benchmark runs a VM", func() bool { pids = strings.Join(strings.Fields(n.prints("", vmms)), " "); return pids != "" })
	n.prints("stop it first", `! emberbox uninstall --yes --data "$VOLUME"`)
	must(t, bench.Cancel())
	_ = bench.Wait()

	n.prints("unmount it", `mkdir "$VOLUME/store/disks/mine"; mount -t tmpfs mine "$VOLUME/store/disks/mine"; touch "$VOLUME/store/disks/mine/file"
		! emberbox uninstall --yes --data "$VOLUME" && rm "$VOLUME/store/disks/mine/file" && umount "$VOLUME/store/disks/mine"`)
	n.prints("Emberbox is uninstalled", `emberbox uninstall --yes --data "$VOLUME"`)
	if left := n.prints("", `cd "$VOLUME"; find . -mindepth 1; for pid in `+pids+`; do ! grep -qs . /proc/$pid/cmdline || echo VM; done`); left != "./store\n./store/orders\n" {
		t.Errorf("uninstall left:\n%s", left)
	}
}
