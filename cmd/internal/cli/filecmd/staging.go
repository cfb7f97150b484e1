package filecmd

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"emberbox/internal/filetree"
)

// staging is a private directory that a sandbox's archive is unpacked into, so that a download which breaks or is
// refused changes nothing. In it nothing is replaced, and an entry goes only into a directory that the archive made.
// So no link is ever followed, even on a file system that ignores case.
type staging struct {
	dir        string
	exclusions filetree.Exclusions
	made       map[string]byte // the type of each entry, by its name

	repositories []string // each .git that came
	special      []string // the pipes and devices that were left out
}

// newStaging makes a staging directory on the target's file system. The caller must remove it.
func newStaging(target string, exclude []string) (*staging, error) {
	near := filepath.Clean(target)
	for !exists(near) && near != filepath.Dir(near) {
		near = filepath.Dir(near)
	}
	if info, err := os.Stat(near); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%q is not a directory, so a directory cannot be copied there; name another target", near)
	}
	private, err := os.MkdirTemp(near, ".emberbox-")
	if err != nil {
		return nil, err
	}
	made := map[string]byte{".": tar.TypeDir}
	return &staging{dir: private, exclusions: filetree.Exclude(exclude), made: made}, nil
}

func (s *staging) remove() { _ = os.RemoveAll(s.dir) }

func (s *staging) unpack(r io.Reader) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.extract(header, archive); err != nil {
			return err
		}
	}
}

func (s *staging) extract(header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if name == "." || s.exclusions.Match(name) {
		return nil
	}
	// On Windows a backslash in a name would lead into a directory, or through a link, unchecked.
	if !filepath.IsLocal(name) || filepath.ToSlash(name) != name || s.made[path.Dir(name)] != tar.TypeDir {
		return fmt.Errorf("the sandbox sent %.200q, which is in no directory of the copy, so nothing was copied", name)
	}
	staged := filepath.Join(s.dir, name)
	var err error
	switch header.Typeflag {
	case tar.TypeDir:
		err = os.Mkdir(staged, fs.FileMode(header.Mode).Perm()|0o700)
	case tar.TypeReg:
		err = writeNew(staged, header, content)
	case tar.TypeSymlink:
		err = os.Symlink(header.Linkname, staged)
	case tar.TypeLink:
		original := path.Clean(header.Linkname)
		if s.made[original] != tar.TypeReg {
			return fmt.Errorf("the sandbox sent %.200q as a hard link to no file of the copy, so nothing was copied", name)
		}
		err = os.Link(filepath.Join(s.dir, original), staged)
	default:
		s.special = append(s.special, name)
		return nil
	}
	// The error of a system call would print the sandbox's name for the file as it is, with any control characters.
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot write %.200q: %w; nothing was copied", name, errno)
	}
	s.made[name] = header.Typeflag
	if strings.EqualFold(path.Base(name), ".git") {
		s.repositories = append(s.repositories, name)
	}
	return err
}

func writeNew(name string, header *tar.Header, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Chtimes(name, header.ModTime, header.ModTime)
}

// moveTo moves what has come into the target. It moves nothing unless all of it may go there.
func (s *staging) moveTo(target string) error {
	names, err := planMoves(s.dir, target, "")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(s.dir, name), filepath.Join(target, name)); err != nil {
			return fmt.Errorf("cannot put %.200q in %q: %w; the copy is incomplete", name, target, errors.Unwrap(err))
		}
	}
	return nil
}

// planMoves lists the entries under dir to rename from staged to target. It enters only directories that both sides have,
// and never a link.
func planMoves(staged, target, dir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(staged, dir))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		place := filepath.Join(target, name)
		old, err := os.Lstat(place)
		switch {
		case err != nil: // Nothing is there. The rename reports any other trouble.
			names = append(names, name)
		case isGit(place):
			return nil, overwritesGit(place)
		case old.IsDir() != entry.IsDir():
			return nil, fmt.Errorf("%q is a directory on only one side, so nothing was copied; remove it, or --exclude it",
				place)
		case old.IsDir():
			inner, err := planMoves(staged, target, name)
			if err != nil {
				return nil, err
			}
			names = append(names, inner...)
		default:
			names = append(names, name)
		}
	}
	return names, nil
}

// isGit reports whether a path is a .git that exists. It compares files and not names, since some file systems take
// other spellings for the same name.
func isGit(name string) bool {
	info, err := os.Lstat(name)
	if err != nil {
		return false
	}
	git, err := os.Lstat(filepath.Join(filepath.Dir(filepath.Clean(name)), ".git"))
	return err == nil && os.SameFile(info, git)
}
