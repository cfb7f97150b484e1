package server

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// ShowEntry renders a file's description.
func ShowEntry(f core.FileInfo) api.Entry {
	return api.Entry{
		Name: f.Name, NameBase64: exactUnlessUTF8(f.Name), IsDir: f.IsDir, Size: f.Size,
		ModifiedUnix: f.ModifiedUnix, Mode: fmt.Sprintf("%04o", f.Mode), Target: f.Target,
	}
}

func showListing(listing core.Listing) api.Listing {
	return api.Listing{Entries: ShowAll(listing.Entries, ShowEntry), Truncated: listing.Truncated}
}

// ReadFile serves a file as an attachment, or a directory as a listing or a zip.
func ReadFile(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	name := r.URL.Query().Get("path")
	format, err := OneOf("format", r.URL.Query().Get("format"), "raw", "json", "stat", "zip")
	if err != nil {
		return err
	}
	switch format {
	case "raw":
		return sendFile(w, r, session, name)
	case "json":
		listing, err := session.List(r.Context(), name)
		if err == nil {
			writeJSON(w, http.StatusOK, showListing(listing))
		}
		return err
	}
	info, err := session.Stat(r.Context(), name)
	switch {
	case err != nil:
		return err
	case format == "stat":
		writeJSON(w, http.StatusOK, ShowEntry(info))
		return nil
	case info.IsDir:
		return sendZip(w, r, session, name)
	}
	return sendFile(w, r, session, name)
}

// attach marks a guest's bytes as a download, so that no browser runs them on this origin.
func attach(w http.ResponseWriter, contentType, name string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "sandbox")
}

func sendFile(w http.ResponseWriter, r *http.Request, session *sandbox.Session, name string) (err error) {
	ctx, timed := timing.Operation(r.Context(), "download")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	file, err := session.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	// The file can seek once. HTTP lets a server answer several ranges with the whole.
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range")
	}
	attach(w, "application/octet-stream", path.Base(name))
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func sendZip(w http.ResponseWriter, r *http.Request, session *sandbox.Session, name string) error {
	archive, err := session.Zip(r.Context(), name)
	if err != nil {
		return err
	}
	defer archive.Close()
	attach(w, "application/zip", path.Base(name)+".zip")
	if _, err := io.Copy(w, archive); err != nil {
		// Breaking the connection is the only way left to say that the archive is not whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// WriteFile stores a request's body as a file.
func WriteFile(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	name := r.URL.Query().Get("path")
	var mode *uint32
	if text := strings.TrimSpace(r.URL.Query().Get("mode")); text != "" {
		bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
		if err != nil {
			return core.Errorf(core.BadRequest, "mode must be octal, such as 0755, not %q", text)
		}
		mode = new(uint32(bits))
	}
	size, err := session.Write(r.Context(), name, mode, limitBody(w, r, core.MaxUploadBytes))
	if err == nil {
		writeJSON(w, http.StatusOK, api.Written{Path: name, Size: size})
	}
	return err
}

func removeFile(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	recursive, err := queryFlag(r.URL.Query().Get("recursive"), "recursive")
	if err != nil {
		return err
	}
	if err = session.Remove(r.Context(), r.URL.Query().Get("path"), recursive); err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
