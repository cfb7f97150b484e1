package guest

import (
	"context"
	"fmt"
	"io"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// maxExcludeBytes keeps a request's patterns well within one frame.
const maxExcludeBytes = 16 << 10

func checkExclude(patterns []string) error {
	if len(fmt.Sprint(patterns)) > maxExcludeBytes {
		return core.Errorf(core.BadRequest, "the patterns to exclude may have %d bytes in all; use wildcards", maxExcludeBytes)
	}
	return nil
}

// Zip streams a directory as a zip archive. The caller must close it.
func (c *Client) Zip(ctx context.Context, path string) (io.ReadCloser, error) {
	var zipping wire.Zipping
	d, err := c.startDownload(ctx, wire.Request{Op: wire.OpZip, Path: wire.Raw(path)}, &zipping)
	if err != nil {
		return nil, err
	}
	if !zipping.KeepsLinks {
		if err := c.refuseLinks(ctx, path); err != nil {
			d.Close()
			return nil, err
		}
	}
	d.data = d.call.Data()
	// Twice the content's limit leaves ample room for the entries' headers.
	d.room = 2 * core.MaxZipBytes
	return &d, nil
}

// refuseLinks fails if a directory is known to hold a link, which an old agent's zip would lack.
func (c *Client) refuseLinks(ctx context.Context, dir string) error {
	// An agent that cannot list the directory still gives its zip, as it always has.
	tree, _ := c.Tree(ctx, dir, nil)
	for name, entry := range tree {
		if entry.Target != "" {
			return agentTooOld(fmt.Sprintf("put links such as %.200q in a zip", name))
		}
	}
	return nil
}

// Pack streams what is in a directory as a tar archive, without what matches a pattern. The caller must close it.
func (c *Client) Pack(ctx context.Context, dir string, exclude []string) (io.ReadCloser, error) {
	if err := checkExclude(exclude); err != nil {
		return nil, err
	}
	d, err := c.startDownload(ctx, wire.Request{Op: wire.OpPack, Path: wire.Raw(dir), Exclude: exclude}, nil)
	if err != nil {
		return nil, needsNewAgent(err, "send a directory")
	}
	d.data = d.call.Data()
	d.room = core.MaxTarBytes
	return &d, nil
}

// Unpack extracts a tar archive into a directory, and returns the size of its files once they are on disk.
// What it makes belongs to owner, if one is named. After a failure, the files that had arrived whole remain.
func (c *Client) Unpack(ctx context.Context, dir, owner string, archive io.Reader) (int64, error) {
	info, err := c.upload(ctx, wire.Request{Op: wire.OpUnpack, Path: wire.Raw(dir), Owner: owner}, archive)
	return info.Size, needsNewAgent(err, "take a directory, or give one to an owner")
}
