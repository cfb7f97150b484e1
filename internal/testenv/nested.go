package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/vm/firecracker"
	"emberbox/vm/guest"
	"emberbox/vm/image"
	"emberbox/vm/qemu"
	"emberbox/vm/setup"
	"emberbox/vm/store"
	"emberbox/vm/tool"
)

const hostAsset = "test-host-1"

// hostSize has one CPU, because the emulator runs them all on one thread anyway.
var hostSize = core.Size{VCPU: 1, MemoryMiB: 4096, DiskMiB: 32768}

// hostScript turns a QEMU guest into a host: its emulated CPU has AMD's virtualisation.
const hostScript = `modprobe -a kvm_amd tun loop xfs nf_tables nft_reject_ipv4 && exec "$@"`

func needsEmulatedHost() bool {
	return current.Driver == firecracker.Name && !current.Nested && !setup.HasVirtualisation()
}

func fetchHostTree(ctx context.Context) error {
	assets := cacheOptions().Assets()
	return assets.Ensure(hostAsset, "Building an emulated host for Firecracker", func(dir string) error {
		return assets.Bootstrap(ctx, filepath.Join(dir, "tree"), "essential", "e2fsprogs", "kmod", "mount", "xfsprogs")
	})
}

// runInEmulatedHost runs this test program in a guest of the QEMU driver, and returns its exit code.
func runInEmulatedHost(ctx context.Context) (code int, err error) {
	fmt.Fprintln(os.Stderr, "This CPU has no virtualisation, so Firecracker runs inside an emulated host.")
	options, err := Options(filepath.Join(os.TempDir(), "outer"))
	if err != nil {
		return 0, err
	}
	options.Driver = qemu.Name
	install, err := setup.Open(ctx, options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, install.Close()) }()
	host, id := install.Host, uuid.NewString()
	if err := errors.Join(
		host.Store.Ensure(ctx, 2*hostSize.MemoryBytes()),
		host.Store.Put(store.Disks, id, func(disk string) error { return makeHostDisk(ctx, disk) }),
	); err != nil {
		return 0, err
	}
	machine, err := host.Boot(ctx, id, hostSize)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, machine.Stop()) }()
	if err := machine.Wake(ctx, 0); err != nil {
		return 0, err
	}
	go func() {
		for range time.Tick(time.Second) {
			_ = host.KeepReserve(ctx) // a full disk shows as the emulated host's death
		}
	}()

	inner := stage{Bin: "/opt", Driver: firecracker.Name, Firecracker: "/opt/" + firecracker.Name, Nested: true}
	name, value, _ := strings.Cut(inner.variable(), "=")
	// The go command's log file is not there to be written.
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	command := core.Command{Argv: append([]string{"/bin/sh", "-c", hostScript, "sh", "/opt/tests"}, args...), Env: map[string]string{name: value}}
	exit, err := machine.Guest.Run(ctx, guest.NewCommand(command), func(_ core.Stream, data []byte) error {
		_, err := os.Stdout.Write(data)
		return err
	})
	if err != nil {
		err = fmt.Errorf("%w; the emulated host's console: %s", err, machine.Console())
	}
	return exit.Code, err
}

// makeHostDisk makes a root disk that also holds the programs and the cached assets.
func makeHostDisk(ctx context.Context, disk string) error {
	assets, tree := cacheOptions().Assets(), filepath.Join(os.TempDir(), "tree")
	defer os.RemoveAll(tree)
	cp, programs := tool.Program{Name: "cp", Package: "coreutils"}, filepath.Dir(current.Firecracker)
	cache := filepath.Join(tree, cacheDir)
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"-aT", assets.Path(hostAsset, "tree"), tree},
		{"-a", assets.Dir, cache},
		{Program(), filepath.Join(current.Bin, "emberbox-guest"), current.Firecracker, filepath.Join(programs, "jailer"), filepath.Join(tree, "opt")},
		{os.Args[0], filepath.Join(tree, "opt", "tests")},
	} {
		if _, err := cp.Run(ctx, args...); err != nil {
			return err
		}
	}
	return image.MakeDisk(ctx, tree, disk, hostSize.DiskBytes())
}
