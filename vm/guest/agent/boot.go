package agent

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	rootDevice    = "/dev/vda"
	modulesDevice = "/dev/vdb"
	newRoot       = "/newroot"

	ext4ResizeFS = 0x40086610 // EXT4_IOC_RESIZE_FS
)

type mount struct {
	source, target, fstype string
	flags                  uintptr
	options                string
}

func (m mount) do() error {
	if err := os.MkdirAll(m.target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(m.source, m.target, m.fstype, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
	}
	return nil
}

// boot takes the guest from its initramfs to a usable system.
func boot() error {
	essential := []func() error{
		loadBootModules, readPublicAuthorities, enterRoot, openDiskRun, mountSystem, openDevices, limitCommands, configureNetwork,
	}
	for _, step := range essential {
		if err := step(); err != nil {
			return err
		}
	}
	// A guest whose disk is full or mangled must still come up, so that it can be mended.
	wanted := []func() error{
		growRoot, mountModules, loadSocketModules, loadDefaults, keepNetwork,
		fillRun, tuneKernel, shareMounts, makeDevices, linkMountTable, linkShell, writeLoginProfile,
	}
	for _, step := range wanted {
		if err := step(); err != nil {
			log.Print(err)
		}
	}
	return unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 65536, Max: 1 << 20})
}

// loadBootModules loads the initramfs's drivers, whose names sort in the order they need.
func loadBootModules() error {
	names, err := filepath.Glob("/modules/*")
	if err != nil {
		return err
	}
	return loadModules(names...)
}

func loadModules(names ...string) error {
	for _, name := range names {
		module, err := os.Open(name)
		if err != nil {
			return err
		}
		err = unix.FinitModule(int(module.Fd()), "", unix.MODULE_INIT_COMPRESSED_FILE)
		module.Close()
		if err != nil {
			return fmt.Errorf("load %s: %w", name, err)
		}
	}
	return nil
}

func enterRoot() error {
	for _, m := range []mount{
		{"devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "size=4m"},
		// Without noinit_itable, every clone would zero the same inode tables on its own disk.
		{rootDevice, newRoot, "ext4", unix.MS_NOATIME, "noinit_itable"},
		{"/dev", newRoot + "/dev", "", unix.MS_MOVE, ""},
	} {
		if err := m.do(); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := (mount{source: ".", target: "/", flags: unix.MS_MOVE}).do(); err != nil {
		return err
	}
	if err := unix.Chroot("."); err != nil {
		return err
	}
	return os.Chdir("/")
}

func mountSystem() error {
	const hardened = unix.MS_NOSUID | unix.MS_NODEV
	for _, m := range []mount{
		{"proc", "/proc", "proc", hardened, ""},
		{"sysfs", "/sys", "sysfs", hardened, ""},
		{"cgroup2", cgroupRoot, "cgroup2", hardened, ""},
		{"devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "gid=5,mode=620,ptmxmode=666"},
		{"mqueue", "/dev/mqueue", "mqueue", hardened, ""},
		// A full tmpfs stays charged to the commands' memory, so these are kept well below it.
		{"tmpfs", "/dev/shm", "tmpfs", hardened, "size=25%"},
		{"tmpfs", runDir, "tmpfs", hardened, "size=10%,mode=755"},
		{"tmpfs", runDir + "/lock", "tmpfs", hardened, "size=1m"},
	} {
		if err := m.do(); err != nil {
			return err
		}
	}
	for _, link := range []struct{ target, name string }{
		{"/proc/self/fd", "/dev/fd"},
		{"/proc/self/fd/0", "/dev/stdin"},
		{"/proc/self/fd/1", "/dev/stdout"},
		{"/proc/self/fd/2", "/dev/stderr"},
	} {
		if err := os.Symlink(link.target, link.name); err != nil {
			return err
		}
	}
	return nil
}

// devices are held open from boot, so that the agent outlives their removal from /dev.
var devices struct{ null, random int }

func openDevices() (err error) {
	devices.null, err = unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	devices.random, err = unix.Open("/dev/urandom", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return err
}

// mountModules shows the running kernel's modules to whatever image this is.
func mountModules() error {
	dir, err := modulesDir()
	if err != nil {
		return err
	}
	return mount{modulesDevice, dir, "ext4", unix.MS_RDONLY, ""}.do()
}

func modulesDir() (string, error) {
	var name unix.Utsname
	err := unix.Uname(&name)
	return "/lib/modules/" + unix.ByteSliceToString(name.Release[:]), err
}

// growRoot extends the file system over its whole disk. The host never parses a
// guest's disk, so it only lengthens the file.
func growRoot() error {
	device, err := os.Open(rootDevice)
	if err != nil {
		return err
	}
	defer device.Close()
	bytes, err := unix.IoctlGetInt(int(device.Fd()), unix.BLKGETSIZE64)
	if err != nil {
		return err
	}
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	defer root.Close()
	var fs unix.Statfs_t
	if err := unix.Fstatfs(int(root.Fd()), &fs); err != nil {
		return err
	}
	blocks := uint64(int64(bytes) / fs.Bsize)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, root.Fd(), ext4ResizeFS, uintptr(unsafe.Pointer(&blocks)))
	if errno != 0 {
		return fmt.Errorf("grow the root file system: %w", errno)
	}
	return nil
}
