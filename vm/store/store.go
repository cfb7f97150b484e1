// Package store keeps disks and snapshots as flat files on a file system that can reflink.
//
// No file depends on another: copies share blocks or are hard links, so removing
// one harms none. Whatever has a name is complete, because it is built in tmp/ and
// renamed. The store never reads inside a disk, which a guest may have crafted.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"emberbox/internal/fsync"
)

// Area is one of the store's directories.
type Area string

// The areas, and what each holds.
const (
	Disks     Area = "disks"     // each sandbox's live disk
	Origins   Area = "origins"   // the disk that each sandbox began with
	Logs      Area = "logs"      // what each sandbox has printed
	Images    Area = "images"    // snapshots of every kind
	Machines  Area = "machines"  // the jail of each running VM
	Shared    Area = "shared"    // kernels and the base template
	Templates Area = "templates" // the disk of each build that is in use
	Builds    Area = "builds"    // the log of each build
	Stages    Area = "stages"    // the step cache: a build's disk after each of its steps
	Layers    Area = "layers"    // each team's cache of images
	Packages  Area = "packages"  // the agents' programs
	VMMs      Area = "vmm"       // each version of Firecracker that has run here
	Aside     Area = "set-aside" // what may be somebody's work, but has no owner
	tmp       Area = "tmp"
)

var areas = []Area{
	Disks, Origins, Logs, Images, Machines, Shared, Templates, Builds, Stages, Layers, Packages, VMMs, Aside, tmp,
}

// Store is the store of one data directory. Only one process may have it open.
type Store struct {
	// InstallID ties the store to its database.
	InstallID string

	root   string
	volume *volume // nil where the data directory can reflink by itself

	growing sync.Mutex
}

// Open opens the store in dataDir, or makes it.
func Open(ctx context.Context, dataDir string) (*Store, error) {
	s := &Store{root: filepath.Join(dataDir, "store")}
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return nil, err
	}
	if image := s.root + ".xfs"; exists(image) || !canReflink(s.root) {
		if !exists(image) && exists(s.idFile()) {
			return nil, fmt.Errorf("%s is on a file system that cannot reflink; "+
				"move the data directory back to XFS or Btrfs", s.root)
		}
		s.volume = &volume{image: image, mountPoint: s.root}
		if err := s.volume.mount(ctx); err != nil {
			return nil, fmt.Errorf("mount the store: %w", err)
		}
	}
	if err := s.prepare(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenUnmounted is Open for a store in which nothing is cloned, such as that of tests with no VM.
// It mounts no image, and so needs neither root nor a file system that can reflink.
func OpenUnmounted(dataDir string) (*Store, error) {
	s := &Store{root: filepath.Join(dataDir, "store")}
	if image := s.root + ".xfs"; exists(image) {
		return nil, fmt.Errorf("the store is in %s, and must be mounted", image)
	}
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) idFile() string { return filepath.Join(s.root, "install-id") }

func (s *Store) prepare() error {
	// Files inside are readable by VMMs, which must reach only their own.
	if err := os.Chmod(s.root, 0o700); err != nil {
		return err
	}
	if err := os.RemoveAll(s.Path(tmp, "")); err != nil {
		return err
	}
	for _, area := range areas {
		if err := os.MkdirAll(s.Path(area, ""), 0o700); err != nil {
			return err
		}
	}
	if !exists(s.idFile()) {
		if err := renameio.WriteFile(s.idFile(), []byte(uuid.NewString()+"\n"), 0o600); err != nil {
			return err
		}
	}
	id, err := os.ReadFile(s.idFile())
	if err != nil {
		return err
	}
	s.InstallID = strings.TrimSpace(string(id))
	return fsync.Paths(s.root)
}

// InUse reports whether any VM has a jail in the store.
func (s *Store) InUse() bool {
	jails, _ := s.Names(Machines)
	return len(jails) > 0
}

// Close unmounts the store's image, unless VMs still run from it.
func (s *Store) Close() error {
	if s.volume == nil || s.InUse() {
		return nil
	}
	return s.volume.unmount()
}

// Path is where an area keeps name.
func (s *Store) Path(area Area, name string) string {
	return filepath.Join(s.root, string(area), name)
}

// Has reports whether an area holds name.
func (s *Store) Has(area Area, name string) bool { return exists(s.Path(area, name)) }

// Touch notes that name is in use, and reports whether the area holds it.
func (s *Store) Touch(area Area, name string) bool {
	return os.Chtimes(s.Path(area, name), time.Time{}, time.Now()) == nil || s.Has(area, name)
}

// Touched is when name was made or last touched. It is zero if the area lacks it.
func (s *Store) Touched(area Area, name string) time.Time {
	info, err := os.Stat(s.Path(area, name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Names lists an area.
func (s *Store) Names(area Area) ([]string, error) {
	entries, err := os.ReadDir(s.Path(area, ""))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Put makes a file or directory at the path given to build, syncs it and then
// names it. It replaces an older file, but not a directory.
func (s *Store) Put(area Area, name string, build func(path string) error) error {
	return s.put(area, name, build, fsync.Paths)
}

// PutScratch is Put without the syncing, for what is worthless after a crash.
func (s *Store) PutScratch(area Area, name string, build func(path string) error) error {
	return s.put(area, name, build, func(...string) error { return nil })
}

func (s *Store) put(area Area, name string, build func(path string) error, sync func(...string) error) error {
	draft := s.Path(tmp, uuid.NewString())
	defer os.RemoveAll(draft)
	if err := build(draft); err != nil {
		return err
	}
	// Files that are synced side by side share the disk's flushes.
	var syncing errgroup.Group
	syncing.SetLimit(8)
	walkErr := filepath.WalkDir(draft, func(path string, _ fs.DirEntry, err error) error {
		syncing.Go(func() error { return sync(path) })
		return err
	})
	syncErr := syncing.Wait()
	if err := errors.Join(walkErr, syncErr); err != nil {
		return err
	}
	if err := os.Rename(draft, s.Path(area, name)); err != nil {
		return err
	}
	return sync(s.Path(area, ""))
}

// Remove deletes name, if it exists. A crash leaves all of it or none.
func (s *Store) Remove(area Area, name string) error {
	if name == "" {
		return fmt.Errorf("remove from %s: no name", area)
	}
	doomed := s.Path(tmp, uuid.NewString())
	if err := os.Rename(s.Path(area, name), doomed); err != nil {
		if !s.Has(area, name) {
			return nil
		}
		// Even a rename needs room. A full store gets some by deleting in place.
		doomed = s.Path(area, name)
	}
	return os.RemoveAll(doomed)
}

// SetAside moves name, if it exists, to where nothing will use or delete it, and returns that path.
func (s *Store) SetAside(area Area, name string) (string, error) {
	if !s.Has(area, name) {
		return "", nil
	}
	path := s.Path(Aside, time.Now().UTC().Format("20060102T150405.000")+"-"+string(area)+"-"+name)
	return path, os.Rename(s.Path(area, name), path)
}
