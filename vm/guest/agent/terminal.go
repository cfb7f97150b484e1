package agent

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// newTerminal makes a pseudo-terminal. Its master side is both the command's stdin and its stdout.
func newTerminal(owner int, window core.Window) (*pipes, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/pts/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		unix.Close(master)
		return nil, err
	}
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		unix.Close(master)
		return nil, errno
	}
	p := &pipes{child: [3]int{int(slave), int(slave), int(slave)}}
	p.parent[core.Stdout] = os.NewFile(uintptr(master), "terminal")
	if err := p.setUpTerminal(master, owner, window); err != nil {
		p.closeChild()
		p.closeParent()
		return nil, err
	}
	return p, nil
}

func (p *pipes) setUpTerminal(master, owner int, window core.Window) error {
	// Each direction closes its own descriptor when it is done.
	input, err := unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	p.parent[core.Stdin] = os.NewFile(uintptr(input), "terminal")
	if err := unix.Fchown(p.child[core.Stdin], owner, -1); err != nil {
		return err
	}
	if err := eraseWholeCharacters(p.child[core.Stdin]); err != nil {
		return err
	}
	return resize(p.parent[core.Stdout], window)
}

// eraseWholeCharacters tells a terminal that its input is UTF-8, or a backspace would take only a character's last byte.
func eraseWholeCharacters(terminal int) error {
	settings, err := unix.IoctlGetTermios(terminal, unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(terminal, unix.TCSETS, settings)
}

func resize(terminal *os.File, window core.Window) error {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return err
	}
	size := &unix.Winsize{Col: window.Cols, Row: window.Rows}
	var resizeErr error
	err = raw.Control(func(fd uintptr) { resizeErr = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	if err != nil {
		return err
	}
	return resizeErr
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
