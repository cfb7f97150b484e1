package oci

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/internal/fsync"
	"emberbox/template/oci/format"
)

// Cache is one team's blobs, as files named by digest in Dir, which is made on
// demand. Several values with the same Dir may be used at once.
type Cache struct {
	Dir string
	// Room is asked before bytes are written to the store, and may refuse. Release is called when they are written.
	Room func(ctx context.Context, bytes int64) (release func(), err error)
}

// uses keeps Collect from removing a blob that somebody has begun to use since Collect read its time.
var uses sync.Mutex

var (
	errMismatch = errors.New("the content does not match its digest")
	errOverlong = errors.New("the content is too long")
)

func (c Cache) path(digest string) string { return filepath.Join(c.Dir, digest) }

func (c Cache) reserve(ctx context.Context, bytes int64) (release func(), err error) {
	if c.Room == nil {
		return func() {}, nil
	}
	return c.Room(ctx, bytes)
}

func matches(sum hash.Hash, digest string) bool {
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)) == digest
}

// Put stores a blob, whole or not at all. A malformed or wrong digest is a BadRequest.
func (c Cache) Put(ctx context.Context, digest string, content io.Reader) error {
	if !format.IsDigest(digest) {
		return core.Errorf(core.BadRequest,
			"%q is not a digest, which is sha256: and 64 lower-case hex digits", format.Excerpt(digest))
	}
	err := c.put(ctx, digest, content, MaxImageBytes)
	switch {
	case errors.Is(err, errMismatch):
		return core.Errorf(core.BadRequest,
			"the content does not have the digest %s; save the image and upload it again", digest)
	case errors.Is(err, errOverlong):
		return tooLarge(MaxImageBytes)
	}
	return err
}

func (c Cache) put(ctx context.Context, digest string, content io.Reader, most int64) error {
	_, err := c.putAny(ctx, digest, content, most)
	return err
}

// putAny stores a blob under its digest, which must be the wanted one unless that is empty.
func (c Cache) putAny(ctx context.Context, wanted string, content io.Reader, most int64) (digest string, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(c.Dir, ".draft-")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name()) // Collect removes what this cannot.
	defer draft.Close()
	sum := sha256.New()
	if err := c.copyWithRoom(ctx, io.MultiWriter(draft, sum), content, most); err != nil {
		return "", err
	}
	if wanted != "" && !matches(sum, wanted) {
		return "", errMismatch
	}
	if err := draft.Sync(); err != nil {
		return "", err
	}
	digest = fmt.Sprintf("sha256:%x", sum.Sum(nil))
	if err := os.Rename(draft.Name(), c.path(digest)); err != nil {
		return "", err
	}
	return digest, fsync.Paths(c.Dir)
}

// copyWithRoom copies up to most bytes, and asks for room as it goes.
func (c Cache) copyWithRoom(ctx context.Context, to io.Writer, content io.Reader, most int64) error {
	source := bufio.NewReader(cancellable{ctx, content})
	for {
		_, err := source.Peek(1)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if most <= 0 {
			return errOverlong
		}
		step := min(most, roomStep)
		release, err := c.reserve(ctx, step)
		if err != nil {
			return err
		}
		written, err := io.Copy(to, io.LimitReader(source, step))
		release()
		if err != nil {
			return err
		}
		most -= written
	}
}

// Has reports whether a blob is there, and counts as a use of it.
func (c Cache) Has(digest string) bool {
	uses.Lock()
	defer uses.Unlock()
	return format.IsDigest(digest) && os.Chtimes(c.path(digest), time.Time{}, time.Now()) == nil
}

// document reads a small blob. It removes a damaged blob, and reports that as fs.ErrNotExist.
func (c Cache) document(digest string) ([]byte, error) {
	if !format.IsDigest(digest) {
		return nil, fs.ErrNotExist
	}
	file, err := os.Open(c.path(digest))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := format.ReadDocument(file)
	if err == nil && format.DigestOf(content) != digest {
		return nil, errors.Join(fs.ErrNotExist, os.Remove(file.Name()))
	}
	return content, err
}

// Collect removes the blobs and abandoned drafts not used since a time, except those of the uploaded images named.
func (c Cache) Collect(unusedSince time.Time, keptUploads []string) error {
	kept := map[string]bool{}
	for _, id := range keptUploads {
		kept[id] = true
		content, err := c.document(id)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && core.CodeOf(err) == core.Internal {
			return err
		}
		// A blob that is missing, or is no image's config, has no layers to keep.
		if image, err := format.ParseConfig(content); err == nil {
			for _, layer := range image.Layers {
				kept[layer] = true
			}
		}
	}
	entries, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !kept[entry.Name()] {
			err = errors.Join(err, removeUnused(c.path(entry.Name()), unusedSince))
		}
	}
	return err
}

func removeUnused(path string, since time.Time) error {
	uses.Lock()
	defer uses.Unlock()
	info, err := os.Lstat(path)
	if err == nil && info.ModTime().Before(since) {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
