package builds

import (
	"net/http"
	"net/url"
	"time"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
	"emberbox/server/edge"
	"emberbox/services"
	"emberbox/template"
)

// uploadLife is how long a client has to begin an upload.
const uploadLife = time.Hour

// UploadPattern is the route of UploadHandler.
const UploadPattern = "PUT /uploads/{hash}"

// offerUpload says whether the server has a COPY's files, and where to put them.
func (h handlers) offerUpload(c rest.Call) error {
	hash := c.Request.PathValue("hash")
	if err := checkHash(hash); err != nil {
		return err
	}
	_, err := h.all.Announced.Part(c.Ctx, c.Actor, hash)
	if err != nil && !core.IsNotFound(err) {
		return err
	}
	// The token is in the query, which is never logged.
	query := url.Values{"token": {h.all.Tokens.UploadToken(c.Actor, hash, time.Now().Add(uploadLife))}}
	address := h.site.Origin("api") + "/uploads/" + hash + "?" + query.Encode()
	return c.Send(http.StatusCreated, map[string]any{"present": err == nil, "url": address})
}

// UploadHandler takes a COPY's files. Clients send no API key with them, so the address has a token.
func UploadHandler(all *services.All, router route.Router) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hash := r.PathValue("hash")
		pass, err := all.Tokens.AdmitUpload(r.Context(), r.URL.Query().Get("token"), hash, time.Now())
		if err != nil {
			rest.WriteError(w, r, err)
			return
		}
		defer pass.Close()
		_, err = edge.Route(router, w, r, pass.Actor, route.Layers{}, func() error {
			return all.Announced.PutPart(pass.Context, pass.Actor, hash, r.Body)
		})
		if err != nil {
			rest.WriteError(w, r.WithContext(pass.Context), err)
		}
	})
}

// mergeUploads makes one context of a build's uploads, and returns its digest, or "" if there are none.
func (h handlers) mergeUploads(c rest.Call, uploads []upload) (string, error) {
	if len(uploads) == 0 {
		return "", nil
	}
	parts := make([]template.ContextPart, len(uploads))
	for i, files := range uploads {
		digest, err := h.all.Announced.Part(c.Ctx, c.Actor, files.hash)
		if core.IsNotFound(err) {
			return "", core.Errorf(core.BadRequest, "the files of a COPY are not on the server; build again, to upload them")
		}
		if err != nil {
			return "", err
		}
		parts[i] = template.ContextPart{Digest: digest, Dir: files.dir, Mode: files.mode}
	}
	return h.all.Templates.MergeContexts(c.Ctx, c.Actor, parts)
}
