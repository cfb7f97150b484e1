// Package smallfile reads and edits files that belong to a guest's users.
//
// They may have put a pipe, a device or something huge in a file's place. None of those makes a call wait.
package smallfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"emberbox/core"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 16 * core.MiB

// Read returns a file's content.
func Read(name string) ([]byte, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file)
}

// ReadIn is Read as a process whose root directory is root would do it.
func ReadIn(root, name string) ([]byte, error) {
	dir, err := os.OpenFile(root, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// os.Root would refuse absolute links, which is what most links to certificates are.
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(int(dir.Fd()), name, &how)
	// The kernel gives up on a path with ".." if anything is mounted or renamed meanwhile.
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 100; try++ {
		fd, err = unix.Openat2(int(dir.Fd()), name, &how)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	return readAll(file)
}

func readAll(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil, errors.New(file.Name() + " is not a small regular file")
	}
	var content bytes.Buffer
	content.Grow(int(info.Size()) + bytes.MinRead)
	_, err = content.ReadFrom(io.LimitReader(file, MaxSize))
	return content.Bytes(), err
}

// Rewrite edits a file in place, which needs no free block on a full disk. It makes the file if there is none.
func Rewrite(name string, edit func(old []byte) []byte) error {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := readAll(file)
	if err != nil {
		return err
	}
	text := edit(old)
	if bytes.Equal(text, old) {
		return nil
	}
	if _, err := file.WriteAt(text, 0); err != nil {
		return err
	}
	if len(text) >= len(old) {
		return nil
	}
	return file.Truncate(int64(len(text)))
}

// Replace puts a whole new file under a name, or leaves the old one, even if the power fails.
// It does not write through a link of that name.
func Replace(name string, content []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(name), ".emberbox-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if _, err := draft.Write(content); err != nil {
		return err
	}
	if err := draft.Chmod(mode); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), name)
}

// Ensure is Replace for a file that may have the content already, or whose directory may be missing.
func Ensure(name string, content []byte, mode fs.FileMode) error {
	if old, err := Read(name); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return Replace(name, content, mode)
}
