package cli

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Directories travel through the sandbox's own tar, because the file API's zip leaves links out.

func (t transfer) uploadTree(source, target string) error {
	archive, writer := io.Pipe()
	defer archive.Close()
	go func() { writer.CloseWithError(pack(source, writer)) }()
	return t.runScript(`mkdir -p "$1" && tar -xof - -C "$1" && sync`, target, archive, io.Discard)
}

func (t transfer) downloadTree(source, target string) error {
	archive, writer := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := unpack(archive, target)
		if err == nil {
			_, _ = io.Copy(io.Discard, archive) // tar pads its output
		}
		archive.CloseWithError(err)
		unpacked <- err
	}()
	err := t.runScript(`tar -cf - -C "$1" .`, source, nil, writer)
	writer.Close()
	return cmp.Or(err, <-unpacked)
}

// pack writes a directory's files, directories and links as a tar archive.
func pack(dir string, w io.Writer) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	err = filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			note("emberbox: skipped %q, which is not a file, directory or link", name)
			return nil
		}
		link, _ := os.Readlink(name)
		header, err := tar.FileInfoHeader(info, link)
		if err != nil {
			return err
		}
		header.Name, err = filepath.Rel(dir, name)
		header.Format = tar.FormatGNU // names stay plain bytes
		if err := cmp.Or(err, archive.WriteHeader(header)); err != nil || !info.Mode().IsRegular() {
			return err
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.CopyN(archive, file, header.Size)
		return err
	})
	return cmp.Or(err, archive.Close())
}

// unpack extracts a sandbox's archive. Whatever names and links it holds, nothing is written outside dir.
func unpack(r io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = extract(root, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func extract(root *os.Root, header *tar.Header, content io.Reader) error {
	name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, mode|0o700)
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(header.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close(), root.Chtimes(name, header.ModTime, header.ModTime))
	}
	note("emberbox: skipped %q, which is not a file, directory or link", name)
	return nil
}
