package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/vm"
	"emberbox/vm/firecracker"
	"emberbox/vm/guest"
	"emberbox/vm/image"
	"emberbox/vm/qemu"
	"emberbox/vm/setup"
	"emberbox/vm/store"
	"emberbox/vm/tool"
)

const hostAsset = "test-host-2"

// hostSize has one CPU, because the emulator runs them all on one thread anyway. Its memory admits a guest of 4 GiB.
var hostSize = core.Size{VCPU: 1, MemoryMiB: 5120, DiskMiB: 32768}

// The paths of things inside an EmulatedHost.
const (
	HostBin  = "/usr/local/bin" // emberbox, firecracker, and this test program as "tests"
	HostData = cacheDir         // a data directory that has its assets
)

// EmulatedHost is a guest of the QEMU driver that can run Firecracker: its emulated CPU has AMD's virtualisation.
type EmulatedHost struct {
	install *setup.Install
	id      string
	machine *vm.Machine
	stop    context.CancelFunc
}

// NewEmulatedHost makes one, switched off. The caller must close it.
func NewEmulatedHost(ctx context.Context) (*EmulatedHost, error) {
	options, err := Options(filepath.Join(os.TempDir(), "outer"))
	if err != nil {
		return nil, err
	}
	options.Driver = qemu.Name
	h := &EmulatedHost{id: uuid.NewString()}
	if h.install, err = setup.Open(ctx, options); err != nil {
		return nil, err
	}
	ctx, h.stop = context.WithCancel(ctx)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			_ = h.install.Host.KeepReserve(ctx) // a full disk shows as the emulated host's death
		}
	}()
	s := h.install.Host.Store
	if err := errors.Join(s.Ensure(ctx, 2*hostSize.MemoryBytes()), s.Put(store.Disks, h.id, func(disk string) error { return makeHostDisk(ctx, disk) })); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// PowerOn boots the host from its disk.
func (h *EmulatedHost) PowerOn(ctx context.Context) (err error) {
	if h.machine, err = h.install.Host.Boot(ctx, h.id, hostSize); err != nil {
		return err
	}
	return h.machine.Wake(ctx, 0)
}

// PowerOff cuts the power. Whatever the host had not written to its disk is lost.
func (h *EmulatedHost) PowerOff() error {
	if h.machine == nil {
		return nil
	}
	return h.machine.Stop()
}

// Run runs a command on the host.
func (h *EmulatedHost) Run(ctx context.Context, command core.Command, output guest.Output) (core.Exit, error) {
	exit, err := h.machine.Guest.Run(ctx, guest.NewCommand(command), output)
	if err != nil {
		console := h.machine.Console()
		err = fmt.Errorf("%w; the emulated host's console ends: %s", err, console[max(len(console)-2048, 0):])
	}
	return exit, err
}

// Close switches the host off for good.
func (h *EmulatedHost) Close() error {
	h.stop()
	return errors.Join(h.PowerOff(), h.install.Close())
}

// makeHostDisk makes a root disk that also holds the programs and the cached assets.
func makeHostDisk(ctx context.Context, disk string) error {
	assets, tree := cacheOptions().Assets(), filepath.Join(os.TempDir(), "tree")
	defer os.RemoveAll(tree)
	cp, programs := tool.Program{Name: "cp", Package: "coreutils"}, filepath.Dir(current.Firecracker)
	if err := os.MkdirAll(filepath.Join(tree, HostData), 0o700); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"-aT", assets.Path(hostAsset, "tree"), tree},
		{"-a", assets.Dir, filepath.Join(tree, HostData)},
		{Program(), filepath.Join(current.Bin, "emberbox-guest"), filepath.Join(programs, firecracker.Name), filepath.Join(programs, "jailer"), filepath.Join(tree, HostBin)},
		{os.Args[0], filepath.Join(tree, HostBin, "tests")},
	} {
		if _, err := cp.Run(ctx, args...); err != nil {
			return err
		}
	}
	return image.MakeDisk(ctx, tree, disk, hostSize.DiskBytes())
}
