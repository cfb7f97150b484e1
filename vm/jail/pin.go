package jail

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Pin is a hold on a file by identity rather than by name. Its path is short
// enough for a socket's address, and a VMM cannot point it elsewhere.
type Pin struct{ file *os.File }

// NewPin pins the file at path, which must be of the given type, such as os.ModeSocket.
func NewPin(path string, kind os.FileMode) (Pin, error) {
	file, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return Pin{}, err
	}
	if info, err := file.Stat(); err != nil || info.Mode().Type() != kind {
		file.Close()
		return Pin{}, fmt.Errorf("%s is not the kind of file that it should be", path)
	}
	return Pin{file}, nil
}

// Path names the pinned file until Close.
func (p Pin) Path() string { return fmt.Sprintf("/proc/self/fd/%d", p.file.Fd()) }

// Close lets go of the file.
func (p Pin) Close() { p.file.Close() }
