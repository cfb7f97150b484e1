package buildcontext

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"emberbox/cmd/internal/cli/filecmd"
)

// Pack packs files of this machine. It refuses a context that is over a limit before it reads any file.
func Pack(ctx context.Context, s Selection) (_ *Archive, err error) {
	if s.Dir, err = realPath(s.Dir); err != nil {
		return nil, err
	}
	entries, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.checkCopies(entries); err != nil {
		return nil, err
	}
	if err := s.refuseSecrets(ctx, entries); err != nil {
		return nil, err
	}
	return write(s.Timeless, func(w *writer) error {
		for _, next := range entries {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := w.addLocal(s.Dir, next); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkCopies refuses a copy step that would find nothing.
func (s Selection) checkCopies(entries []entry) error {
	for _, pattern := range s.Only {
		finds := func(e entry) bool {
			isAsDeep := strings.Count(e.name, "/") >= strings.Count(pattern, "/")
			return overlaps(pattern, e.name, false) && (isAsDeep || e.info.Mode().Type() == fs.ModeSymlink)
		}
		if pattern != "." && !slices.ContainsFunc(entries, finds) {
			return fmt.Errorf("there is no %s to copy in %s, or .dockerignore leaves it out", pattern, s.Dir)
		}
	}
	return nil
}

func (s Selection) refuseSecrets(ctx context.Context, entries []entry) error {
	if s.AllowsSecrets {
		return nil
	}
	for _, next := range entries {
		file := filepath.Join(s.Dir, next.name)
		line, err := filecmd.LineWithSecret(ctx, file)
		if err != nil {
			return unreadable(err)
		}
		if line > 0 {
			return fmt.Errorf("line %d of %q holds a key that the template's sandboxes could read, so nothing was uploaded; "+
				"list %s in .dockerignore and use --secret, or pass --allow-secrets", line, file, next.name)
		}
	}
	return nil
}

func (w *writer) addLocal(dir string, e entry) error {
	file := filepath.Join(dir, e.name)
	header, err := tar.FileInfoHeader(e.info, "")
	if err != nil {
		return err
	}
	// Windows does not say what may be run, so all may, as under Docker.
	if runtime.GOOS == "windows" {
		header.Mode = 0o755
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return w.add(e.name, header, nil)
	case tar.TypeSymlink:
		target, err := os.Readlink(file)
		if err != nil {
			return unreadable(err)
		}
		header.Linkname = filepath.ToSlash(target)
		return w.add(e.name, header, nil)
	}
	content, err := os.Open(file)
	if err != nil {
		return unreadable(err)
	}
	defer content.Close()
	return w.add(e.name, header, content)
}

// Repack makes a timeless context of a tar archive that a sandbox has sent, and writes none of its files to this machine.
func Repack(archive io.Reader, ignore Ignore) (*Archive, error) {
	return write(true, func(w *writer) error {
		var measured tally
		entries := tar.NewReader(archive)
		for {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			name := path.Clean(header.Name)
			isPlain := slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, header.Typeflag)
			if name == "." || !isPlain || ignore.matches(name) {
				continue
			}
			measured.add(name, header.Size)
			if err := measured.check(); err != nil {
				return err
			}
			if err := w.add(name, header, entries); err != nil {
				return err
			}
		}
	})
}
