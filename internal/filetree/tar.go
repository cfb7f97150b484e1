package filetree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// AddToTar writes one entry of dir to an archive. It leaves out a socket, which tar cannot describe, and whatever has
// been removed since the directory was read. The entry names no owner.
func AddToTar(archive *tar.Writer, dir, name string) error {
	err := addToTar(archive, filepath.Join(dir, name), name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func addToTar(archive *tar.Writer, path, name string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() == fs.ModeSocket {
		return err
	}
	var target string
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err = os.Readlink(path); err != nil {
			return err
		}
	}
	described, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header := &tar.Header{
		Format:   tar.FormatGNU, // Names stay plain bytes.
		Typeflag: described.Typeflag,
		Name:     name,
		Linkname: target,
		Mode:     described.Mode,
		Size:     described.Size,
		ModTime:  described.ModTime,
	}
	if !info.Mode().IsRegular() {
		return archive.WriteHeader(header)
	}
	// The file may have become a link or a pipe meanwhile.
	file, err := os.OpenFile(path, os.O_RDONLY|onlyPlain, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%q shrank while it was read; copy it again once nothing writes to it", path)
	}
	return err
}
