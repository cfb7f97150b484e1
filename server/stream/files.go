package stream

import (
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox/process"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
	"emberbox/vm/guest"
)

// ReadFile serves a file as an attachment, or a directory as a listing or an archive.
func ReadFile(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	name := r.URL.Query().Get("path")
	format, err := edge.OneOf("format", r.URL.Query().Get("format"), "raw", "json", "stat", "zip", "tar")
	if err != nil {
		return err
	}
	switch format {
	case "raw":
		return SendFile(w, r, session, name)
	case "tar":
		return sendTar(w, r, session, name)
	case "json":
		listing, err := session.List(r.Context(), name)
		if err != nil {
			return err
		}
		edge.WriteJSON(w, http.StatusOK, show.Listing(listing))
		return nil
	}
	info, err := session.Stat(r.Context(), name)
	switch {
	case err != nil:
		return err
	case format == "stat":
		edge.WriteJSON(w, http.StatusOK, show.Entry(info))
		return nil
	case info.IsDir:
		return sendZip(w, r, session, name)
	}
	return SendFile(w, r, session, name)
}

// SendFile serves a file, or a range of it, as an attachment.
func SendFile(w http.ResponseWriter, r *http.Request, session *process.Session, name string) (err error) {
	ctx, timed := timing.Operation(r.Context(), "download")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	file, err := session.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	// The file can seek only once. HTTP lets a server answer a request for several ranges with the whole file.
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range")
	}
	Attach(w, "application/octet-stream", path.Base(name))
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func sendZip(w http.ResponseWriter, r *http.Request, session *process.Session, name string) error {
	archive, err := session.Zip(r.Context(), name)
	if err != nil {
		return err
	}
	defer archive.Close()
	Attach(w, "application/zip", path.Base(name)+".zip")
	return sendArchive(w, r, archive)
}

func sendTar(w http.ResponseWriter, r *http.Request, session *process.Session, name string) error {
	archive, err := session.Pack(r.Context(), name, r.URL.Query()["exclude"])
	if err != nil {
		return err
	}
	defer archive.Close()
	Attach(w, "application/x-tar", path.Base(name)+".tar")
	return sendArchive(w, r, archive)
}

func sendArchive(w http.ResponseWriter, r *http.Request, archive io.Reader) error {
	if r.Method == http.MethodHead {
		return nil
	}
	if _, err := io.Copy(w, archive); err != nil {
		// Breaking the connection is the only way left to say that the archive is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// WriteFile stores a request's body as a file, or unpacks it into a directory.
func WriteFile(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	owner, err := core.CleanOwner(r.URL.Query().Get("owner"))
	if err != nil {
		return err
	}
	if r.URL.Query().Has("directory") {
		return unpackTar(w, r, session, owner)
	}
	name := r.URL.Query().Get("path")
	var mode *uint32
	if text := strings.TrimSpace(r.URL.Query().Get("mode")); text != "" {
		bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
		if err != nil {
			return core.Errorf(core.BadRequest, "mode must be octal, such as 0755, not %q", text)
		}
		mode = new(uint32(bits))
	}
	size, err := session.WriteAs(r.Context(), name, owner, mode, edge.LimitBody(w, r, core.MaxUploadBytes))
	if err != nil {
		return err
	}
	edge.WriteJSON(w, http.StatusOK, api.Written{Path: name, Size: size})
	return nil
}

// unpackTar has a parameter of its own in place of path, so that an older server refuses the request instead of
// storing the archive as a file.
func unpackTar(w http.ResponseWriter, r *http.Request, session *process.Session, owner string) error {
	query := r.URL.Query()
	dir := query.Get("directory")
	if dir == "" || query.Has("path") || query.Has("mode") {
		return core.Errorf(core.BadRequest, "directory names where to unpack a tar archive, and goes with neither path nor mode")
	}
	size, err := session.Unpack(r.Context(), dir, owner, edge.LimitBody(w, r, core.MaxTarBytes))
	if err != nil {
		return err
	}
	edge.WriteJSON(w, http.StatusOK, api.Written{Path: dir, Size: size})
	return nil
}

// RemoveFile deletes a file or a directory.
func RemoveFile(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	recursive, err := edge.QueryOf(r).Flag("recursive")
	if err != nil {
		return err
	}
	if err := session.Remove(r.Context(), r.URL.Query().Get("path"), recursive); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// MakeDirectory makes a directory with its parents, and says by its status whether that was there already.
func MakeDirectory(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	owner, err := core.CleanOwner(r.URL.Query().Get("owner"))
	if err != nil {
		return err
	}
	made, err := session.MakeDir(r.Context(), r.URL.Query().Get("path"), owner)
	if err != nil {
		return err
	}
	status := http.StatusNoContent
	if made {
		status = http.StatusCreated
	}
	w.WriteHeader(status)
	return nil
}

// MoveFile gives a file or a directory another path.
func MoveFile(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	query := edge.QueryOf(r)
	overwrite, err := query.Flag("overwrite")
	if err != nil {
		return err
	}
	if err := session.Move(r.Context(), query("path"), guest.Move{To: query("to"), Replace: overwrite}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
