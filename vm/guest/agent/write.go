package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// draftPrefix begins the name of a file that is still being written.
	draftPrefix = ".emberbox-upload-"
	// replacementPrefix tells a watch that a draft is new content for a file that exists.
	replacementPrefix = draftPrefix + "over-"
)

// writeFile replaces a file once all of the new content has come, and answers once it is on disk.
func writeFile(c *call, name string) error {
	name, err := followLinks(name)
	if err != nil {
		return err
	}
	if err := checkOrdinary(name); err != nil {
		return err
	}
	owners, err := newOwnership(c.Owner)
	if err != nil {
		return err
	}
	dir := filepath.Dir(name)
	if err := makeDirs(dir, owners.ofNew); err != nil {
		return err
	}
	parent, err := os.Stat(dir)
	if err != nil {
		return err
	}
	mode := uint32(0o644)
	to := owners.ofNew(parent)
	prefix := draftPrefix
	if old, err := os.Stat(name); err == nil {
		if err := checkRegular(name, old); err != nil {
			return err
		}
		mode = describe(old).Mode
		to = owners.ofReplacement(old)
		prefix = replacementPrefix
	}
	if c.Mode != nil {
		mode = *c.Mode
	}
	draft, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	if err := c.reply(nil); err != nil {
		return err
	}
	if _, err := io.Copy(draft, c.Data()); err != nil {
		return err
	}
	copyAttributes(name, draft)
	label := func(file *os.File) error { return replaceAttributes(file, c.Namespace, c.Attributes) }
	// Attributes that do not fit are refused here, while the old file is whole.
	if err := label(draft); err != nil {
		return err
	}
	info, err := putInPlace(draft, name, to, mode, label)
	if err != nil {
		return err
	}
	return c.reply(describe(info))
}

// followLinks returns the file that a shell would write for a name, which need not exist yet.
func followLinks(name string) (string, error) {
	const maxLinks = 40 // the kernel's
	for range maxLinks {
		dir, base := filepath.Split(name)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		name = filepath.Join(dir, base)
		target, err := os.Readlink(name)
		if err != nil {
			return name, nil //nolint:nilerr // It is no link. Any other fault shows when it is written.
		}
		name = target
		if !filepath.IsAbs(target) {
			// Not filepath.Join, which would take out a ".." that comes after a link.
			name = dir + "/" + target
		}
	}
	return "", unix.ELOOP
}

// putInPlace gives a name the content of a whole draft. Only an ordinary rename is safe against a power cut,
// so the content is copied only where a rename would be wrong. The file that it is copied into is given to label.
func putInPlace(draft *os.File, name string, to owner, mode uint32, label func(*os.File) error) (fs.FileInfo, error) {
	if hasOtherNames(name) {
		// A program that is running cannot be opened for writing, and is renamed over like any other file.
		if old, err := os.OpenFile(name, os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			defer old.Close()
			if err := overwrite(old, draft); err != nil {
				return nil, err
			}
			if err := label(old); err != nil {
				return nil, err
			}
			return settle(old, to, mode)
		}
	}
	info, err := settle(draft, to, mode)
	if err != nil {
		return nil, err
	}
	if err := os.Rename(draft.Name(), name); err != nil {
		return nil, err
	}
	return info, syncDir(filepath.Dir(name))
}

// hasOtherNames reports whether a file has hard links, or is mounted where it is.
func hasOtherNames(name string) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_NLINK, &stat)
	return err == nil && (stat.Nlink > 1 || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0)
}

// overwrite makes sure of the room first, so that a full disk leaves the old content whole.
func overwrite(old, draft *os.File) error {
	info, err := draft.Stat()
	if err != nil {
		return err
	}
	if err := unix.Fallocate(int(old.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, info.Size()); errors.Is(err, unix.ENOSPC) {
		return err
	}
	if _, err := io.Copy(old, io.NewSectionReader(draft, 0, info.Size())); err != nil {
		return err
	}
	return old.Truncate(info.Size())
}

// settle gives a file its owner and mode, and waits until it is on disk.
func settle(file *os.File, to owner, mode uint32) (fs.FileInfo, error) {
	// A change of owner clears set-id bits, so the mode comes second. It also clears capabilities, as any write should.
	if err := file.Chown(to.uid, to.gid); err != nil {
		return nil, err
	}
	if err := unix.Fchmod(int(file.Fd()), mode); err != nil {
		return nil, err
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	return file.Stat()
}
