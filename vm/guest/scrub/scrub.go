// Package scrub takes a build's stand-ins out of the files that the build has written.
//
// A stand-in opens nothing once its build has ended. But left in a git remote or an .npmrc, it would be sent in place
// of a sandbox's own. The guest's program does this work, so that it needs no tool of the image's.
package scrub

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// verb is the first argument with which the guest's program scrubs.
const verb = "scrub"

// maxFileBytes is far above any file of settings. A larger file is not read.
const maxFileBytes = 64 << 20

// Argv is the command that scrubs a guest's disk. Only files that have changed since a time can have a stand-in.
func Argv(since time.Time, standIns []string) []string {
	return append([]string{"/proc/1/exe", verb, strconv.FormatInt(since.Unix(), 10)}, standIns...)
}

// IsAsked reports whether a program's arguments came from Argv.
func IsAsked(argv []string) bool { return len(argv) > 2 && argv[0] == "/proc/1/exe" && argv[1] == verb }

// Run does what Argv asks, and names the files that it has changed.
func Run(argv []string, report io.Writer) error {
	seconds, err := strconv.ParseInt(argv[2], 10, 64)
	if err != nil {
		return err
	}
	return Tree("/", time.Unix(seconds, 0), argv[3:], report)
}

// Tree scrubs the files under a directory that are on its file system, and have changed since a time.
func Tree(root string, since time.Time, standIns []string, report io.Writer) error {
	top, err := os.Stat(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(name string, found fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = found.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case info.IsDir() && deviceOf(info) != deviceOf(top):
			return filepath.SkipDir
		case !info.Mode().IsRegular() || info.Size() > maxFileBytes || info.ModTime().Before(since):
			return nil
		}
		return scrubFile(name, info, standIns, report)
	})
}

func deviceOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Dev }

// scrubFile rewrites a file in place, so that it keeps its owner, mode and links.
func scrubFile(name string, info fs.FileInfo, standIns []string, report io.Writer) error {
	before, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	after := without(before, standIns)
	if bytes.Equal(before, after) {
		return nil
	}
	if err := os.WriteFile(name, after, 0); err != nil {
		return err
	}
	fmt.Fprintf(report, "Took a stand-in out of %q\n", name)
	return os.Chtimes(name, time.Time{}, info.ModTime())
}

// without leaves a text as if the variables had been empty. In any other file, offsets matter, so the length is kept.
func without(content []byte, standIns []string) []byte {
	isText := !bytes.Contains(content, []byte{0})
	for _, standIn := range standIns {
		var filler []byte
		if !isText {
			filler = bytes.Repeat([]byte("x"), len(standIn))
		}
		content = bytes.ReplaceAll(content, []byte(standIn), filler)
	}
	return content
}
