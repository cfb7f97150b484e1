package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"emberbox/core"
)

// makeDir makes a directory with its parents, and answers once they are on disk.
func makeDir(c *call, name string) error {
	if isDir(name) {
		return c.reply(false)
	}
	if err := checkOrdinary(name); err != nil {
		return err
	}
	if _, err := os.Lstat(name); err == nil {
		return core.Errorf(core.BadRequest, "%q exists and is not a directory; remove it, or choose another name", name)
	}
	owners, err := newOwnership(c.Owner)
	if err != nil {
		return err
	}
	if err := makeDirs(name, owners.ofNew); err != nil {
		return err
	}
	if err := errors.Join(syncDir(name), syncDir(filepath.Dir(name))); err != nil {
		return err
	}
	return c.reply(true)
}

// moveFile renames a file, a link or a directory, and answers once that is on disk. It makes the parents that are missing.
func moveFile(c *call, from string) error {
	to := string(c.To)
	if err := errors.Join(checkOrdinary(from), checkOrdinary(to)); err != nil {
		return err
	}
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if from == to {
		return c.reply(nil)
	}
	if strings.HasPrefix(to, from+"/") {
		return explainMove(from, to, unix.EINVAL)
	}
	owners, err := newOwnership(c.Owner)
	if err != nil {
		return err
	}
	if err := makeDirs(filepath.Dir(to), owners.ofNew); err != nil {
		return fileError(to, err)
	}
	var flags uint = unix.RENAME_NOREPLACE
	if c.Replace {
		flags = 0
	}
	if err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags); err != nil {
		return explainMove(from, to, err)
	}
	// The old directory's path may have led through what was moved. A rename is on disk whole or not at all.
	if err := syncDir(filepath.Dir(to)); err != nil {
		return err
	}
	return c.reply(nil)
}

func explainMove(from, to string, err error) error {
	switch {
	case errors.Is(err, unix.EEXIST):
		return core.Errorf(core.Conflict, "%q exists already; choose another name, or replace it", to)
	case errors.Is(err, unix.ENOTEMPTY), errors.Is(err, unix.EISDIR):
		return core.Errorf(core.Conflict, "%q is a directory; give the whole new path, with the name at its end", to)
	case errors.Is(err, unix.ENOTDIR):
		return core.Errorf(core.Conflict, "%q is a file, and a directory cannot replace it; remove it first", to)
	case errors.Is(err, unix.EXDEV):
		return core.Errorf(core.BadRequest, "%q and %q are on different file systems; use the command mv", from, to)
	case errors.Is(err, unix.EINVAL):
		return core.Errorf(core.BadRequest, "%q cannot be moved into itself; choose a path outside it", from)
	}
	return err
}
