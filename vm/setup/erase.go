package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"emberbox/vm"
	"emberbox/vm/store"
)

// ownFiles match what this package keeps in a data directory. The lock, by which one is known, goes last.
var ownFiles = []string{"store", "store.xfs*", "assets", "driver", lockFile}

// IsData reports whether an emberbox has used dir as its data directory. One that holds only other things is an error.
func IsData(dir string) (bool, error) {
	if lock, err := os.Lstat(filepath.Join(dir, lockFile)); err == nil && lock.Mode().IsRegular() && lock.Size() == 0 {
		return true, nil
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return false, fmt.Errorf("%s is not a data directory of Emberbox's; give --data the one that the server has", dir)
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return false, err
}

// Erase ends every VM of a data directory, unmounts its store, and deletes what Emberbox keeps there: this
// package's files and those that match others. It returns what is left, which is the operator's, or a mount point.
// It refuses while a server runs, and can be run again after any failure.
func Erase(ctx context.Context, dir string, others ...string) (left []string, err error) {
	dir, lock, err := LockData(dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := releaseStore(ctx, dir); err != nil {
		return nil, err
	}
	if mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir)); err != nil {
		return nil, err
	} else if i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool { return m.Mountpoint != dir }); i >= 0 {
		return nil, fmt.Errorf("%s is mounted; unmount it and try again", mounts[i].Mountpoint)
	}
	for _, pattern := range slices.Concat(others, ownFiles) {
		if err := removeMatches(dir, pattern); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		left = append(left, filepath.Join(dir, entry.Name()))
	}
	if err != nil || len(left) > 0 {
		return left, err
	}
	if err = os.Remove(dir); errors.Is(err, unix.EBUSY) {
		return []string{dir}, nil
	}
	return nil, err
}

func releaseStore(ctx context.Context, dir string) error {
	// Nothing runs from an image that is not mounted, and a damaged one could not be.
	if names, _ := os.ReadDir(filepath.Join(dir, "store")); len(names) == 0 {
		return nil
	}
	s, err := store.Open(ctx, dir)
	if err != nil {
		return err
	}
	if err := vm.StopAll(s); err != nil {
		return err
	}
	if err := s.Close(); err != nil {
		return fmt.Errorf("%w; close what uses it, such as a shell that is in there, and try again", err)
	}
	return nil
}

func removeMatches(dir, pattern string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
