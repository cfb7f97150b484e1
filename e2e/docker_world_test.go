//go:build slow

package e2e

import (
	"archive/tar"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/template/recipe"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
	"emberbox/testenv/registry"
)

var (
	dockerMirror  = testenv.DebianMirror("test-docker-mirror-2", bareTree, strings.Fields(recipe.DockerPackages)...)
	dockerOffered sync.Once
)

// offerDocker serves, from now on, Debian's archive as far as emberbox/docker needs it, and the images that the tests'
// Dockerfiles start from: busybox in the world's registry, and Debian through the operator's mirror.
func offerDocker(t testing.TB) {
	w := sharedWorld(t)
	dockerOffered.Do(func() {
		host, err := os.ReadFile(filepath.Join(dockerMirror, "host"))
		must(t, err)
		w.Point(registryAddr, strings.TrimSpace(string(host)))
		w.keep(strings.TrimSpace(string(host)), http.FileServer(http.Dir(dockerMirror)))
		tools := []registry.Entry{{Header: tar.Header{Name: "root/", Typeflag: tar.TypeDir, Mode: 0o700}}}
		for name := range strings.FieldsSeq("find md5sum sort seq gzip dd") {
			tools = append(tools, symlink("bin/"+name, "busybox"))
		}
		tinyImage(t, "shell:1", v1.Config{Env: []string{"PATH=/bin"}}, registry.Layer(t, tools...))
		w.images.Push(t, "library/debian:bare", []v1.Layer{registry.TreeLayer(lasting{t}, bareTree)}, v1.Config{})
	})
}

// withDocker returns a client of the shared server, whose team has built emberbox/docker.
func withDocker(t testing.TB) client {
	c := shared(t).client(t)
	offerDocker(t)
	docker := template{apitest.Template{Name: recipe.DockerTemplate}, c}
	if docker.get().Status != "ready" {
		docker.rebuild(nil).finished().ready()
	}
	return c
}

// finished waits for the latest build to end, which may take longer than a request may.
func (t template) finished() template {
	t.T.Helper()
	testenv.Within(t.T, 8*testenv.Patience(), "the build has ended", func() bool {
		status := t.latest().Status
		return status == "ready" || status == "failed"
	})
	return t
}
