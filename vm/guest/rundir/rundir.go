// Package rundir carries what a template has in /run between its disk and a guest's memory.
//
// A guest's /run is in memory, as a machine's is, so that no boot finds the sockets and process ids of the last one.
// Under Docker it is part of the image, and images such as PostgreSQL's count on the directories that they made there.
package rundir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"emberbox/core"
)

// MaxBytes bounds the files of one copy together. It leaves most of the smallest guest's /run free.
const MaxBytes = 8 * core.MiB

// Copy copies directories, links and regular files, with their owners and modes. It leaves out pid files, Emberbox's own
// directories, whatever is mounted there, and the files that would take it past MaxBytes. It does all that it can.
func Copy(from, to *os.Root) error {
	c := copier{from: from, to: to, room: MaxBytes}
	return c.copyDir(".")
}

// Replace is Copy into a directory that it empties first.
func Replace(from, to *os.Root) error {
	old, err := fs.ReadDir(to.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range old {
		if err := to.RemoveAll(entry.Name()); err != nil {
			return err
		}
	}
	return Copy(from, to)
}

type copier struct {
	from, to *os.Root
	room     int64
}

func (c *copier) copyDir(dir string) error {
	parent, err := c.from.Stat(dir)
	if err != nil {
		return err
	}
	entries, failures := fs.ReadDir(c.from.FS(), dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := c.from.Lstat(name)
		if err == nil && isWanted(name, info, parent) {
			err = c.copyEntry(name, info)
		}
		// A program that still runs may have removed it meanwhile.
		if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func isWanted(name string, info, parent fs.FileInfo) bool {
	// The agent mounts /run/lock itself, and programs take it for a part of /run.
	isMounted := sys(info).Dev != sys(parent).Dev && name != "lock"
	return !isMounted && !strings.HasPrefix(name, "emberbox-") && path.Ext(name) != ".pid"
}

func (c *copier) copyEntry(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		if err := c.to.MkdirAll(name, 0o700); err != nil {
			return err
		}
		if err := c.copyOwnerAndMode(name, info); err != nil {
			return err
		}
		return c.copyDir(name)
	case info.Mode()&fs.ModeSymlink != 0:
		return c.copyLink(name, info)
	case info.Mode().IsRegular() && info.Size() <= c.room:
		c.room -= info.Size()
		return c.copyFile(name, info)
	}
	return nil
}

func (c *copier) copyLink(name string, info fs.FileInfo) error {
	target, err := c.from.Readlink(name)
	if err != nil {
		return err
	}
	if err := c.to.Symlink(target, name); err != nil {
		return err
	}
	return c.to.Lchown(name, int(sys(info).Uid), int(sys(info).Gid))
}

func (c *copier) copyFile(name string, info fs.FileInfo) error {
	content, err := c.from.ReadFile(name)
	if err != nil {
		return err
	}
	if err := c.to.WriteFile(name, content, 0o600); err != nil {
		return err
	}
	return c.copyOwnerAndMode(name, info)
}

func (c *copier) copyOwnerAndMode(name string, info fs.FileInfo) error {
	// A change of owner clears set-id bits, so the mode comes second.
	if err := c.to.Lchown(name, int(sys(info).Uid), int(sys(info).Gid)); err != nil {
		return err
	}
	return c.to.Chmod(name, info.Mode())
}

func sys(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }
