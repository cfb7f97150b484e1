// Package fsync makes what has been written safe from a power cut.
package fsync

import (
	"errors"
	"os"
)

// Paths syncs files and directories, in order. A new name is safe only once its directory has been synced.
func Paths(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
