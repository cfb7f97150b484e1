package dirwatch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

const watchMask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_MOVE_SELF |
	unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

// addTree watches a directory, and if the watch is recursive, those under it.
// What a new directory holds was made before inotify could see it, and so is reported here.
func (w *Watch) addTree(dir string, isNew bool) error {
	full := filepath.Join(w.root, dir)
	id, err := unix.InotifyAddWatch(w.inotify, full, watchMask)
	if errors.Is(err, unix.ENOSPC) {
		return w.tooManyDirs()
	}
	if err != nil {
		return err
	}
	// A bind mount can show the root a second time, and the root must keep its name.
	if w.dirs[id] == "." {
		return nil
	}
	w.forget(id)
	if !w.dirsMemory.take(dir) {
		return w.tooManyDirs()
	}
	w.dirs[id] = dir
	if !w.options.Recursive {
		return nil
	}
	entries, err := os.ReadDir(full)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.addEntry(filepath.Join(dir, entry.Name()), entry, isNew); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watch) tooManyDirs() error {
	return core.Errorf(core.TooLarge,
		"there are too many directories to watch under %q; watch a smaller one, or stop other watches", w.root)
}

func (w *Watch) forget(id int) {
	if dir, isWatched := w.dirs[id]; isWatched {
		w.dirsMemory.release(dir)
		delete(w.dirs, id)
	}
}

func (w *Watch) addEntry(path string, entry fs.DirEntry, isNew bool) error {
	if isDraft, _ := w.options.Draft(entry.Name()); isDraft || w.options.Skip(path) {
		return nil
	}
	if isNew {
		if err := w.report(path, entry.IsDir(), history(entry)...); err != nil {
			return err
		}
	}
	if !entry.IsDir() {
		return nil
	}
	return w.addSubtree(path, isNew)
}

// history returns the changes that must have made an entry what it is.
func history(entry fs.DirEntry) []wire.ChangeKind {
	if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return []wire.ChangeKind{wire.Created, wire.Written}
	}
	return []wire.ChangeKind{wire.Created}
}

// addSubtree is addTree for a directory that may be gone by now. Its parent's watch reports that.
func (w *Watch) addSubtree(dir string, isNew bool) error {
	err := w.addTree(dir, isNew)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

// removeTree stops watching a directory that has been moved, perhaps out of the root, and those under it.
func (w *Watch) removeTree(dir string) {
	for id, path := range w.dirs {
		if path == dir || strings.HasPrefix(path, dir+"/") {
			_, _ = unix.InotifyRmWatch(w.inotify, uint32(id)) // it fails only if the directory is gone
			w.forget(id)
		}
	}
}
