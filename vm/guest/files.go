package guest

import (
	"context"
	"errors"
	"io"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

const maxListBytes = 8 * core.MiB

// Stat describes a file.
func (c *Client) Stat(ctx context.Context, path string) (core.FileInfo, error) {
	var info wire.FileInfo
	err := c.ask(ctx, wire.Request{Op: wire.OpStat, Path: wire.Raw(path)}, &info)
	return info.Core(), err
}

// List returns one level of a directory.
func (c *Client) List(ctx context.Context, path string) (listing core.Listing, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errTooSlow)
	defer cancel()
	err = c.do(ctx, wire.Request{Op: wire.OpList, Path: wire.Raw(path)}, func(cl *call) error {
		room := maxListBytes
		for {
			var part wire.Listing
			if err := cl.Expect(wire.KindReply, &part); err != nil {
				return err
			}
			for _, entry := range part.Entries {
				room -= len(entry.Name) + len(entry.Target)
				if room < 0 || len(listing.Entries) == core.MaxListEntries {
					listing.Truncated = true
					return nil
				}
				listing.Entries = append(listing.Entries, entry.Core())
			}
			listing.Truncated = part.Truncated
			if !part.More {
				return nil
			}
		}
	})
	return listing, err
}

// Remove deletes a file, a link, or a directory that is empty unless recursive is set.
func (c *Client) Remove(ctx context.Context, path string, recursive bool) error {
	return c.ask(ctx, wire.Request{Op: wire.OpRemove, Path: wire.Raw(path), Recursive: recursive}, nil)
}

// Write replaces a file with all of content, or leaves it as it was. It returns
// the size once the file is on disk. A nil mode keeps the old one, else gives 0644.
func (c *Client) Write(ctx context.Context, path string, mode *uint32, content io.Reader) (int64, error) {
	return c.WriteAs(ctx, path, "", mode, content)
}

// WriteAs is Write that gives the file, and the directories that it makes, to an owner, if one is named.
func (c *Client) WriteAs(ctx context.Context, path, owner string, mode *uint32, content io.Reader) (int64, error) {
	request := wire.Request{Op: wire.OpWrite, Path: wire.Raw(path), Mode: mode, Owner: owner}
	if owner != "" {
		request.Op = wire.OpWriteAs
	}
	info, err := c.upload(ctx, request, content)
	return info.Size, needsNewAgent(err, "give a file to an owner")
}

// needsNewAgent words an old agent's refusal in terms of what the caller asked for. It passes other errors on.
func needsNewAgent(err error, toDo string) error {
	if core.CodeOf(err) == core.Unsupported {
		return agentTooOld(toDo)
	}
	return err
}

func agentTooOld(toDo string) error {
	return core.Errorf(core.Unsupported,
		"this sandbox's guest agent is too old to %s; restart the sandbox to update it", toDo)
}

// upload makes a call that sends content, and returns the guest's last reply.
func (c *Client) upload(ctx context.Context, request wire.Request, content io.Reader) (wire.FileInfo, error) {
	cl, err := c.open(ctx, request)
	if err != nil {
		return wire.FileInfo{}, err
	}
	defer cl.close()
	if err := cl.Expect(wire.KindReply, nil); err != nil {
		return wire.FileInfo{}, c.explain(cl, err)
	}
	// The guest may refuse midway, when its disk fills, and that ends the sending.
	var info wire.FileInfo
	answer := make(chan error, 1)
	go func() {
		answer <- c.explain(cl, cl.Expect(wire.KindReply, &info))
		cl.close()
	}()
	source := &watchedReader{Reader: content}
	sendErr := cl.SendData(source)
	if sendErr != nil && source.err != nil {
		return wire.FileInfo{}, source.err
	}
	err = <-answer
	return info, err
}

// watchedReader tells a fault of the source from one of the connection.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != io.EOF {
		r.err = err
	}
	return n, err
}

// File is a guest's file, open for reading. It can seek only until its first read.
type File struct {
	Info core.FileInfo

	download
	offset int64
}

// Open opens a regular file. The caller must close it.
func (c *Client) Open(ctx context.Context, path string) (*File, error) {
	var info wire.FileInfo
	d, err := c.startDownload(ctx, wire.Request{Op: wire.OpRead, Path: wire.Raw(path)}, &info)
	if err != nil {
		return nil, err
	}
	info.Size = max(info.Size, 0)
	return &File{Info: info.Core(), download: d}, nil
}

// Seek implements io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if f.data != nil {
		return 0, errors.New("a guest file cannot seek once it has been read")
	}
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += f.Info.Size
	}
	f.offset = offset
	return offset, nil
}

func (f *File) Read(p []byte) (int, error) {
	if f.data == nil {
		f.data = f.call.Data()
		f.room = f.Info.Size - f.offset
		if err := f.call.SendJSON(wire.KindReply, f.offset); err != nil {
			return 0, f.client.explain(f.call, err)
		}
	}
	return f.download.Read(p)
}

// download is a bounded stream of bytes from the guest.
type download struct {
	client *Client
	call   *call
	data   io.Reader
	room   int64
}

func (c *Client) startDownload(ctx context.Context, request wire.Request, reply any) (download, error) {
	cl, err := c.open(ctx, request)
	if err != nil {
		return download{}, err
	}
	if err := cl.Expect(wire.KindReply, reply); err != nil {
		return download{}, c.abandon(cl, err)
	}
	return download{client: c, call: cl}, nil
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.data.Read(p)
	d.room -= int64(n)
	if d.room < 0 {
		return 0, errors.New("the guest sent more than it may")
	}
	if err == io.EOF {
		return n, err
	}
	return n, d.client.explain(d.call, err)
}

// Close ends the transfer.
func (d *download) Close() error {
	d.call.close()
	return nil
}
