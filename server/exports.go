package server

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/sandbox"
)

// stallLimit keeps a caller who has stopped from holding up their team's next export or import.
const stallLimit = 2 * time.Minute

// maxImportBytes is the largest sandbox, if none of it can be compressed.
var maxImportBytes = core.MaxSize.MemoryBytes() + core.MaxSize.DiskBytes() + 4*core.GiB

// impatient is a request's body and its answer, each with stallLimit for every step.
type impatient struct {
	w    http.ResponseWriter
	body io.Reader
}

func (i impatient) Read(p []byte) (int, error) {
	controller := http.NewResponseController(i.w)
	_ = controller.SetReadDeadline(time.Now().Add(stallLimit))
	defer controller.SetReadDeadline(time.Time{}) //nolint:errcheck // Both protocols have deadlines.
	return i.body.Read(p)
}

func (i impatient) Write(p []byte) (int, error) {
	controller := http.NewResponseController(i.w)
	_ = controller.SetWriteDeadline(time.Now().Add(stallLimit))
	defer controller.SetWriteDeadline(time.Time{}) //nolint:errcheck // Likewise.
	return i.w.Write(p)
}

func sendExport(take func(context.Context, core.Actor, string) (*sandbox.Export, error)) Stream {
	return func(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
		export, err := take(r.Context(), actor, id)
		if err != nil {
			return err
		}
		defer export.Close()
		attach(w, "application/octet-stream", id+".emberbox")
		if err := export.Write(r.Context(), impatient{w: w}); err != nil {
			_ = Explain(r.Context(), "an export", err)
			panic(http.ErrAbortHandler)
		}
		return nil
	}
}

// importOf reads an import's request.
func importOf(w http.ResponseWriter, r *http.Request) (spec sandbox.ImportSpec, file io.Reader) {
	query := r.URL.Query()
	if spec.Secrets = map[string]string{}; query.Has("name") {
		spec.Name = new(query.Get("name"))
	}
	for _, pair := range query["secret"] {
		variable, name, _ := strings.Cut(pair, "=")
		spec.Secrets[strings.TrimSpace(variable)] = strings.TrimSpace(cmp.Or(name, variable))
	}
	return spec, impatient{w: w, body: limitBody(w, r, maxImportBytes)}
}

func (s *server) importSandbox(w http.ResponseWriter, r *http.Request, actor core.Actor, _ string) error {
	spec, file := importOf(w, r)
	sb, err := s.service.ImportSandbox(r.Context(), actor, spec, file)
	if err != nil {
		refuse(w, r, err)
		return nil
	}
	shown, err := s.showWhole(call{ctx: r.Context(), actor: actor}, sb)
	if err == nil {
		w.Header().Set("Location", "/sandboxes/"+sb.ID)
		writeJSON(w, http.StatusCreated, shown)
	}
	return err
}

func (s *server) importSnapshot(w http.ResponseWriter, r *http.Request, actor core.Actor, _ string) error {
	spec, file := importOf(w, r)
	if snapshot, err := s.service.ImportSnapshot(r.Context(), actor, spec, file); err != nil {
		refuse(w, r, err)
	} else {
		writeJSON(w, http.StatusCreated, ShowSnapshot(snapshot))
	}
	return nil
}
