package sandboxview

import (
	"bytes"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/web/view"
)

// Bounds of what a page shows of a guest's files.
const (
	MaxShownBytes   = 256 << 10
	maxShownEntries = 1000
)

// File is a path in a guest: a directory with its listing, or a file with the start of its content.
type File struct {
	Path    string
	IsDir   bool
	Listing core.Listing
	Content []byte
	Failure string
}

func (f File) isText() bool { return bytes.IndexByte(f.Content, 0) < 0 }

func (f File) text() string {
	return strings.ToValidUTF8(string(f.Content[:min(len(f.Content), MaxShownBytes)]), "\uFFFD")
}

// entries has directories first.
func (f File) entries() []core.FileInfo {
	rank := func(e core.FileInfo) int { return view.Either(e.IsDir, 0, 1) }
	sorted := slices.SortedStableFunc(slices.Values(f.Listing.Entries), func(a, b core.FileInfo) int { return rank(a) - rank(b) })
	return sorted[:min(len(sorted), maxShownEntries)]
}

// ancestors returns the path of each directory down to the file, and its own.
func (f File) ancestors() (paths []string) {
	for at := f.Path; path.IsAbs(at) && at != "/"; at = path.Dir(at) {
		paths = slices.Insert(paths, 0, at)
	}
	return paths
}

// watchedDir is the directory in which a change may change what is shown.
func (f File) watchedDir() string { return view.Either(f.IsDir, f.Path, path.Dir(f.Path)) }

// entryID stays with a file as others come and go, so that a refresh never turns its row into another file's.
func entryID(e core.FileInfo) string { return "file-" + hex.EncodeToString([]byte(e.Name)) }

func entryIcon(e core.FileInfo) string {
	switch {
	case e.IsDir:
		return "folder"
	case e.Target != "":
		return "link"
	}
	return "file"
}
