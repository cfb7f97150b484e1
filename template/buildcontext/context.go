// Package buildcontext reads a build's context: the tar archive of the user's files that a build may copy.
//
// The archive is a stranger's. It is only ever read as a stream, and nothing of it is unpacked on the host.
package buildcontext

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"emberbox/core"
	"emberbox/template/oci/format"
)

const (
	// maxNameBytes is Linux's limit on a path.
	maxNameBytes = 4096
	// maxIndexBytes bounds the names of all the entries together, which are held in memory.
	maxIndexBytes = 128 << 20
	// MaxArchiveBytes leaves room, beside the files, for the header and the padding of each entry.
	MaxArchiveBytes = core.MaxContextBytes + core.MaxContextEntries*2048
)

// Archive opens a context's tar archive, which may be compressed.
type Archive func() (io.ReadCloser, error)

// entry is a file, a directory or a link of a context.
type entry struct {
	name   string // clean, and relative to the context's top
	kind   byte
	mode   int64
	target string // of a link
	sum    [sha256.Size]byte
}

// Context is an archive that has been read once, and found whole and within the limits.
type Context struct {
	archive Archive
	entries []entry
	links   map[string]string // the target of each symbolic link
}

// Open reads through an archive. What is wrong with it is a core.BadRequest.
func Open(ctx context.Context, archive Archive) (*Context, error) {
	c := &Context{archive: archive, links: map[string]string{}}
	indexBytes := 0
	sums := map[string][sha256.Size]byte{} // by name, for hard links
	err := archive.walk(ctx, func(header *tar.Header, content io.Reader) error {
		indexBytes += len(header.Name) + len(header.Linkname)
		if indexBytes > maxIndexBytes {
			return ErrTooLarge
		}
		if header.Typeflag == tar.TypeSymlink {
			c.links[header.Name] = header.Linkname
		}
		found := entry{name: header.Name, kind: header.Typeflag, mode: header.Mode, target: header.Linkname}
		sum := sha256.New()
		if _, err := io.Copy(sum, content); err != nil {
			return damaged(err)
		}
		found.sum = [sha256.Size]byte(sum.Sum(nil))
		if found.kind == tar.TypeLink {
			found.sum = sums[found.target]
		}
		sums[found.name] = found.sum
		c.entries = append(c.entries, found)
		return nil
	})
	return c, err
}

// errFound ends a walk early.
var errFound = errors.New("found")

// ReadFile returns a small file of the archive, or fs.ErrNotExist.
func (a Archive) ReadFile(ctx context.Context, name string) ([]byte, error) {
	var text []byte
	err := a.walk(ctx, func(header *tar.Header, content io.Reader) (err error) {
		switch {
		case header.Name != path.Clean(name):
			return nil
		case header.Typeflag != tar.TypeReg:
			return core.Errorf(core.BadRequest, "%.200q in the context is a link or a directory; put the file itself there", name)
		case header.Size > core.MaxDockerfileBytes:
			return core.Errorf(core.BadRequest, "%.200q is over %d KiB; move its long parts into other files",
				name, core.MaxDockerfileBytes>>10)
		}
		text, err = io.ReadAll(content)
		if err != nil {
			return damaged(err)
		}
		return errFound
	})
	switch {
	case errors.Is(err, errFound):
		return text, nil
	case err != nil:
		return nil, err
	}
	return nil, fs.ErrNotExist
}

// walk visits each entry but the top directory, with clean names. It refuses an archive that is over the limits.
func (a Archive) walk(ctx context.Context, visit func(*tar.Header, io.Reader) error) error {
	stored, err := a()
	if err != nil {
		return err
	}
	defer stored.Close()
	plain, err := format.Decompress(stored)
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	reader := tar.NewReader(io.LimitReader(plain, MaxArchiveBytes))
	var bytes int64
	for count := 1; ctx.Err() == nil; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(err)
		}
		if header.Size > core.MaxContextBytes-bytes || count > core.MaxContextEntries {
			return ErrTooLarge
		}
		bytes += header.Size
		if header.Typeflag == tar.TypeXGlobalHeader || path.Clean(header.Name) == "." {
			continue
		}
		if err := clean(header); err != nil {
			return err
		}
		if err := visit(header, reader); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// ErrTooLarge is the error for a context that is over a limit.
var ErrTooLarge = core.Errorf(core.BadRequest,
	"a context may have %s in %s files; list what the build does not need in .dockerignore",
	humanize.IBytes(core.MaxContextBytes), humanize.Comma(core.MaxContextEntries))

func damaged(err error) error {
	return core.Errorf(core.BadRequest, "the context is not a whole tar archive (%v); make it again with tar -c", err)
}

// clean gives an entry its shortest name, and refuses one that no context may have.
func clean(header *tar.Header) error {
	header.Name = path.Clean(header.Name)
	inside := filepath.IsLocal(header.Name)
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeDir, tar.TypeSymlink:
	case tar.TypeGNUSparse:
		header.Typeflag = tar.TypeReg
	case tar.TypeLink:
		header.Linkname = path.Clean(header.Linkname)
		inside = inside && filepath.IsLocal(header.Linkname)
	default:
		return core.Errorf(core.BadRequest,
			"%.200q in the context is not a file, a directory or a link; leave it out", header.Name)
	}
	switch {
	case len(header.Name) > maxNameBytes || len(header.Linkname) > maxNameBytes:
		return core.Errorf(core.BadRequest,
			"%.200q in the context has a path of over %d bytes; leave it out", header.Name, maxNameBytes)
	case !inside:
		return core.Errorf(core.BadRequest, "%.200q lies outside the context; make the archive with relative names", header.Name)
	}
	return nil
}

// Empty returns the context of a build that was given none.
func Empty() *Context {
	return &Context{archive: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }}
}
