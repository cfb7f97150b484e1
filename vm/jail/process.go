// Package jail starts and watches VMM processes, and bounds what they take.
//
// A VMM is detached from the server, and outlives it. It starts only once its
// caller has recorded and confined it, so a crash leaves no process unaccounted for.
package jail

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// RandomUID picks a user and group id from a range that neither Debian nor systemd hands out.
func RandomUID() int { return 0x7000_0000 + rand.IntN(0x0ff0_0000) }

// ID tells a process from any other that has had, or will have, its pid.
type ID struct {
	PID       int    `json:"pid"`
	StartTime uint64 `json:"start_time"`
	HostBoot  string `json:"host_boot"`
}

func identify(pid int) (ID, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ID{}, err
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return ID{}, err
	}
	stat, err := process.Stat()
	return ID{PID: pid, StartTime: stat.Starttime, HostBoot: strings.TrimSpace(string(boot))}, err
}

// Command is how to run a VMM.
type Command struct {
	Argv []string
	// Files become descriptors FirstFile and up.
	Files []*os.File
	// UID is who it runs as; zero for a jailer, which drops root by itself.
	UID int
}

// Process is a VMM, whether this server started it or an earlier one.
type Process struct {
	ID
	pidfd *os.File
	done  chan struct{}
}

// FirstFile is the descriptor of a Command's first file. The gate has those below it, one for each v1 controller.
const FirstFile = 6

// gate is a script that joins so many v1 cgroups, and runs its arguments when told to. It exits if its parent dies first.
func gate(groups int) (script string) {
	for i := range groups {
		script += fmt.Sprintf("echo 0 >&%d && ", 3+i)
	}
	return script + `read -r go && exec "$@" </dev/null 3>&- 4>&- 5>&-`
}

// Start starts cmd in a group and in the calling thread's namespaces, holding it back until admit has succeeded.
func Start(cmd Command, group *Group, output *os.File, admit func(ID) error) (*Process, error) {
	held, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	defer release.Close()
	own := make([]*os.File, FirstFile)
	copy(own, append([]*os.File{held, output, output}, group.v1Tasks...))
	attr := &os.ProcAttr{
		Dir:   "/",
		Env:   []string{},
		Files: append(own, cmd.Files...),
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Credential:  &syscall.Credential{Uid: uint32(cmd.UID), Gid: uint32(cmd.UID)},
			UseCgroupFD: group.v2Dir != nil, CgroupFD: int(group.v2Dir.Fd()),
		},
	}
	child, err := os.StartProcess("/bin/sh", append([]string{"sh", "-c", gate(len(group.v1Tasks)), "sh"}, cmd.Argv...), attr)
	if err != nil {
		return nil, err
	}
	defer child.Release() //nolint:errcheck // It only closes a descriptor.
	p, err := watch(child.Pid)
	if err == nil {
		if err = admit(p.ID); err == nil {
			_, err = release.WriteString("\n")
		}
	}
	if err != nil {
		release.Close()
		_, _ = child.Wait()
		return nil, err
	}
	return p, nil
}

// ErrGone means that a recorded process has ended.
var ErrGone = errors.New("the VMM has ended")

// Adopt finds a process that an earlier server started.
func Adopt(id ID) (*Process, error) {
	p, err := watch(id.PID)
	switch {
	// After a reboot the pid may be a thread's, which cannot be opened.
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL), errors.Is(err, os.ErrNotExist):
		return nil, ErrGone
	case err == nil && p.ID != id:
		p.Forget()
		return nil, ErrGone
	}
	return p, err
}

func watch(pid int) (*Process, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watch process %d: %w", pid, err)
	}
	p := &Process{pidfd: os.NewFile(uintptr(fd), "pidfd"), done: make(chan struct{})}
	if p.ID, err = identify(pid); err != nil {
		p.Forget()
		return nil, err
	}
	go p.wait()
	return p, nil
}

func (p *Process) wait() {
	defer close(p.done)
	defer p.pidfd.Close()
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) bool {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ready < 1 {
			return false
		}
		// This fails for an adopted process, which its present parent reaps.
		_ = unix.Waitid(unix.P_PIDFD, int(fd), nil, unix.WEXITED|unix.WNOHANG, nil)
		return true
	})
}

// Done is closed when the process has ended or been forgotten.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the process and waits until it has gone.
func (p *Process) Kill() {
	if raw, err := p.pidfd.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	}
	<-p.done
}

// Forget stops watching the process, and leaves it running.
func (p *Process) Forget() { p.pidfd.Close() }
