package envd

import (
	"cmp"
	"io"
	"net/http"
	"path"

	"github.com/klauspost/compress/gzip"

	"emberbox/server/stream"
)

// transfer serves a handler of /files. If that returns an error, it must not have written anything.
func transfer(handle func(http.ResponseWriter, *http.Request, fileUser) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who := callerOf(r.Context())
		who.user = cmp.Or(r.URL.Query().Get("username"), who.user)
		user, err := who.fileUser(r.Context())
		if err == nil {
			err = handle(w, r, user)
		}
		if err != nil {
			refuse(w, r, err)
		}
	}
}

// download serves a file as an attachment, whatever its type, so that it never runs as a page on this host.
func download(w http.ResponseWriter, r *http.Request, user fileUser) error {
	name, err := user.resolveNamed(r.URL.Query().Get("path"))
	if err != nil {
		return err
	}
	if isKernelFile(name) {
		return downloadKernelFile(w, r, user, name)
	}
	// Most clients list gzip among other encodings unasked. Compressing for them would only slow a nearby server down.
	wantsGzip := r.Header.Get("Accept-Encoding") == "gzip"
	if !wantsGzip || r.Method == http.MethodHead || r.Header.Get("Range") != "" {
		return stream.SendFile(w, r, user.Session, name)
	}
	file, err := user.Open(r.Context(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	stream.Attach(w, "application/octet-stream", path.Base(name))
	w.Header().Set("Content-Encoding", "gzip")
	compressed := gzip.NewWriter(w)
	if _, err := io.Copy(compressed, file); err != nil {
		// Breaking the connection is the only way left to say that the file is not whole.
		panic(http.ErrAbortHandler)
	}
	_ = compressed.Close() // it fails only if the client has gone
	return nil
}
