package firecracker

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"emberbox/vm"
	"emberbox/vm/store"
)

// The files that a VMM writes a snapshot into. With its disk, they are all that it can write.
const (
	lentState  = "next-state"
	lentMemory = "next-memory"
)

// jailRoot is the directory that the jailer will make the VMM's root.
func jailRoot(cell *vm.Cell) string { return cell.File(filepath.Join(Name, jailID, "root")) }

// lockJail takes back what the jailer gave to the VMM's user: the jail's directories and its copy of the program.
// The VMM has made its socket by now, and can then make no other file.
func lockJail(cell *vm.Cell) error {
	// Each directory comes before what it holds, so that a VMM cannot swap a name once it has been checked.
	for _, name := range []string{".", "dev", "dev/net", "run", Name} {
		if err := takeBack(filepath.Join(jailRoot(cell), name)); err != nil {
			return fmt.Errorf("lock the jail: %w", err)
		}
	}
	return nil
}

func takeBack(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chown(0, 0); err != nil {
		return err
	}
	return file.Chmod(0o555)
}

// lend gives the VMM an empty file to write, in its jail. It is the same file each time: a VMM could keep every
// new one open, and fill them all.
func lend(cell *vm.Cell, name string) (*os.File, error) {
	file, err := os.OpenFile(cell.File(name), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err := linkIntoJail(cell, file, name); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func linkIntoJail(cell *vm.Cell, file *os.File, name string) error {
	if err := file.Chown(cell.UID, cell.UID); err != nil {
		return err
	}
	// The file is read through its name outside the jail, so nothing that is found under this one is trusted.
	if err := os.Remove(filepath.Join(jailRoot(cell), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return store.LinkAll(cell.Dir, jailRoot(cell), name)
}

// emptyLent frees the blocks that the last snapshot left in the lent files.
func emptyLent(cell *vm.Cell) {
	for _, name := range []string{lentState, lentMemory} {
		if err := os.Truncate(cell.File(name), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("failed to empty a VMM's scratch file", "error", err)
		}
	}
}
