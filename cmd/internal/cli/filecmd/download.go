package filecmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"emberbox/core"
	"emberbox/internal/draft"
)

func (t transfer) download(source, target string) error {
	source, err := t.absolute(source)
	if err != nil {
		return err
	}
	entry, err := t.session.Stat(t.Ctx, source)
	if err != nil {
		return err
	}
	existing, err := os.Stat(target)
	target = destination(source, target, err == nil && existing.IsDir())
	if isGit(target) {
		return overwritesGit(target)
	}
	if entry.IsDir {
		return t.downloadTree(source, target)
	}
	// A device or pipe, such as /dev/stdout, is written to rather than replaced.
	if link, err := os.Lstat(target); err == nil && !link.Mode().IsRegular() {
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_TRUNC, 0)
		if err != nil {
			return err
		}
		err = t.session.Download(t.Ctx, source, file)
		return errors.Join(err, file.Close())
	}
	mode, err := strconv.ParseUint(entry.Mode, 8, 32)
	if err != nil {
		return err
	}
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := draft.New(target, fs.FileMode(mode).Perm())
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := t.session.Download(t.Ctx, source, file); err != nil {
		return err
	}
	return file.Commit()
}

func (t transfer) downloadTree(source, target string) error {
	staged, err := newStaging(target, t.exclude)
	if err != nil {
		return err
	}
	defer staged.remove()
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(t.fetchTar(source, writer)) }()
	err = staged.unpack(archive)
	if err == nil {
		// Tar pads its output, and the sandbox may still report a failure.
		_, err = io.Copy(io.Discard, archive)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the download of %q broke off, so nothing was copied; try again once nothing writes to it", source)
	}
	if err != nil {
		return err
	}
	if err := staged.moveTo(target); err != nil {
		return err
	}
	t.noteSpecial(staged.special)
	if len(staged.repositories) > 0 {
		t.Note("emberbox: %s came from the sandbox; git runs the hooks and settings in a .git, so read them before you use it",
			someOf(staged.repositories))
	}
	return nil
}

func (t transfer) fetchTar(source string, archive io.Writer) error {
	err := t.session.DownloadTar(t.Ctx, source, t.exclude, archive)
	if core.CodeOf(err) == core.Unsupported {
		return t.downloadFromOldAgent(source, archive)
	}
	return err
}
