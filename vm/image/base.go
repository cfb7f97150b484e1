package image

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"emberbox/core"
	"emberbox/vm/guest/wire"
	"emberbox/vm/store"
)

// basePackages must leave room to work on the smallest disk, which is why there is no C++ compiler.
var basePackages = []string{
	"bash", "ca-certificates", "iproute2", "kmod", "lsof", "mount", "netbase", "passwd", "procps", "psmisc", "sudo",
	"curl", "gh", "git", "openssh-client", "rsync", "wget",
	"file", "jq", "less", "nano", "patch", "ripgrep", "vim-tiny",
	"bzip2", "tar", "unzip", "xz-utils", "zip",
	"gcc", "libc6-dev", "make", "pkgconf",
	"nodejs", "npm", "python-is-python3", "python3", "python3-dev", "python3-pip", "python3-venv",
}

// BaseDefaults are the base template's, as its disk has them.
var BaseDefaults = core.Defaults{Layout: core.StandardLayout}

// authoritiesFile lies beside the base template's disk, and has the public authorities that the disk trusts.
const authoritiesFile = "authorities.crt"

// NetworkFiles returns what every guest's disk needs in order to resolve names, by path from its root.
func NetworkFiles() map[string]string {
	return map[string]string{
		"etc/hostname":    "emberbox\n",
		"etc/hosts":       "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n",
		"etc/resolv.conf": "nameserver " + wire.GatewayAddr.Addr().String() + "\n",
	}
}

// baseFiles replace what the build copied from the host, and set the defaults
// for a machine where root and "user" share one workspace and one /usr/local.
var baseFiles = map[string]string{
	"etc/machine-id": "uninitialized\n",
	"etc/gitconfig":  "[safe]\n\tdirectory = *\n",
	"etc/pip.conf":   "[global]\nbreak-system-packages = true\nroot-user-action = ignore\nno-cache-dir = true\n",
	// Debian's packages then make their directories under /usr/local as baseScript leaves the others.
	"etc/staff-group-for-usr-local": "",
}

// baseScript gives /usr/local to the group staff, so that what "user" installs with pip or npm is on every PATH.
// It also removes 55 MB that only those who work on GCC or Python themselves would miss.
const baseScript = `set -e
umask 022
useradd --create-home --uid 1000 --groups staff --shell /bin/bash user
chmod 755 /home/user
install -d -o user -g user /workspace
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user
mkdir -p /etc/emberbox /usr/local/lib/node_modules
find /usr/local -type d -exec chgrp staff {} + -exec chmod 2775 {} +
rm -f /usr/bin/*lto-dump* /usr/lib/python3*/config-*/libpython*.a /usr/lib/x86_64-linux-gnu/libpython*.a
`

// buildBase makes the smallest disk that a sandbox may have; guests grow it when they boot.
func (a Assets) buildBase(ctx context.Context, dir string) error {
	tree := filepath.Join(dir, "tree")
	if err := a.Bootstrap(ctx, tree, "apt", basePackages...); err != nil {
		return err
	}
	if err := writeFiles(tree, NetworkFiles()); err != nil {
		return err
	}
	if err := writeFiles(tree, baseFiles); err != nil {
		return err
	}
	if sources := a.sources(ctx, false); len(sources) > 0 {
		list := strings.Join(sources, "\n") + "\n"
		if err := writeFiles(tree, map[string]string{"etc/apt/sources.list": list}); err != nil {
			return err
		}
	}
	script := exec.CommandContext(ctx, "/bin/sh", "-c", baseScript)
	script.Dir = "/"
	script.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	script.SysProcAttr = &syscall.SysProcAttr{Chroot: tree}
	if out, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("set up the template's user: %w: %s", err, out)
	}
	defaults, _ := json.Marshal(BaseDefaults) // strings cannot fail
	defaultsFile := strings.TrimPrefix(wire.DefaultsFile, "/")
	if err := writeFiles(tree, map[string]string{defaultsFile: string(defaults) + "\n"}); err != nil {
		return err
	}
	if err := os.Link(filepath.Join(tree, "etc/ssl/certs/ca-certificates.crt"), filepath.Join(dir, authoritiesFile)); err != nil {
		return err
	}
	disk := filepath.Join(dir, store.DiskFile)
	// node_modules runs a disk out of inodes before it runs it out of bytes.
	if err := MakeDisk(ctx, tree, disk, core.MinSize.DiskBytes(), "-i", "8192", "-J", "size=32"); err != nil {
		return err
	}
	return removeTree(tree)
}
