package dirwatch

import (
	"encoding/binary"
	"path/filepath"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// kinds has the kind of change for each of inotify's events about a directory's entries.
var kinds = map[uint32]wire.ChangeKind{
	unix.IN_CREATE:     wire.Created,
	unix.IN_MOVED_TO:   wire.Created,
	unix.IN_MODIFY:     wire.Written,
	unix.IN_DELETE:     wire.Removed,
	unix.IN_MOVED_FROM: wire.Renamed,
	unix.IN_ATTRIB:     wire.AttributesChanged,
}

// movedDraft is the draft that was last renamed. The event for its new name has the same cookie.
type movedDraft struct {
	cookie   uint32
	replaces bool
}

// handleAll takes what one read of inotify gave.
func (w *Watch) handleAll(events []byte) error {
	for len(events) > 0 {
		var event unix.InotifyEvent
		size, err := binary.Decode(events, binary.NativeEndian, &event)
		if err != nil {
			return err
		}
		name := unix.ByteSliceToString(events[size:][:event.Len])
		events = events[size+int(event.Len):]
		if err := w.handle(event, name); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watch) handle(event unix.InotifyEvent, name string) error {
	dir, isWatched := w.dirs[int(event.Wd)]
	switch {
	case event.Mask&unix.IN_Q_OVERFLOW != 0:
		return errOverflow
	case !isWatched:
		return nil
	case name != "":
		return w.handleEntry(event, filepath.Join(dir, name))
	case dir == "." && event.Mask&(unix.IN_MOVE_SELF|unix.IN_IGNORED) != 0:
		return w.errRootGone()
	case event.Mask&unix.IN_IGNORED != 0:
		w.forget(int(event.Wd))
	}
	return nil
}

func (w *Watch) errRootGone() error {
	return core.Errorf(core.NotFound, "the watch has ended, because %q was removed or moved", w.root)
}

func (w *Watch) handleEntry(event unix.InotifyEvent, path string) error {
	isDir := event.Mask&unix.IN_ISDIR != 0
	what := event.Mask &^ unix.IN_ISDIR
	if isDraft, replaces := w.options.Draft(filepath.Base(path)); isDraft {
		if what == unix.IN_MOVED_FROM {
			w.draft = movedDraft{cookie: event.Cookie, replaces: replaces}
		}
		return nil
	}
	if w.options.Skip(path) {
		return nil
	}
	if what == unix.IN_MOVED_TO && event.Cookie == w.draft.cookie {
		if w.draft.replaces {
			return w.report(path, false, wire.Written)
		}
		return w.report(path, false, wire.Created, wire.AttributesChanged, wire.Written)
	}
	if err := w.report(path, isDir, kinds[what]); err != nil {
		return err
	}
	if !isDir || !w.options.Recursive {
		return nil
	}
	switch what {
	case unix.IN_MOVED_FROM:
		w.removeTree(path)
	case unix.IN_CREATE, unix.IN_MOVED_TO:
		return w.addSubtree(path, what == unix.IN_CREATE)
	}
	return nil
}
