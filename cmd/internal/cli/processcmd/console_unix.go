//go:build unix

package processcmd

import (
	"context"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// readable is false for the input that nohup leaves, and for the terminal of a
// background job, which would be stopped for reading it.
func readable(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return true
	}
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_WRONLY {
		return false
	}
	// The group's id has 32 bits, and on a little-endian machine those come first.
	foreground, notTerminal := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return notTerminal != nil || foreground == unix.Getpgrp()
}

// onResize calls resized whenever the terminal may have a new size, until ctx is done.
func onResize(ctx context.Context, resized func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-signals:
				resized()
			case <-ctx.Done():
				return
			}
		}
	}()
}

// allowEscapes has nothing to do, since every terminal here obeys escape sequences.
func allowEscapes(io.Writer) (undo func()) { return func() {} }
