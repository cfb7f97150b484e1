package guest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// These reach callers as the guest sent them. Their text is the guest's, and may hold any bytes.
type (
	// Account is one of a guest's users.
	Account = wire.Account
	// Entry describes a file in full.
	Entry = wire.Entry
)

// Bounds of an answer that has one value to a line.
const (
	maxLineBytes  = 256 << 10
	maxLinesBytes = 32 * core.MiB
)

// Account finds a user, or with an empty name the one that commands run as.
func (c *Client) Account(ctx context.Context, user string) (account Account, err error) {
	err = c.ask(ctx, wire.Request{Op: wire.OpAccount, Owner: user}, &account)
	return account, needsNewAgent(err, "work on files as a user")
}

// Describe returns a file's entry, with the extended attributes whose names begin with namespace, unless that is empty.
func (c *Client) Describe(ctx context.Context, path, namespace string) (entry Entry, err error) {
	request := wire.Request{Op: wire.OpDescribe, Path: wire.Raw(path)}
	request.Namespace = namespace
	err = c.ask(ctx, request, &entry)
	return entry, needsNewAgent(err, "describe a file in full")
}

// Walk returns what Describe would for all that is under a directory, down to a depth of 1 or more.
func (c *Client) Walk(ctx context.Context, dir string, depth int, namespace string) (entries []Entry, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errTooSlow)
	defer cancel()
	request := wire.Request{Op: wire.OpWalk, Path: wire.Raw(dir)}
	request.Depth = depth
	request.Namespace = namespace
	tooMany := false
	err = c.do(ctx, request, func(cl *call) (err error) {
		if err := cl.Expect(wire.KindReply, nil); err != nil {
			return err
		}
		entries, tooMany, err = readLines[Entry](cl)
		return err
	})
	if tooMany {
		return nil, core.Errorf(core.TooLarge, "the listing of %q has over %d entries or %d MiB; list fewer levels, or a part",
			dir, wire.MaxWalkEntries, maxLinesBytes/core.MiB)
	}
	return entries, needsNewAgent(err, "describe files in full")
}

// readLines decodes a call's data up to its end, unless there is too much of it.
func readLines[T any](cl *call) (values []T, tooMany bool, err error) {
	lines := bufio.NewScanner(cl.Data())
	lines.Buffer(nil, maxLineBytes)
	room := maxLinesBytes
	// After a failure a scanner still gives the part of a line that it has.
	for lines.Scan() && lines.Err() == nil {
		room -= costOf(lines.Bytes())
		if room < 0 || len(values) == wire.MaxWalkEntries {
			return nil, true, nil
		}
		var value T
		if err := json.Unmarshal(lines.Bytes(), &value); err != nil {
			return nil, false, err
		}
		values = append(values, value)
	}
	if err := lines.Err(); err != nil {
		return nil, false, err
	}
	return values, false, nil
}

// costOf is what a line counts towards maxLinesBytes. Fields beyond an entry's own are attributes, which take
// far more memory in a map than in JSON.
func costOf(line []byte) int {
	const ownFields, bytesPerAttribute = 16, 64
	return len(line) + max(bytes.Count(line, []byte(":"))-ownFields, 0)*bytesPerAttribute
}

// MakeDir makes a directory and its parents, for an owner if one is named. It reports false if the directory was there.
func (c *Client) MakeDir(ctx context.Context, path, owner string) (made bool, err error) {
	err = c.ask(ctx, wire.Request{Op: wire.OpMakeDir, Path: wire.Raw(path), Owner: owner}, &made)
	return made, needsNewAgent(err, "make a directory")
}

// Move says where a file goes.
type Move struct {
	// To is the whole new path.
	To string
	// Replace allows a file or an empty directory at To to be replaced.
	Replace bool
	// Owner gets the parents of To that have to be made, if one is named.
	Owner string
}

// Move renames a file, a link or a directory, within one file system.
func (c *Client) Move(ctx context.Context, path string, move Move) error {
	request := wire.Request{Op: wire.OpMove, Path: wire.Raw(path), Owner: move.Owner}
	request.To = wire.Raw(move.To)
	request.Replace = move.Replace
	return needsNewAgent(c.ask(ctx, request, nil), "move a file")
}

// Attributes are all of a file's extended attributes whose names begin with Namespace. Values names them without it.
type Attributes struct {
	Namespace string
	Values    map[string]string
}

// WriteWith is WriteAs that replaces some of the file's extended attributes along with its content.
func (c *Client) WriteWith(ctx context.Context, path, owner string, attributes Attributes, content io.Reader) (int64, error) {
	request := wire.Request{Op: wire.OpWriteAttributes, Path: wire.Raw(path), Owner: owner}
	request.Namespace = attributes.Namespace
	request.Attributes = attributes.Values
	info, err := c.upload(ctx, request, content)
	return info.Size, needsNewAgent(err, "give a file metadata")
}
