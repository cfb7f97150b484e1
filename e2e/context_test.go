package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// folder writes files into a new directory.
func folder(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// uploadContext uploads a directory as a user of the bare API would, and returns its digest.
// Every file has the same time, so that only its content can tell a build that it has changed.
func (c client) uploadContext(dir string) string {
	c.T.Helper()
	archive, err := exec.Command("tar", "-cz", "--sort=name", "--mtime=2020-01-01", "-C", dir, ".").Output()
	must(c.T, err)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(archive))
	c.Call("PUT", "/layers/"+digest, archive).Is(204)
	return digest
}

// rebuild starts a build with a spec.
func (t template) rebuild(fields object) template {
	t.T.Helper()
	t.Call("POST", t.Path("/builds"), fields).Is(201)
	return t
}

// logHas fails unless the log of the latest build, which has ended, has each text.
func (t template) logHas(texts ...string) string {
	t.T.Helper()
	log, _ := t.followLog("")
	for _, text := range texts {
		if !strings.Contains(log, text) {
			t.T.Errorf("the log lacks %q:\n%s", text, log)
		}
	}
	return log
}
