package oci

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/go-archive"
	"github.com/moby/go-archive/chrootarchive"

	"emberbox/core"
	"emberbox/template/oci/format"
)

const (
	xattrRecord = "SCHILY.xattr."
	// maxXattrBytes is what fits in the one block that ext4 gives a file for them.
	maxXattrBytes = 4000
	// pipeBytes is buffered at each end of the pipe, since waking the other thread costs more than making a small file.
	pipeBytes = 256 << 10
)

// apply lays an uncompressed layer over the tree. Docker's code does that, on a thread of its own
// whose root is the tree and whose umask is 0. It sees only headers that vet has written.
func (t *tree) apply(ctx context.Context, layer io.Reader) error {
	reader, writer := io.Pipe()
	vetted := make(chan error, 1)
	go func() {
		err := t.vet(ctx, layer, writer)
		writer.CloseWithError(err)
		vetted <- err
	}()
	buffered := bufio.NewReaderSize(reader, pipeBytes)
	confined := false // Docker's code reads only once it is inside the tree
	_, err := chrootarchive.ApplyUncompressedLayer(t.dir, readerFunc(func(p []byte) (int, error) {
		confined = true
		return buffered.Read(p)
	}), &archive.TarOptions{BestEffortXattrs: true})
	reader.Close()
	refusal := <-vetted
	switch {
	case refusal != nil && !errors.Is(refusal, io.ErrClosedPipe):
		return refusal
	case errors.Is(err, syscall.ENOSPC):
		return core.Errorf(core.NoCapacity, "the server ran out of disk space while it unpacked the image; try again later")
	case err == nil || !confined || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EMFILE):
		return err
	}
	// From inside the tree, no error can name a path of the host.
	return core.Errorf(core.ImageUnsafe,
		"a layer of the image cannot be unpacked: %s; build the image again", format.Excerpt(err.Error()))
}

func unreadable(err error) error {
	return core.Errorf(core.ImageUnsafe,
		"a layer of the image is not a valid tar archive, plain or in gzip or zstd: %s; build the image again",
		format.Excerpt(err.Error()))
}

// vet copies a layer, entry by entry, as far as it is safe and within the budget.
func (t *tree) vet(ctx context.Context, layer io.Reader, pipe *io.PipeWriter) error {
	buffered := bufio.NewWriterSize(pipe, pipeBytes)
	in, out := tar.NewReader(layer), tar.NewWriter(buffered)
	settle := func() error {
		if err := out.Flush(); err != nil {
			return err
		}
		if err := buffered.Flush(); err != nil {
			return err
		}
		// An empty write returns once the other end is back for the next header.
		_, err := pipe.Write(nil)
		return err
	}
	devices := map[string]bool{}
	buffer := make([]byte, 128<<10)
	var lastDir string
	held := memory{tree: t.dir, settle: settle}
	for {
		original, err := in.Next()
		if errors.Is(err, io.EOF) {
			if err := out.Close(); err != nil {
				return err
			}
			return buffered.Flush()
		}
		if err != nil {
			return unreadable(err)
		}
		header, err := cleanHeader(original, devices)
		if err != nil {
			return err
		}
		if header == nil {
			if err := t.charge(ctx, 0, settle); err != nil {
				return err
			}
			continue
		}
		if header.Size > t.limit {
			return tooLarge(t.limit)
		}
		bytes := fileBytes(path.Base(header.Name), header.Size) + impliedBytes(lastDir, header.Name)
		if len(header.PAXRecords) > 0 {
			bytes += blockBytes
		}
		if err := t.charge(ctx, bytes, settle); err != nil {
			return err
		}
		if err := held.charge(header); err != nil {
			return err
		}
		lastDir = path.Dir(header.Name)
		if header.Typeflag == tar.TypeDir {
			lastDir = header.Name
		}
		err = out.WriteHeader(header)
		if err == nil && header.Size > 0 {
			_, err = io.CopyBuffer(out, in, buffer)
		}
		if errors.Is(err, io.ErrClosedPipe) {
			return err
		} else if err != nil {
			return unreadable(err)
		}
	}
}

// impliedBytes is the cost of an entry's parents, if only the last entry's exist.
func impliedBytes(lastDir, name string) (bytes int64) {
	for dir := path.Dir(name); dir != "." && !strings.HasPrefix(lastDir+"/", dir+"/"); dir = path.Dir(dir) {
		bytes += fileBytes(path.Base(dir), 0)
	}
	return bytes
}

// cleanHeader returns what is kept of a header, which may be nothing. devices remembers the layer's device nodes.
func cleanHeader(h *tar.Header, devices map[string]bool) (*tar.Header, error) {
	name := format.Rooted(h.Name)
	removed, whiteout := strings.CutPrefix(path.Base(name), archive.WhiteoutPrefix)
	switch {
	case h.Typeflag == tar.TypeXGlobalHeader || name == ".":
		return nil, nil
	case !filepath.IsLocal(name):
		return nil, unsafeEntry(h.Name, "is outside the image")
	case whiteout && (removed == "" || removed == "." || removed == ".."):
		return nil, unsafeEntry(h.Name, "is a whiteout of no file")
	case strings.HasPrefix(name, archive.WhiteoutMetaPrefix) && name != archive.WhiteoutOpaqueDir:
		// These are AUFS's own files. Each link to such a file would be a copy, at no charge.
		return nil, nil
	case h.Uid < 0 || h.Gid < 0 || h.Uid >= math.MaxUint32 || h.Gid >= math.MaxUint32:
		return nil, unsafeEntry(h.Name, "has an impossible owner")
	}
	if err := checkLength(name); err != nil {
		return nil, err
	}
	clean := &tar.Header{
		Format: tar.FormatPAX, Typeflag: h.Typeflag, Name: name, Mode: h.Mode & 0o7777,
		Uid: h.Uid, Gid: h.Gid, ModTime: h.ModTime, AccessTime: h.AccessTime,
	}
	delete(devices, name)
	switch target := format.Rooted(h.Linkname); {
	case whiteout:
		return &tar.Header{Typeflag: tar.TypeReg, Name: name}, nil
	case h.Typeflag == tar.TypeChar || h.Typeflag == tar.TypeBlock || h.Typeflag == tar.TypeLink && devices[target]:
		if len(devices) < 1<<14 {
			devices[name] = true
		}
		// The device is left out, but a whiteout still hides what a lower layer has there.
		hiding := path.Join(path.Dir(name), archive.WhiteoutPrefix+path.Base(name))
		return &tar.Header{Typeflag: tar.TypeReg, Name: hiding}, nil
	case h.Typeflag == tar.TypeSymlink:
		clean.Linkname = h.Linkname
		return clean, nil
	case h.Typeflag == tar.TypeFifo:
		return clean, nil
	case h.Typeflag == tar.TypeLink:
		if !filepath.IsLocal(target) {
			return nil, unsafeEntry(h.Name, "is a hard link to something outside the image")
		}
		clean.Linkname = target
	case h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeCont || h.Typeflag == tar.TypeGNUSparse:
		clean.Typeflag = tar.TypeReg
		clean.Size = h.Size
	case h.Typeflag != tar.TypeDir:
		return nil, unsafeEntry(h.Name, "is of an unknown type")
	}
	return clean, copyXattrs(h, clean)
}

// isHarmlessXattr is false for the attributes that would mean something to the host, such as trusted.* and security labels.
func isHarmlessXattr(key string) bool {
	return strings.HasPrefix(key, "user.") || key == "security.capability" ||
		key == "system.posix_acl_access" || key == "system.posix_acl_default"
}

// copyXattrs copies a header's harmless extended attributes.
func copyXattrs(from, to *tar.Header) error {
	to.PAXRecords = map[string]string{}
	bytes := 0
	for record, value := range from.PAXRecords {
		key, ok := strings.CutPrefix(record, xattrRecord)
		if ok && isHarmlessXattr(key) {
			to.PAXRecords[record] = value
			bytes += len(key) + len(value) + 24
		}
	}
	if bytes > maxXattrBytes {
		return unsafeEntry(from.Name, "has more extended attributes than ext4 holds")
	}
	return nil
}
