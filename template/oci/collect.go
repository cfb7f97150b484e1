package oci

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/template/oci/format"
)

// MaxCacheBytes is what a team's cache keeps of the blobs that are not in use, beside its uploads.
const MaxCacheBytes = 20 * core.GiB

// Collect removes the blobs and abandoned drafts not used since a time, except those of the uploads named.
func (c Cache) Collect(unusedSince time.Time, keptUploads []string) error {
	return c.Trim(0, unusedSince, keptUploads)
}

// Trim is Collect that spares the blobs which were used last, as far as they fit in some bytes.
func (c Cache) Trim(bytes int64, unusedSince time.Time, keptUploads []string) error {
	kept, err := c.partsOf(keptUploads)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var blobs []fs.FileInfo
	for _, entry := range entries {
		// A blob that has no info has just been removed.
		if info, infoErr := entry.Info(); infoErr == nil && !kept[entry.Name()] {
			blobs = append(blobs, info)
		}
	}
	slices.SortFunc(blobs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, blob := range blobs {
		bytes -= max(blob.Size(), 1)
		if bytes < 0 {
			err = errors.Join(err, removeUnused(c.path(blob.Name()), unusedSince))
		}
	}
	return err
}

// partsOf returns the digests of some uploads, and those of their layers.
func (c Cache) partsOf(uploads []string) (map[string]bool, error) {
	parts := map[string]bool{}
	for _, id := range uploads {
		parts[id] = true
		content, err := c.document(id)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && core.CodeOf(err) == core.Internal {
			return nil, err
		}
		// A blob that is missing, or is no image's config, has no layers to keep.
		if image, err := format.ParseConfig(content); err == nil {
			for _, layer := range image.Layers {
				parts[layer] = true
			}
		}
	}
	return parts, nil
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
