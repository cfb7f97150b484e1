package buildkit

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/template/oci"
	"emberbox/template/oci/format"
	"emberbox/testenv"
)

// converted applies the source policy as BuildKit does: again and again, until nothing matches.
func converted(t *testing.T, image string) string {
	source := "docker-image://" + image
	for range 3 {
		before := source
		for _, conversion := range conversions {
			source = regexp.MustCompile(conversion.from).ReplaceAllString(source, conversion.to)
		}
		if source == before {
			return strings.TrimPrefix(source, "docker-image://")
		}
	}
	t.Fatalf("%s is converted without end", image)
	return ""
}

func TestTheRegistryPullsWhatADockerfileNamesForItsOwnClientOnly(t *testing.T) {
	const index = `{"schemaVersion": 2, "manifests": [{}]}`
	digest := format.DigestOf([]byte(index))
	cache := oci.Cache{Dir: t.TempDir()}
	testenv.Must(t, cache.Put(t.Context(), digest, strings.NewReader(index)))
	var pulled []string
	registry := NewRegistry(cache)
	password := registry.open(func(_ context.Context, reference string) (string, error) {
		pulled = append(pulled, reference)
		if strings.HasSuffix(reference, ":none") {
			return "", core.Errorf(core.PullFailed, "no such tag")
		}
		return digest, nil
	})
	ask := func(method, image, rest, password string) *httptest.ResponseRecorder {
		repository, _ := strings.CutPrefix(converted(t, image), registryAddr.String())
		request := httptest.NewRequest(method, "/v2"+repository+rest, nil)
		request.SetBasicAuth("build", password)
		answer := httptest.NewRecorder()
		registry.ServeHTTP(answer, request)
		return answer
	}

	for _, row := range []struct {
		method, image, rest, password string
		status                        int
	}{
		{"GET", "images.test/app", "/manifests/1", "guessed", http.StatusUnauthorized},
		{"GET", "images.test/app", "/blobs/" + digest, "", http.StatusUnauthorized},
		{"PUT", "images.test/app", "/manifests/1", password, http.StatusNotFound},
		{"HEAD", "images.test/team/app", "/manifests/1", password, http.StatusOK},
		{"GET", "images.test/team/app", "/manifests/" + digest, password, http.StatusOK},
		{"GET", "images.test:5000/pinned", "/manifests/" + digest, password, http.StatusOK},
		{"GET", "images.test/team/app", "/blobs/" + digest, password, http.StatusOK},
		{"GET", "images.test/team/app", "/blobs/..", password, http.StatusNotFound},
		{"GET", "images.test/team/app", "/manifests/none", password, http.StatusNotFound},
	} {
		answer := ask(row.method, row.image, row.rest, row.password)
		body := answer.Body.String()
		if answer.Code != row.status || row.method == "GET" && (body == index) != (row.status == http.StatusOK) {
			t.Errorf("%+v: got %d, %q", row, answer.Code, body)
		}
	}
	want := []string{"images.test/team/app:1", "images.test:5000/pinned@" + digest, "images.test/team/app:none"}
	if !slices.Equal(pulled, want) || core.CodeOf(registry.firstFailure()) != core.PullFailed {
		t.Errorf("it pulled %q, and failed with %v", pulled, registry.firstFailure())
	}
	header := ask("HEAD", "images.test/app", "/manifests/1", password).Header()
	if header.Get("Docker-Content-Digest") != digest || !strings.Contains(header.Get("Content-Type"), "image.index") {
		t.Errorf("an index with no media type is served as %v", header)
	}
}
