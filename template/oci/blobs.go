package oci

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"emberbox/template/oci/format"
)

// Open opens a blob, and counts as a use of it. One that is not there gives fs.ErrNotExist.
func (c Cache) Open(digest string) (*os.File, error) {
	if !c.Has(digest) {
		return nil, fs.ErrNotExist
	}
	return os.Open(c.path(digest))
}

// Import brings in the image that has a digest, as Puller.Pull does, from anything that can open blobs.
func (c Cache) Import(
	ctx context.Context, digest string, limit int64, open func(digest string) (io.ReadCloser, error),
) (Image, error) {
	fetch := func(digest string, most int64) error {
		if !format.IsDigest(digest) {
			return format.Malformed("a digest in it is not SHA-256")
		}
		if c.Has(digest) {
			return nil
		}
		blob, err := open(digest)
		if err != nil {
			return err
		}
		defer blob.Close()
		err = c.put(ctx, digest, blob, most)
		if errors.Is(err, errMismatch) || errors.Is(err, errOverlong) {
			return format.Malformed("a part of it is not as its manifest says")
		}
		return err
	}
	read := func(digest string) ([]byte, error) {
		if err := fetch(digest, format.MaxDocumentBytes); err != nil {
			return nil, err
		}
		return c.document(digest)
	}
	image, layers, err := c.describe(digest, min(limit, MaxImageBytes), read, read)
	if err != nil {
		return Image{}, err
	}
	for _, layer := range layers {
		if err := fetch(layer.Digest.String(), layer.Size); err != nil {
			return Image{}, err
		}
	}
	return image, nil
}

// Add stores a blob whose digest is not known, and returns that. It gives overLimit for one of more than most bytes.
func (c Cache) Add(ctx context.Context, content io.Reader, most int64, overLimit error) (digest string, err error) {
	digest, err = c.putAny(ctx, "", content, most)
	if errors.Is(err, errOverlong) {
		return "", overLimit
	}
	return digest, err
}
