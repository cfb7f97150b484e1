package server

import (
	"cmp"
	"net/http"

	"emberbox/core"
	"emberbox/server/api"
)

// ShowChange renders a file that differs.
func ShowChange(c core.Change) api.Change {
	return api.Change{Path: c.Path, PathBase64: exactUnlessUTF8(c.Path), Change: c.Kind, Size: c.Size}
}

func (s *server) changes(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
	query := r.URL.Query()
	format, err := OneOf("format", query.Get("format"), "json", "patch")
	if err != nil {
		return err
	}
	comparison, err := s.service.Compare(r.Context(), actor, id, query.Get("snapshot_id"), cmp.Or(query.Get("path"), core.Workspace), query["exclude"])
	if err != nil {
		return err
	}
	defer comparison.Close()
	if format == "json" {
		writeJSON(w, http.StatusOK, ShowAll(comparison.Changes, ShowChange))
		return nil
	}
	if err := comparison.CheckPatch(); err != nil {
		return err
	}
	attach(w, "text/x-diff", "changes.patch")
	if err := comparison.WritePatch(r.Context(), w); err != nil {
		// Breaking the connection is the only way left to say that the patch is not whole.
		_ = Explain(r.Context(), "a patch", err)
		panic(http.ErrAbortHandler)
	}
	return nil
}
