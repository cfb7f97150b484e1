package jail

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ConsoleBytes is how much of a console is kept.
const ConsoleBytes = 64 << 10

// Console keeps the end of what a VMM and its guest's kernel print. They write
// to a named pipe, so they can fill no disk, and the next server can read on.
type Console struct {
	pipe    *os.File
	drained chan struct{}

	mu   sync.Mutex
	tail []byte
}

// OpenConsole starts reading the pipe at path, making it if need be.
func OpenConsole(path string) (*Console, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	c := &Console{pipe: pipe, drained: make(chan struct{})}
	go func() {
		defer close(c.drained)
		_, _ = io.CopyBuffer(c, struct{ io.Reader }{pipe}, make([]byte, 4096))
	}()
	return c, nil
}

// Writer opens the end for a VMM. It neither breaks nor blocks while no server reads.
func (c *Console) Writer() (*os.File, error) {
	fd, err := unix.Open(c.pipe.Name(), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), c.pipe.Name()), nil
}

func (c *Console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tail = append(c.tail, p...)
	c.tail = c.tail[max(len(c.tail)-ConsoleBytes, 0):]
	return len(p), nil
}

// Close stops reading, after taking what is left in the pipe.
func (c *Console) Close() {
	_ = c.pipe.SetReadDeadline(time.Now())
	<-c.drained
	if raw, err := c.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			rest := make([]byte, 64<<10)
			n, _ := unix.Read(int(fd), rest)
			_, _ = c.Write(rest[:max(n, 0)])
		})
	}
	c.pipe.Close()
}

// Tail returns what is kept. It comes from the guest: quote it.
func (c *Console) Tail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.tail)
}
