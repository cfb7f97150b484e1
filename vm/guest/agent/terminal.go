package agent

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// newTerminal makes a pseudo-terminal. Its master side is both the command's stdin and its stdout.
func newTerminal(owner int, window core.Window) (*pipes, error) {
	master, err := unix.Open("/dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if err != nil || errno != 0 {
		unix.Close(master)
		return nil, errors.Join(err, errno)
	}
	p := &pipes{child: [3]int{int(slave), int(slave), int(slave)}}
	p.parent[core.Stdout] = os.NewFile(uintptr(master), "terminal")
	// Each direction closes its own descriptor when it is done.
	input, err := unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		p.parent[core.Stdin] = os.NewFile(uintptr(input), "terminal")
	}
	if err := errors.Join(err, unix.Fchown(int(slave), owner, -1), resize(p.parent[core.Stdout], window)); err != nil {
		p.closeChild()
		p.closeParent()
		return nil, err
	}
	return p, nil
}

func resize(terminal *os.File, window core.Window) error {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: window.Cols, Row: window.Rows})
	}), err)
}

// hangUp closes both descriptors of the master side. The signal alone would not do:
// bash sleeps on if it catches one just before it waits for input.
func (p *process) hangUp() {
	p.signal(unix.SIGHUP)
	p.input.Close()
	p.terminal.Close()
}

// drainTerminal takes what a command wrote before it exited, and hangs up on
// its children. Unlike a pipe, a terminal cannot say how much that is.
func drainTerminal(sink io.Writer, terminal *os.File) {
	defer terminal.Close()
	_ = terminal.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.CopyN(sink, terminal, wire.SpoolBytes)
}
