package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

var fileOps = map[wire.Op]func(c *call, name string) error{
	wire.OpStat:    statFile,
	wire.OpList:    listDir,
	wire.OpRead:    readFile,
	wire.OpWrite:   writeFile,
	wire.OpRemove:  removeFile,
	wire.OpTree:    walkTree,
	wire.OpZip:     zipDir,
	wire.OpWriteAs: writeFile,
	wire.OpPack:    packDir,
	wire.OpUnpack:  unpackDir,

	wire.OpAccount:         describeAccount,
	wire.OpDescribe:        describeEntry,
	wire.OpWalk:            walkDir,
	wire.OpMakeDir:         makeDir,
	wire.OpMove:            moveFile,
	wire.OpWatch:           watchDir,
	wire.OpWriteAttributes: writeFile,
}

// fileError gives a system error the code and words that the caller can act on.
func fileError(name string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	switch errno {
	case unix.ENOENT:
		return core.Errorf(core.NotFound, "%q does not exist in the sandbox", name)
	case unix.ENOSPC, unix.EDQUOT:
		return core.Errorf(core.StorageFull, "the sandbox's disk has no room for %q; remove some files", name)
	case unix.ENOTEMPTY:
		return core.Errorf(core.Conflict, "the directory %q is not empty; add recursive=true to remove all of it", name)
	case unix.ENOTDIR, unix.EISDIR, unix.ENAMETOOLONG, unix.ELOOP, unix.EROFS, unix.EPERM, unix.EBUSY, unix.ENXIO:
		return core.Errorf(core.BadRequest, "%q: %v", name, errno)
	}
	return &core.Error{
		Code:    core.FilesystemFault,
		Message: fmt.Sprintf("%q: %v", name, errno),
		Errno:   unix.ErrnoName(errno),
	}
}

// checkOrdinary refuses the root and the kernel's file systems, whose files are not data.
func checkOrdinary(name string) error {
	top, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	if slices.Contains([]string{"", "proc", "sys", "dev"}, top) {
		return core.Errorf(core.BadRequest, "the file API leaves /, /proc, /sys and /dev alone; use a command for %q", name)
	}
	return nil
}

func describe(info fs.FileInfo) wire.FileInfo {
	return wire.FileInfo{
		Name:         wire.Raw(info.Name()),
		IsDir:        info.IsDir(),
		Size:         info.Size(),
		Mode:         sys(info).Mode & 0o7777,
		ModifiedUnix: info.ModTime().Unix(),
	}
}

func sys(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// inspect describes a link by its own name and target, and otherwise as what it leads to.
func inspect(name string) (wire.FileInfo, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return wire.FileInfo{}, err
	}
	var target string
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ = os.Readlink(name)
		if followed, err := os.Stat(name); err == nil {
			info = followed
		}
	}
	entry := describe(info)
	entry.Target = wire.Raw(target)
	return entry, nil
}

func statFile(c *call, name string) error {
	entry, err := inspect(name)
	if err != nil {
		return err
	}
	return c.reply(entry)
}

// listPage is how many entries fit a frame, even with the longest names and links.
const listPage = 40

func listDir(c *call, name string) error {
	dir, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(core.MaxListEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	slices.Sort(names)
	listing := wire.Listing{Truncated: len(names) > core.MaxListEntries, More: true}
	for page := range slices.Chunk(names[:min(len(names), core.MaxListEntries)], listPage) {
		listing.Entries = listing.Entries[:0]
		for _, child := range page {
			// An entry that cannot be inspected was removed meanwhile.
			if entry, err := inspect(filepath.Join(name, child)); err == nil {
				listing.Entries = append(listing.Entries, entry)
			}
		}
		if err := c.reply(listing); err != nil {
			return err
		}
	}
	return c.reply(wire.Listing{Truncated: listing.Truncated})
}

// openRegular opens a file for reading without waiting on a FIFO.
func openRegular(name string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkRegular(name, info)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return core.Errorf(core.BadRequest, "%q is a directory; name a file in it, list it, or download it as a zip", name)
	case !info.Mode().IsRegular():
		return core.Errorf(core.BadRequest, "%q is a device, socket or pipe, not a regular file", name)
	}
	return nil
}

func readFile(c *call, name string) error {
	if err := checkOrdinary(name); err != nil {
		return err
	}
	file, info, err := openRegular(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.reply(describe(info)); err != nil {
		return err
	}
	var offset int64
	if err := c.Expect(wire.KindReply, &offset); err != nil {
		return err
	}
	return c.SendData(io.NewSectionReader(file, offset, info.Size()-offset))
}

func removeFile(c *call, name string) error {
	if err := checkOrdinary(name); err != nil {
		return err
	}
	if _, err := os.Lstat(name); err != nil {
		return err
	}
	remove := os.Remove
	if c.Recursive {
		remove = os.RemoveAll
	}
	if err := remove(name); err != nil {
		return err
	}
	if err := syncDir(filepath.Dir(name)); err != nil {
		return err
	}
	return c.reply(nil)
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
