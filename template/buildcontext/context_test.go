package buildcontext_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/template/buildcontext"
	"emberbox/testenv"
	"emberbox/testenv/registry"
)

var must = testenv.Must

func archiveOf(content []byte) buildcontext.Archive {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
}

func open(t *testing.T, entries ...registry.Entry) *buildcontext.Context {
	t.Helper()
	c, err := buildcontext.Open(t.Context(), archiveOf(registry.Tar(t, entries...)))
	must(t, err)
	return c
}

func link(kind byte, name, target string) registry.Entry {
	return registry.Entry{Header: tar.Header{Name: name, Typeflag: kind, Linkname: target}}
}

// unpacked has each entry's content, or its target, by its name.
func unpacked(t *testing.T, selection buildcontext.Selection) (map[string]string, error) {
	archive := selection.Tar(t.Context())
	defer archive.Close()
	found := map[string]string{}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(reader)
		must(t, err)
		found[header.Name] = string(content) + header.Linkname
	}
}

func TestACopyTakesWhatADockerfilesWould(t *testing.T) {
	c := open(t,
		link(tar.TypeDir, "./", ""), registry.File("./a.json", "a"), registry.File("b.json", "b"),
		link(tar.TypeDir, "src/", ""), registry.File("src/main.go", "main"), registry.File("src/[id].tsx", "page"),
		link(tar.TypeLink, "src/again.go", "./src/main.go"), registry.File("implied/only", "only"),
		link(tar.TypeSymlink, "short", "src/main.go"), link(tar.TypeDir, "empty/", ""),
		link(tar.TypeSymlink, "up", "../../implied"), link(tar.TypeSymlink, "loop", "/loop"),
	)
	for pattern, row := range map[string]struct {
		want    map[string]string
		oneFile bool
	}{
		"a.json":       {map[string]string{"a.json": "a"}, true},
		"*.json":       {map[string]string{"a.json": "a", "b.json": "b"}, false},
		"src":          {map[string]string{"main.go": "main", "[id].tsx": "page", "again.go": "main.go"}, false},
		"src/[id].tsx": {map[string]string{"[id].tsx": "page"}, true},
		"*/main.go":    {map[string]string{"main.go": "main"}, true},
		"implied":      {map[string]string{"only": "only"}, false},
		"short":        {map[string]string{"short": "main"}, true},
		"sh*":          {map[string]string{"short": "src/main.go"}, true},
		"up/only":      {map[string]string{"only": "only"}, true},
		"up":           {map[string]string{"only": "only"}, false},
		"loop":         {map[string]string{"loop": "/loop"}, true},
		"empty":        {map[string]string{}, false},
	} {
		selection, err := c.Select(pattern)
		must(t, err)
		got, err := unpacked(t, selection)
		if err != nil || !maps.Equal(got, row.want) || selection.IsOneFile() != row.oneFile {
			t.Errorf("%s: got %q (one file: %t, %v), want %q", pattern, got, selection.IsOneFile(), err, row.want)
		}
	}

	one, _ := c.Select("a.json")
	if got, _ := unpacked(t, one.Renamed("other")); !maps.Equal(got, map[string]string{"other": "a"}) {
		t.Errorf("a renamed file is %q", got)
	}
	if _, err := c.Select("sr"); core.CodeOf(err) != core.StepFailed || !strings.Contains(err.Error(), ".dockerignore") {
		t.Errorf("a path that is not there gave %v", err)
	}
	halved, _ := c.Select("src/again.go")
	if _, err := unpacked(t, halved); err == nil || !strings.Contains(err.Error(), "hard link") {
		t.Errorf("a hard link without its file gave %v", err)
	}
}

func TestADigestFollowsWhatIsCopiedAndNothingElse(t *testing.T) {
	type file struct {
		Content string
		Mode    int64
	}
	files := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "a b", "c/d"}), rapid.Custom(func(r *rapid.T) file {
		content := rapid.SampledFrom([]string{"", "x", "y"}).Draw(r, "content")
		return file{content, rapid.SampledFrom([]int64{0o644, 0o755}).Draw(r, "mode")}
	}), 1, 2)
	digest := func(r *rapid.T, copied map[string]file) string {
		entries := []registry.Entry{registry.File("beside", rapid.String().Draw(r, "beside"))}
		for _, name := range []string{"a", "b", "a b", "c/d"} {
			if f, ok := copied[name]; ok {
				changed := time.Unix(rapid.Int64Range(1, 1e9).Draw(r, "time"), 0)
				header := tar.Header{Name: "src/" + name, Mode: f.Mode, ModTime: changed}
				entries = append(entries, registry.Entry{Header: header, Content: f.Content})
			}
		}
		selection, err := open(t, entries...).Select("src")
		must(t, err)
		return selection.Digest()
	}
	property.Check(t, func(r *rapid.T) {
		first := files.Draw(r, "first")
		second := rapid.OneOf(rapid.Just(first), files).Draw(r, "second")
		if same := digest(r, first) == digest(r, second); same != maps.Equal(first, second) {
			r.Fatalf("%v and %v have the same digest: %t", first, second, same)
		}
	})
}

func TestABadArchiveIsRefusedWithItsCause(t *testing.T) {
	whole := registry.Tar(t, registry.File("a", strings.Repeat("a", 2000)))
	var huge bytes.Buffer
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: core.MaxContextBytes + 1}))
	for want, content := range map[string][]byte{
		"not a whole tar archive": whole[:1000],
		"make it again":           bytes.Repeat([]byte("no archive"), 100),
		"outside the context":     registry.Tar(t, registry.File("a/../../b", "")),
		"relative names":          registry.Tar(t, link(tar.TypeLink, "a", "/etc/passwd")),
		"not a file":              registry.Tar(t, link(tar.TypeFifo, "pipe", "")),
		"over 4096 bytes":         registry.Tar(t, registry.File(strings.Repeat("a/", 2100)+"b", "")),
		".dockerignore":           huge.Bytes(),
	} {
		_, err := buildcontext.Open(t.Context(), archiveOf(content))
		if core.CodeOf(err) != core.BadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneFileIsReadFromACompressedArchive(t *testing.T) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(registry.Tar(t, registry.File("./a/b.json", "text"), link(tar.TypeSymlink, "link", "a/b.json")))
	must(t, err, writer.Close())
	archive := archiveOf(compressed.Bytes())
	if text, err := archive.ReadFile(t.Context(), "a/b.json"); string(text) != "text" {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := archive.ReadFile(t.Context(), "missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := archive.ReadFile(t.Context(), "link"); core.CodeOf(err) != core.BadRequest {
		t.Errorf("a link gave %v", err)
	}
}
