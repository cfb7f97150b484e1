//go:build slow

package e2e

import (
	"archive/tar"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/core"
	"emberbox/testenv/registry"
)

func TestSlowTheBaseTemplateIsReadyForWork(t *testing.T) {
	b := shared(t).client(t).create(object{"memory_mib": 512, "disk_mib": core.MinSize.DiskMiB})
	if b.DiskMiB != core.MinSize.DiskMiB {
		t.Errorf("its disk has %d MiB", b.DiskMiB)
	}
	b.sh(`test "$(df -m --output=avail / | tail -1)" -ge 140 || { df -m /; false; }`)
	b.sh("set -e; for p in python rg jq rsync wget nano gh; do $p --version; done; unzip -v; vi --version; editor --version")

	for name, text := range map[string]string{
		"answer.c":                             "#include <Python.h>\nint main(void) { printf(\"%d\\n\", PY_MAJOR_VERSION); }\n",
		"py/tiny.py":                           "def main(): print('from pip')\n",
		"py/tiny-1.dist-info/METADATA":         "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
		"py/tiny-1.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"py/tiny-1.dist-info/RECORD":           "",
		"py/tiny-1.dist-info/entry_points.txt": "[console_scripts]\nby-pip = tiny:main\n",
		"package/package.json":                 `{"name": "tiny", "version": "1.0.0", "bin": {"by-npm": "main"}}`,
		"package/main":                         "#!/bin/sh\necho from npm\n",
	} {
		b.Call("POST", files("/workspace/"+name), text).Is(200)
	}
	b.expectAs("user", "cc $(pkg-config --cflags python3) answer.c && ./a.out", "3")
	b.expectAs("user", "cd py; zip -qr ../tiny-1-py3-none-any.whl . && pip install -q --no-index ../*.whl && by-pip", "from pip")
	b.expectAs("user", "tar czf tiny.tgz package && npm install -g --offline tiny.tgz >&2 && by-npm", "from npm")
	b.expect("by-pip; by-npm", "from pip\nfrom npm")
}

// TestSlowAnAgentIsAddedDespiteThePackageSources has one source that is gone, and one that lacks sudo.
func TestSlowAnAgentIsAddedDespiteThePackageSources(t *testing.T) {
	c, w := shared(t).client(t), sharedWorld(t)
	index, err := os.ReadFile(barePackages + "/Packages")
	must(t, err)
	index = regexp.MustCompile(`(?m)^Package: sudo$`).ReplaceAll(index, []byte("Package: withdrawn"))
	w.handle(t, "extra.test", func(out http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/./Packages") || r.URL.Path == "/Packages" {
			_, _ = out.Write(index)
			return
		}
		http.FileServer(http.Dir(barePackages)).ServeHTTP(out, r)
	})
	sources := registry.Layer(t,
		registry.File("etc/apt/sources.list",
			"deb [trusted=yes] http://extra.test/ ./\ndeb http://extra.test/gone oldstable-security main\n"),
		registry.Entry{Header: tar.Header{Name: "etc/apt/sources.list.d/.wh..wh..opq"}},
	)
	w.images.Push(t, "aged:1", []v1.Layer{registry.TreeLayer(t, bareTree), sources}, v1.Config{})

	aged := c.template("aged", object{"from": registryHost + "/aged:1", "agent": shellAgent})
	text, status := aged.followLog("")
	if status != "ready" || !strings.Contains(text, "sources that answered") || !strings.Contains(text, "Going on without sudo") {
		t.Fatalf("the build is %s:\n%s", status, text)
	}
	c.create(object{"from_template": aged.Name}).expect("id -un; git --version | cut -c-3", "user\ngit")
}
