package jail

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// EmptyRoot takes the host's file system away from a process that has loaded its libraries and opened its files.
// What it gets instead is empty and read-only. It must be called before the process runs or reads anything of a guest's.
func (p *Process) EmptyRoot() error {
	// An adopted process may share its mounts with the host, whose root this would replace.
	if !p.ownMounts {
		return errors.New("only a process that this server started can be given an empty root")
	}
	err := onSpareThread(func() error {
		if err := p.joinMounts(); err != nil {
			return err
		}
		return pivotToEmpty()
	})
	if err != nil {
		return fmt.Errorf("give the VMM an empty root: %w", err)
	}
	// pivot_root passes over a process in a chroot, and reports no error.
	left, err := os.ReadDir(fmt.Sprintf("/proc/%d/root", p.PID))
	if err == nil && len(left) > 0 {
		return errors.New("the VMM kept the host's files; run the server outside any chroot")
	}
	return err
}

// joinMounts moves the calling thread into the process's mount namespace.
func (p *Process) joinMounts() error {
	// Threads share their root and working directory, and setns refuses to change those for all of them.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return err
	}
	var joinErr error
	if err := raw.Control(func(fd uintptr) { joinErr = unix.Setns(int(fd), unix.CLONE_NEWNS) }); err != nil {
		return err
	}
	return joinErr
}

// pivotToEmpty replaces the root and the working directory of every process in the calling thread's mount namespace.
func pivotToEmpty() error {
	// Any directory would do, and every host has this one.
	const mountPoint = "/proc"
	const flags = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("jail", mountPoint, "tmpfs", flags, "mode=555"); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	if err := unix.Chdir(mountPoint); err != nil {
		return err
	}
	// This stacks the old root on top of the new one, so the new one needs no directory for it.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}
