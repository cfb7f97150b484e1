package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"emberbox/vm/guest/wire"
)

// walkTree lists what git could track under a directory.
func walkTree(c *call, name string) error {
	root, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	top, err := os.Stat(root)
	if err != nil {
		return err
	}
	if !top.IsDir() {
		return unix.ENOTDIR
	}
	if err := c.reply(nil); err != nil {
		return err
	}
	entries := newLines(c)
	err = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		relative, _ := filepath.Rel(root, path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || path == root:
			return err
		case sys(info).Dev != sys(top).Dev || excluded(relative, c.Exclude):
			if info.IsDir() {
				return filepath.SkipDir
			}
			return nil
		case info.Mode().Type()&^fs.ModeSymlink != 0:
			return nil
		}
		entry := wire.TreeEntry{
			Path:    wire.Raw(relative),
			Size:    info.Size(),
			Inode:   sys(info).Ino,
			Changed: sys(info).Ctim.Nano(),
		}
		if info.Mode().IsRegular() {
			entry.Executable = info.Mode()&0o100 != 0
		} else {
			target, _ := os.Readlink(path)
			entry.Target = wire.Raw(target)
		}
		return entries.Encode(entry)
	})
	if err != nil {
		return err
	}
	return entries.end()
}

func excluded(relative string, patterns []string) bool {
	name := filepath.Base(relative)
	return name == ".git" || slices.ContainsFunc(patterns, func(pattern string) bool {
		byName, _ := filepath.Match(pattern, name)
		byPath, _ := filepath.Match(pattern, relative)
		return byName || byPath
	})
}
