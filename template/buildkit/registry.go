package buildkit

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"emberbox/template/oci"
	"emberbox/template/oci/format"
)

// Pull brings the image that a reference names into the team's cache, and returns its digest.
type Pull func(ctx context.Context, reference string) (digest string, err error)

// Registry gives one build the images that it names. It is read-only, and its repositories are called HOST/NAME,
// or HOST__PORT/NAME, after the registry that they come from.
//
// It wants a password that only the guest's Docker client has. Without that, a RUN step could read the team's
// private images, or reach any registry in spite of the build's rules.
type Registry struct {
	cache    oci.Cache
	pull     Pull
	password string

	mu      sync.Mutex
	pulled  map[string]bool // by repository
	failure error
}

// NewRegistry returns a registry with a password of its own.
func NewRegistry(cache oci.Cache, pull Pull) *Registry {
	return &Registry{cache: cache, pull: pull, password: rand.Text(), pulled: map[string]bool{}}
}

var registryPath = regexp.MustCompile(`^/v2/([^/]+)/(.+)/(manifests|blobs)/([^/]+)$`)

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, password, _ := request.BasicAuth()
	if subtle.ConstantTimeCompare([]byte(password), []byte(r.password)) != 1 {
		w.Header().Set("WWW-Authenticate", `Basic realm="emberbox"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	parts := registryPath.FindStringSubmatch(request.URL.Path)
	if parts == nil || request.Method != http.MethodGet && request.Method != http.MethodHead {
		http.NotFound(w, request)
		return
	}
	repository := strings.Replace(parts[1], portMark, ":", 1) + "/" + parts[2]
	if parts[3] == "blobs" {
		r.serveBlob(w, request, parts[4])
		return
	}
	digest, err := r.resolve(request.Context(), repository, parts[4])
	if err != nil {
		r.fail(err)
		http.NotFound(w, request)
		return
	}
	r.serveManifest(w, request, digest)
}

// resolve returns the digest of a tag, or a digest itself, once the cache has the whole image.
func (r *Registry) resolve(ctx context.Context, repository, version string) (string, error) {
	reference := repository + ":" + version
	if format.IsDigest(version) {
		// BuildKit asks for each manifest of an image that it has just resolved.
		if r.hasPulled(repository) && r.cache.Has(version) {
			return version, nil
		}
		reference = repository + "@" + version
	}
	digest, err := r.pull(ctx, reference)
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pulled[repository] = true
	return digest, nil
}

func (r *Registry) hasPulled(repository string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pulled[repository]
}

func (r *Registry) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = err
	}
}

// firstFailure returns why a pull has failed, if one has. BuildKit only learns that the image is not there.
func (r *Registry) firstFailure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

func (r *Registry) serveManifest(w http.ResponseWriter, request *http.Request, digest string) {
	file, err := r.cache.Open(digest)
	if err != nil {
		http.NotFound(w, request)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", string(mediaTypeOf(file)))
	w.Header().Set("Docker-Content-Digest", digest)
	http.ServeContent(w, request, "", time.Time{}, file)
}

// mediaTypeOf returns the type of a manifest or an index. Only OCI's kinds may leave theirs out.
func mediaTypeOf(document io.Reader) types.MediaType {
	var fields struct {
		MediaType types.MediaType
		Manifests []json.RawMessage
	}
	_ = json.NewDecoder(io.LimitReader(document, format.MaxDocumentBytes)).Decode(&fields) // the pull has parsed it
	switch {
	case fields.MediaType != "":
		return fields.MediaType
	case len(fields.Manifests) > 0:
		return types.OCIImageIndex
	}
	return types.OCIManifestSchema1
}

func (r *Registry) serveBlob(w http.ResponseWriter, request *http.Request, digest string) {
	file, err := r.cache.Open(digest)
	if err != nil {
		http.NotFound(w, request)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, file)
}
