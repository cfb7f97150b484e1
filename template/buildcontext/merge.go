package buildcontext

import (
	"archive/tar"
	"context"
	"io"
	"path"
)

// Part is an archive that goes into a directory of a larger context.
type Part struct {
	Archive Archive
	Dir     string
	// Mode replaces the permissions of all its entries, unless it is nil.
	Mode *int64
}

// Merge streams one plain tar archive that has all the parts. The caller must close it.
func Merge(ctx context.Context, parts []Part) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(writeParts(ctx, tar.NewWriter(writer), parts)) }()
	return reader
}

func writeParts(ctx context.Context, out *tar.Writer, parts []Part) error {
	for _, part := range parts {
		if err := part.write(ctx, out); err != nil {
			return err
		}
	}
	return out.Close()
}

func (p Part) write(ctx context.Context, out *tar.Writer) error {
	if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: p.Dir, Mode: 0o755}); err != nil {
		return err
	}
	return p.Archive.walk(ctx, func(old *tar.Header, content io.Reader) error {
		header := &tar.Header{
			Typeflag: old.Typeflag, Name: path.Join(p.Dir, old.Name), Linkname: old.Linkname,
			Size: old.Size, Mode: old.Mode, ModTime: old.ModTime,
		}
		if old.Typeflag == tar.TypeLink {
			header.Linkname = path.Join(p.Dir, old.Linkname)
		}
		if p.Mode != nil {
			header.Mode = *p.Mode
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(out, content)
		return err
	})
}
