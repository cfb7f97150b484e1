// Package buildcontext packs the files that a build may copy, and uploads them.
//
// The same files always give the same archive, so the server's copy can stand for it. A link is packed as a link, and is
// never followed out of the project.
package buildcontext

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/layers"
	"emberbox/template/oci/format"
)

// fixedTime stands for a time that would make equal contexts differ. Some archivers refuse one before 1980.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Archive is a packed context, in a temporary file. It must be closed.
type Archive struct {
	Digest string

	path  string
	bytes int64
	files int
}

// Close removes the temporary file.
func (a *Archive) Close() { _ = os.Remove(a.path) }

// Open returns the gzipped tar archive.
func (a *Archive) Open() (io.ReadCloser, error) { return os.Open(a.path) }

// Upload sends the archive, unless the server has it.
func (a *Archive) Upload(in command.Invocation) error {
	title := "The context of " + english.Plural(a.files, "file", "")
	return layers.Send(in, title, format.Part{Digest: a.Digest, Size: a.bytes, Open: a.Open})
}

// writer adds entries to an Archive.
type writer struct {
	tar      *tar.Writer
	timeless bool
	files    int
}

// write makes an archive of what fill adds. In a timeless one, files have no times of their own.
func write(timeless bool, fill func(*writer) error) (*Archive, error) {
	file, err := os.CreateTemp("", "emberbox-context-")
	if err != nil {
		return nil, err
	}
	a := &Archive{path: file.Name()}
	err = a.fill(file, timeless, fill)
	if err := errors.Join(err, file.Close()); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *Archive) fill(file *os.File, timeless bool, fill func(*writer) error) error {
	hash := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, hash), 64<<10)
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	w := &writer{tar: tar.NewWriter(zipped), timeless: timeless}
	if err := fill(w); err != nil {
		return err
	}
	for _, finish := range []func() error{w.tar.Close, zipped.Close, buffered.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	a.Digest, a.bytes, a.files = fmt.Sprintf("sha256:%x", hash.Sum(nil)), info.Size(), w.files
	return nil
}

// add writes an entry, of which it keeps the kind, the mode and a file's time. The content is read only for a file.
func (w *writer) add(name string, about *tar.Header, content io.Reader) error {
	header := &tar.Header{
		Format:   tar.FormatGNU, // Names stay plain bytes.
		Typeflag: about.Typeflag, Name: name, Linkname: about.Linkname,
		Mode: about.Mode & 0o7777, Size: about.Size, ModTime: about.ModTime.Truncate(time.Second),
	}
	// A directory's time changes with the files that are left out, too.
	if w.timeless || about.Typeflag == tar.TypeDir {
		header.ModTime = fixedTime
	}
	if about.Typeflag == tar.TypeDir {
		header.Name += "/"
	} else {
		w.files++
	}
	if err := w.tar.WriteHeader(header); err != nil || about.Typeflag != tar.TypeReg {
		return err
	}
	_, err := io.CopyN(w.tar, content, about.Size)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%q shrank while it was read; build again once nothing writes to it", name)
	}
	return err
}
