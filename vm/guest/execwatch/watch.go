// Package execwatch calls a hook just before a program of a certain name starts, wherever it is installed and
// whoever starts it.
//
// The kernel holds each execve until the watcher has answered (fanotify). The watcher answers once for a program
// that has no hook, and is not asked about that file again. It never refuses a program: if a hook fails or takes
// too long, or the watcher dies, the program starts all the same.
//
// A process that watches must start no programs. Go holds a processor until a child's execve is over, and the
// watcher may need that processor to answer.
package execwatch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// hookLimit is the longest that a program waits for its hook.
const hookLimit = 10 * time.Second

// Hook prepares for a program's start. Several may run at once.
type Hook func(Launch) error

// Watcher watches the programs on one file system.
type Watcher struct {
	group int
	hooks map[string]Hook
}

// New watches the file system that holds dir, for programs whose files have the names of the hooks.
// From now on no program there starts until Serve is running.
func New(dir string, hooks map[string]Hook) (*Watcher, error) {
	const flags = unix.FAN_CLASS_CONTENT | unix.FAN_CLOEXEC | unix.FAN_REPORT_TID | unix.FAN_UNLIMITED_MARKS
	group, err := unix.FanotifyInit(flags, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	err = unix.FanotifyMark(group, unix.FAN_MARK_ADD|unix.FAN_MARK_FILESYSTEM, unix.FAN_OPEN_EXEC_PERM, unix.AT_FDCWD, dir)
	if err != nil {
		unix.Close(group)
		return nil, os.NewSyscallError("fanotify_mark", err)
	}
	return &Watcher{group: group, hooks: hooks}, nil
}

// Serve answers the kernel. It returns only when it cannot, and the process must then exit.
func (w *Watcher) Serve() error {
	// Without FAN_REPORT_FID every event has this size, so a read returns exactly one.
	buffer := make([]byte, unix.FAN_EVENT_METADATA_LEN)
	for {
		_, err := unix.Read(w.group, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return os.NewSyscallError("read fanotify", err)
		}
		var event unix.FanotifyEventMetadata
		if _, err := binary.Decode(buffer, binary.NativeEndian, &event); err != nil {
			return err
		}
		if event.Fd != unix.FAN_NOFD {
			w.handle(int(event.Fd), int(event.Pid))
		}
	}
}

func (w *Watcher) handle(program, thread int) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(program))
	// A file that is run through a detached mount has no name. Before 1.1.15 runc runs itself that way,
	// and it must not be ignored for that.
	if err != nil || path == "/" {
		w.allow(program)
		return
	}
	hook := w.hooks[filepath.Base(path)]
	if hook == nil {
		// An evictable mark does not keep the file's inode in memory. If marking fails, the kernel just asks again.
		const ignore = unix.FAN_MARK_ADD | unix.FAN_MARK_IGNORED_MASK | unix.FAN_MARK_EVICTABLE
		_ = unix.FanotifyMark(w.group, ignore, unix.FAN_OPEN_EXEC_PERM, program, "")
		w.allow(program)
		return
	}
	go func() {
		defer w.allow(program)
		var opened, named unix.Stat_t
		if unix.Fstat(program, &opened) != nil || unix.Stat(path, &named) != nil {
			return
		}
		// A container's program has a path that means something else out here.
		if opened.Dev != named.Dev || opened.Ino != named.Ino {
			return
		}
		launch := Launch{Program: path, owner: ids{int(opened.Uid), int(opened.Gid)}, thread: thread}
		if err := run(hook, launch); err != nil {
			log.Printf("before %s: %v", path, err)
		}
	}()
}

func run(hook Hook, launch Launch) error {
	result := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				result <- fmt.Errorf("the hook panicked: %v", p)
			}
		}()
		result <- hook(launch)
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(hookLimit):
		return fmt.Errorf("the hook took over %s", hookLimit)
	}
}

func (w *Watcher) allow(program int) {
	answer, _ := binary.Append(nil, binary.NativeEndian, unix.FanotifyResponse{Fd: int32(program), Response: unix.FAN_ALLOW})
	_, _ = unix.Write(w.group, answer) // it fails if the caller has been killed meanwhile
	unix.Close(program)
}
