package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"emberbox/core"
	"emberbox/internal/draft"
)

// WriteArchive has write fill a private file, which gets its name only when it is whole and on disk. "-" is stdout.
func (c Console) WriteArchive(name string, kind core.ArchiveKind, write func(io.Writer) error) (bytes int64, err error) {
	counted := &countingWriter{Writer: c.Stdout}
	if name == "-" {
		if IsTerminal(c.Stdout) {
			return 0, errors.New("binary output would fill the terminal; name a file, or pipe it to a program")
		}
		err = write(counted)
		return counted.total, err
	}
	if err := checkReplaceable(name, kind); err != nil {
		return 0, err
	}
	file, err := draft.New(name, 0o600)
	if err != nil {
		return 0, fmt.Errorf("write %s: %w", name, errors.Unwrap(err))
	}
	defer file.Discard()
	counted.Writer = file
	if err := write(counted); err != nil {
		return 0, err
	}
	if err := file.Commit(); err != nil {
		return 0, err
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	_ = dir.Sync() // Some network file systems refuse this.
	return counted.total, nil
}

// checkReplaceable keeps a slip of the hand from destroying anything but an earlier archive of the same kind.
func checkReplaceable(name string, kind core.ArchiveKind) error {
	info, err := os.Lstat(name)
	if err != nil {
		return nil // Making the file says what is wrong with its path.
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or give - for standard output", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(kind.Magic()))))
	if len(start) > 0 && string(start) != kind.Magic() {
		return fmt.Errorf("%s exists, and is not an Emberbox %s; choose another name", name, kind)
	}
	return nil
}

type countingWriter struct {
	io.Writer
	total int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.total += int64(n)
	return n, err
}

// ReadArchive gives read a file, or stdin for "-". A Ctrl-C ends a wait for more of it.
func (c Console) ReadArchive(ctx context.Context, name string, read func(io.Reader) error) error {
	source := c.Stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	} else if IsTerminal(source) {
		return errors.New("name the file, or pipe it in")
	}
	if file, ok := source.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory; name the file", name)
		}
	}
	in, out := io.Pipe()
	defer in.Close()
	stopWatching := context.AfterFunc(ctx, func() { out.CloseWithError(ctx.Err()) })
	defer stopWatching()
	go func() {
		_, err := io.Copy(out, source)
		out.CloseWithError(err)
	}()
	return read(in)
}
