package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// This file does what systemd and udev would on a Debian machine, and what Docker would for a container.

// kernelSettings replace the kernel's own defaults, by their paths under /proc/sys.
var kernelSettings = map[string]string{
	// As under Docker, any user may listen on port 80, and ping.
	"net/ipv4/ip_unprivileged_port_start": "0",
	"net/ipv4/ping_group_range":           "0 2147483647",
	// As on Debian. Elasticsearch refuses to start with fewer maps.
	"vm/max_map_count": "1048576",
	"fs/file-max":      "9223372036854775807",
	// The kernel would size these by the guest's memory, and a dev server that watches node_modules would run out.
	"fs/inotify/max_user_watches":   "524288",
	"fs/inotify/max_user_instances": "1024",
}

func tuneKernel() error {
	var failures error
	for name, value := range kernelSettings {
		failures = errors.Join(failures, os.WriteFile("/proc/sys/"+name, []byte(value), 0))
	}
	return failures
}

// shareMounts lets a container's mounts be shared with the guest, as with docker run -v DIR:DIR:rshared.
func shareMounts() error {
	return os.NewSyscallError("share the mounts", unix.Mount("", "/", "", unix.MS_SHARED|unix.MS_REC, ""))
}

// commonDevices are those that the kernel makes for root alone, and udev opens to every user.
var commonDevices = []string{"/dev/fuse", "/dev/net/tun"}

// makeDevices makes the nodes of the drivers that the kernel loads when their node is first opened.
func makeDevices() error {
	dir, err := modulesDir()
	if err != nil {
		return err
	}
	list, failures := os.ReadFile(dir + "/modules.devname")
	for line := range strings.Lines(string(list)) {
		var module, name string
		var major, minor uint32
		// The other lines are comments.
		if _, err := fmt.Sscanf(line, "%s %s c%d:%d", &module, &name, &major, &minor); err == nil {
			failures = errors.Join(failures, makeDevice("/dev/"+name, unix.Mkdev(major, minor)))
		}
	}
	for _, name := range commonDevices {
		failures = errors.Join(failures, os.Chmod(name, 0o666))
	}
	return failures
}

func makeDevice(name string, number uint64) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("make "+name, unix.Mknod(name, unix.S_IFCHR|0o600, int(number)))
}

// linkMountTable is for df and mount, some versions of which look nowhere else.
func linkMountTable() error {
	if err := os.Symlink("/proc/mounts", "/etc/mtab"); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// linkShell gives /bin/sh to an image that has its shell elsewhere on its PATH, as distroless has in /busybox.
func linkShell() error {
	const shell = "/bin/sh"
	if _, err := os.Lstat(shell); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	own, err := findProgram("sh", templatePath(), "/")
	if err != nil {
		return fmt.Errorf("find a shell: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(shell), 0o755); err != nil {
		return err
	}
	return os.Symlink(own, shell)
}
