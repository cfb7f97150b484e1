package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// extentUnplaced has FIEMAP_EXTENT_UNKNOWN and FIEMAP_EXTENT_NOT_ALIGNED. Such an extent has no address of its own:
	// it has not been written out yet, or lies among the file system's own data.
	extentUnplaced = 0x2 | 0x100
	// firstMadeUpAddress is past the end of any device.
	firstMadeUpAddress = 1 << 63
)

// Run is a stretch of bytes on the store's device. Files that share blocks have runs that overlap.
type Run struct{ Start, Length uint64 }

// Mapper finds where files lie. Bytes that have no place yet get a made-up one, which it gives to no other bytes.
// The zero value is ready, for one goroutine.
type Mapper struct {
	batch  fiemap
	madeUp uint64
}

// Runs returns the runs of all regular files at or under some paths. A file that goes meanwhile has none.
func (m *Mapper) Runs(paths ...string) (runs []Run, err error) {
	seen := map[uint64]bool{} // by inode
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			runs, err = m.appendRuns(runs, path, seen)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	for _, path := range paths {
		if err := filepath.WalkDir(path, visit); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

func (m *Mapper) appendRuns(runs []Run, path string, seen map[uint64]bool) ([]Run, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return runs, err
	}
	defer file.Close()
	var info unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &info); err != nil || seen[info.Ino] {
		return runs, err
	}
	seen[info.Ino] = true
	err = m.batch.each(file, func(e extent) {
		if e.flags&extentUnplaced != 0 {
			runs = append(runs, m.makeUp(e.length))
		} else {
			runs = append(runs, Run{Start: e.physical, Length: e.length})
		}
	})
	// A file system that cannot map files cannot share their blocks either.
	if errors.Is(err, unix.EOPNOTSUPP) {
		return append(runs, m.makeUp(uint64(info.Blocks)*512)), nil
	}
	return runs, err
}

func (m *Mapper) makeUp(length uint64) Run {
	run := Run{Start: firstMadeUpAddress + m.madeUp, Length: length}
	m.madeUp += length
	return run
}
