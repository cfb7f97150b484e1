// Package draft replaces a file whole or not at all. It is for the CLI, which also runs on Windows, where renameio does not.
package draft

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
)

// File is written beside its target, and takes the target's name when it is committed.
type File struct {
	*os.File
	target string
}

// New starts a file with a mode, less the umask. The caller must discard it, also after a commit.
func New(target string, mode fs.FileMode) (File, error) {
	name := filepath.Join(filepath.Dir(target), ".emberbox-"+rand.Text())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	return File{File: file, target: target}, err
}

// Commit puts the file on disk, and then in its target's place.
func (f File) Commit() error {
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.target)
}

// Discard removes the file, unless it has been committed.
func (f File) Discard() {
	f.Close()
	_ = os.Remove(f.Name())
}

// WriteFile replaces a file with one that has exactly this mode.
func WriteFile(name string, content []byte, mode fs.FileMode) error {
	file, err := New(name, mode)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Commit()
}
