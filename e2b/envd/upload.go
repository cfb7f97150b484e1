package envd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"emberbox/core"
	"emberbox/server/edge"
	"emberbox/vm/guest"
)

// Limits of one upload. Those of its metadata count each key with its namespace, and are what ext4 has room for.
const (
	maxUploadFiles      = 10_000
	maxMetadataKeyBytes = 255
	maxMetadataBytes    = 4096
)

// writtenFile is one element of an upload's answer.
type writtenFile struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Path     string            `json:"path"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// uploader writes the files of one request.
type uploader struct {
	user     fileUser
	metadata map[string]string
	written  []writtenFile
	paths    map[string]bool
}

// upload stores a request's body as one file, or each of its parts as one. A file is replaced whole or not at all.
func upload(w http.ResponseWriter, r *http.Request, user fileUser) error {
	metadata, err := readMetadata(r.Header)
	if err != nil {
		return err
	}
	body, err := decodedBody(w, r)
	if err != nil {
		return err
	}
	u := &uploader{user: user, metadata: metadata, written: []writtenFile{}, paths: map[string]bool{}}
	name := r.URL.Query().Get("path")
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // what is malformed is refused below
	switch mediaType {
	case "application/octet-stream":
		err = u.write(r.Context(), name, body)
	case "multipart/form-data":
		err = u.writeParts(r.Context(), name, multipart.NewReader(body, parameters["boundary"]))
	default:
		err = core.Errorf(core.BadRequest,
			"Content-Type must be multipart/form-data or application/octet-stream, not %.80q", r.Header.Get("Content-Type"))
	}
	if failure, ok := errors.AsType[*core.Error](err); ok && len(u.written) > 0 {
		err = core.Errorf(failure.Code, "%s. The files before it were written: %d in all", failure.Message, len(u.written))
	}
	if err != nil {
		return err
	}
	edge.WriteJSON(w, http.StatusOK, u.written)
	return nil
}

// writeParts stores each part under its own file name, unless the request has a path.
// A signature covers that path, so no part may go elsewhere.
func (u *uploader) writeParts(ctx context.Context, requestPath string, parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		// Not errors.Is: a body that is cut short gives an error that wraps this one.
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return badBody(err)
		}
		if part.FormName() != "file" {
			return core.Errorf(core.BadRequest, `each part of an upload must be named "file", not %.80q`, part.FormName())
		}
		// The part's own FileName method would drop the directories. FormName has found the header well formed.
		_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := u.write(ctx, cmp.Or(requestPath, parameters["filename"]), part); err != nil {
			return err
		}
	}
}

func (u *uploader) write(ctx context.Context, name string, content io.Reader) error {
	name, err := u.user.resolveNamed(name)
	switch {
	case err != nil:
		return err
	case u.paths[name]:
		return core.Errorf(core.BadRequest, "the upload has a second file for %q; give each file its own path", name)
	case len(u.written) == maxUploadFiles:
		return core.Errorf(core.TooLarge, "an upload may have %d files at most; send the rest in another", maxUploadFiles)
	}
	attributes := guest.Attributes{Namespace: metadataNamespace, Values: u.metadata}
	if _, err := u.user.WriteWith(ctx, name, u.user.owner(), attributes, clientsBytes{content}); err != nil {
		return err
	}
	u.paths[name] = true
	u.written = append(u.written, writtenFile{Name: path.Base(name), Type: "file", Path: name, Metadata: u.metadata})
	return nil
}

// decodedBody limits a body both as it was sent and as it unpacks.
func decodedBody(w http.ResponseWriter, r *http.Request) (io.Reader, error) {
	encoding, err := edge.OneOf("Content-Encoding", r.Header.Get("Content-Encoding"), "identity", "gzip")
	if err != nil {
		return nil, err
	}
	body := edge.LimitBody(w, r, core.MaxUploadBytes)
	if encoding == "identity" {
		return body, nil
	}
	unpacked, err := gzip.NewReader(body)
	if err != nil {
		return nil, badBody(err)
	}
	return edge.LimitBody(w, edge.WithBody(r, unpacked), core.MaxUploadBytes), nil
}

// clientsBytes blames the client for a failure to read them.
type clientsBytes struct{ io.Reader }

func (c clientsBytes) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = badBody(err)
	}
	return n, err
}

func badBody(err error) error {
	if core.CodeOf(err) != core.Internal {
		return err
	}
	return core.Errorf(core.BadRequest, "the upload is malformed or was cut short (%.200v); send it again", err)
}

// readMetadata returns what the X-Metadata- headers say, by keys in lower case.
func readMetadata(header http.Header) (map[string]string, error) {
	metadata := map[string]string{}
	size := 0
	for name, values := range header {
		key, isMetadata := strings.CutPrefix(strings.ToLower(name), "x-metadata-")
		if !isMetadata {
			continue
		}
		const maxKey = maxMetadataKeyBytes - len(metadataNamespace)
		switch {
		case key == "" || len(key) > maxKey:
			return nil, core.Errorf(core.BadRequest, "a metadata key must have 1 to %d bytes, not %d", maxKey, len(key))
		case len(values) > 1:
			return nil, core.Errorf(core.BadRequest, "the metadata key %q is given twice; give it once", key)
		case strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' || r > '~' }):
			return nil, core.Errorf(core.BadRequest, "the metadata %q must be printable ASCII; encode it, as in a URL", key)
		}
		metadata[key] = values[0]
		size += len(metadataNamespace) + len(key) + len(values[0])
	}
	if size > maxMetadataBytes {
		return nil, core.Errorf(core.BadRequest, "a file's metadata may have %d bytes in all, not %d", maxMetadataBytes, size)
	}
	return metadata, nil
}
