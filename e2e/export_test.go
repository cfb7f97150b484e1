package e2e

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

// firstExport is an untouched forgery, as the first release wrote it. It never changes.
//
//go:embed testdata/archives/format-1.emberbox
var firstExport string

// The quick suite has the files that are refused.
func TestAnImportIsAStrangersFile(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	made := as[struct {
		ID     string
		APIKey string `json:"api_key"`
	}](c.Call("POST", "/teams", object{"name": "limited"}).Is(201))
	c.Call("PATCH", "/teams/"+made.ID, object{"quota": object{"snapshots": 1}}).Is(200)
	limited := c.with("X-API-Key", made.APIKey)
	t.Cleanup(limited.deleteEverything)
	limited.Call("POST", "/snapshots/import", firstExport).Is(201)
	limited.Call("POST", "/snapshots/import", firstExport).Fails(429, "too_many_snapshots", "quota")

	first := c.own(as[box](c.Call("POST", "/sandboxes/import", firstExport).Is(201)))
	if first.Name != "forged" || first.Status != "paused" || first.Metadata["from"] != "afar" ||
		first.Network.AllowOut[0] != "tcp://good.test" || first.process("job", "").Status != "running" {
		t.Errorf("the first release's export became %+v", first)
	}

	// What is harmless in a file of the server's own, and not in a stranger's, is dropped.
	c.Secret(object{"name": "KEY", "value": newKey(), "provider": "openai"})
	b := c.own(as[box](c.Call("POST", "/sandboxes/import?name=mine", apitest.Forge(t, func(f apitest.Forgery) {
		f.Manifest["vmm_version"], f.Lengths["image/hints"] = "../machines/mine", 10
		f.Settings["origin"], f.Settings["timers"] = object{"template_id": uuid.NewString()}, object{"auto_delete_seconds": 0}
	})).Is(201)))
	manifest, err := os.ReadFile(filepath.Join(s.pauseImage(t, b.ID), "manifest.json"))
	_, extraErr := os.Stat(filepath.Join(s.pauseImage(t, b.ID), "hints"))
	must(t, err, extraErr)
	if strings.Contains(string(manifest), "..") ||
		b.Name != "mine" || b.TemplateID != "" || b.AutoDeleteAt != "" || len(b.Secrets) > 0 {
		t.Errorf("it became %+v, with the manifest %s", b, manifest)
	}
}

// callerScript prints a count, and calls good.test with the $KEY that it started with, at each line of its stdin.
const callerScript = `n=0; while read path; ` +
	`do n=$((n+1)); curl -s ` + withKey + `https://good.test/$path >/dev/null; echo "call $n $?"; done`

func (b box) callsOut(w *world, count int, key string) {
	b.T.Helper()
	path := uuid.NewString()
	b.Call("POST", b.processPath("caller", "/stdin"), path+"\n").Is(204)
	b.awaitLog("caller", fmt.Sprintf("call %d ", count))
	w.gotKey(b.T, "/"+path, key)
}

func TestExportAndImport(t *testing.T) {
	cli := newOperator(t)
	exportTo(t, cli)
	cli.Stdin = firstExport
	if _, stderr, code := cli.Try("snapshot", "import", "-"); code != 0 || !strings.Contains(stderr, "secrets in KEY") {
		t.Fatalf("exit %d: %s", code, stderr)
	}
	copySnapshot(cli, "forged", "again")
}

func TestSlowExportToAnotherInstall(t *testing.T) {
	there := private(t, 8*core.GiB).operator(t)
	copySnapshot(there, exportTo(t, there).snapshot(nil).ID, "again")
	fork := there.server.client(t).own(jsonOf[box](there, "create", "--snapshot", "again"))
	if fork.expect("pgrep -fc 'while [r]ead path'; echo ${KEY:-none}", "1\nnone"); fork.DiskBoots > 0 {
		t.Error("the imported snapshot lost its memory")
	}
}

func TestSlowImportWhoseMemoryWillNotRun(t *testing.T) {
	cli := newOperator(t)
	c := cli.server.client(t)
	source := c.create(nil)
	source.sh("echo kept >/workspace/file")
	cli.Stdin = cli.Run("export", source.ID, "-")
	b := c.own(jsonOf[box](cli, "import", "-"))
	must(t, os.Truncate(filepath.Join(cli.server.pauseImage(t, b.ID), "state"), 1))
	b.resume()
	b.expect("cat /workspace/file", "kept")
	if aside, _ := filepath.Glob(cli.server.storePath("set-aside", "*"+b.ID+"*")); len(aside) > 0 || b.get().DiskBoots != 1 {
		t.Errorf("it is %+v, and has left %v", b.get(), aside)
	}
}

// copySnapshot exports a snapshot, and imports it with no secret.
func copySnapshot(cli operator, from, name string) {
	cli.Stdin = cli.Run("snapshot", "export", from, "-")
	if stdout, stderr, code := cli.Try("snapshot", "import", "-", "--name", name); code != 0 || !strings.Contains(stdout, name) {
		cli.T.Fatalf("exit %d: %s%s", code, stdout, stderr)
	}
}

// exportTo moves a sandbox that uses a secret from the shared server to an operator's, and returns it running there.
func exportTo(t *testing.T, there operator) box {
	here, w := newOperator(t), sharedWorld(t)
	b, _, key := here.server.client(t).brokered(object{
		"name": "traveller", "env_vars": object{"A": "1"}, "network": object{"allow_out": []string{"good.test"}},
	})
	b.start("caller", callerScript, object{"stdin": true})
	b.callsOut(w, 1, key)
	standIn, file := b.sh("echo kept >/workspace/file; echo $KEY"), filepath.Join(t.TempDir(), "traveller.emberbox")
	here.Fails(1, "not an Emberbox export", "export", "traveller", here.server.configPath())
	here.Prints("Exported", "export", "traveller", file)
	here.Fails(1, "not an Emberbox backup", "backup", file)
	b.callsOut(w, 2, key)

	packed, err := os.ReadFile(file)
	must(t, err)
	_, compressed, _ := strings.Cut(string(packed), "\n")
	plain, err := zstd.DecodeTo(nil, []byte(compressed))
	if err != nil || !bytes.Contains(plain, []byte(standIn)) || bytes.Contains(plain, []byte(key)) {
		t.Errorf("the file must have the stand-in and not the key (%v)", err)
	}

	c, theirKey := there.server.client(t), newKey()
	c.Secret(object{"name": "theirs", "value": theirKey, "hosts": []string{"good.test"}, "auth": object{"type": "bearer"}})
	moved := c.own(jsonOf[box](there, "import", file, "--secret", "KEY=theirs"))
	moved.resume()
	moved.callsOut(w, 2, theirKey)
	moved.expect("cat /workspace/file; echo $A", "kept\n1")
	moved.fetches("https://other.test", "Could not resolve host")
	if moved.get().DiskBoots > 0 {
		t.Error("the import lost its memory")
	}
	return moved
}
