// Package dirwatch reports changes under a directory, from inotify.
//
// A watch never drops a change in silence. When it cannot keep up, or its directory goes, it ends with an error that
// says so, after the changes that came before. Links are not followed, except for the directory itself.
//
// It is not built on fsnotify, which has no recursion and cannot say when it has delivered all that has happened.
package dirwatch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// MaxPending is how many changes may wait to be taken. One more ends the watch.
const MaxPending = 50_000

// Options say what to watch.
type Options struct {
	Recursive bool
	// Skip reports whether to leave out a path within the directory, with all that is under it.
	Skip func(path string) bool
	// Draft reports whether a file with this name is an upload in progress, and whether it will replace another file.
	// A draft's changes are reported only once it has its final name, and under that name.
	Draft func(name string) (isDraft, replaces bool)
}

// Watch gathers the changes under one directory.
type Watch struct {
	root    string
	watched os.FileInfo // the directory that was at root
	options Options
	file    *os.File
	raw     syscall.RawConn
	// news has a value when there may be something to take.
	news chan struct{}

	mu sync.Mutex
	// inotify is the file's descriptor, which is valid only inside a call of raw.
	inotify int
	buffer  []byte
	// dirs has the path within the root of each of inotify's watches.
	dirs    map[int]string
	draft   movedDraft
	pending []wire.Change

	dirsMemory, pendingMemory allowance
	// ended is why no more changes will come.
	ended error
}

// Start watches a directory. The caller must close the watch.
func Start(dir string, options Options) (*Watch, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	watched, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if errors.Is(err, unix.EMFILE) {
		return nil, core.Errorf(core.TooLarge,
			"the sandbox's programs watch too much already; stop some, or raise fs.inotify.max_user_instances in it")
	}
	if err != nil {
		return nil, err
	}
	w := &Watch{
		root: root, watched: watched, options: options, file: os.NewFile(uintptr(inotify), "inotify"),
		news: make(chan struct{}, 1), inotify: inotify, buffer: make([]byte, 16<<10), dirs: map[int]string{},
	}
	w.raw, err = w.file.SyscallConn()
	if err == nil {
		err = w.addTree(".", false)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	// New directories must be watched at once, however seldom changes are taken. Closing the file ends this.
	go func() { _ = w.raw.Read(func(uintptr) bool { return w.gather() }) }()
	return w, nil
}

// Close ends the watch.
func (w *Watch) Close() {
	// This waits for the goroutine that gathers.
	w.file.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dirs = nil
	w.pending = nil
	w.dirsMemory.releaseAll()
	w.pendingMemory.releaseAll()
}

// Take returns every change that was made before the call and has not been taken yet. If there is none, it waits for one
// until ctx is done, which is no error. Once a watch has ended and has no changes left, it returns why.
func (w *Watch) Take(ctx context.Context) ([]wire.Change, error) {
	for {
		changes, err := w.takeNow()
		if len(changes) > 0 || err != nil {
			return changes, err
		}
		select {
		case <-w.news:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func (w *Watch) takeNow() ([]wire.Change, error) {
	// Linux tells of no removal while a program is still in the directory, and of no rename of a directory above it.
	there, err := os.Stat(w.root)
	isGone := errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(there, w.watched)

	if err := w.raw.Control(func(uintptr) { w.gather() }); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := w.pending
	if len(changes) == 0 && w.ended == nil && isGone {
		return nil, w.errRootGone()
	}
	if len(changes) == 0 {
		return nil, w.ended
	}
	w.pending = nil
	w.pendingMemory.releaseAll()
	return changes, nil
}

// gather reads what the kernel has now, and reports whether the watch has ended.
// It leaves what comes meanwhile, so that a program which never stops writing cannot keep Take waiting.
func (w *Watch) gather() (ended bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	queued, err := unix.IoctlGetUint32(w.inotify, unix.TIOCINQ)
	if err != nil {
		w.ended = err
	}
	for left := int(queued); left > 0 && w.ended == nil; {
		size, err := unix.Read(w.inotify, w.buffer)
		left -= size
		if err == nil {
			err = w.handleAll(w.buffer[:size])
		}
		w.ended = err
		select {
		case w.news <- struct{}{}:
		default:
		}
	}
	return w.ended != nil
}

var errOverflow = core.Errorf(core.TooLarge,
	"the watch has ended, because files changed faster than their changes were read; list the directory, and watch it again")

// report queues changes of one file. A change that repeats the last one adds nothing.
func (w *Watch) report(path string, isDir bool, kinds ...wire.ChangeKind) error {
	for _, kind := range kinds {
		change := wire.Change{Kind: kind, Path: wire.Raw(path), IsDir: isDir}
		if len(w.pending) > 0 && w.pending[len(w.pending)-1] == change {
			continue
		}
		if len(w.pending) == MaxPending || !w.pendingMemory.take(path) {
			return errOverflow
		}
		w.pending = append(w.pending, change)
	}
	return nil
}
