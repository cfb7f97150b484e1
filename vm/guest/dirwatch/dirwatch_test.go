package dirwatch

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/testenv"
	"emberbox/vm/guest/wire"
)

var recursive = Options{
	Recursive: true,
	Skip:      func(string) bool { return false },
	Draft:     func(string) (bool, bool) { return false, false },
}

func takeAll(w *Watch) ([]wire.Change, error) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return w.Take(ctx)
}

func pathsUnder(root, dir string) (paths []string) {
	_ = fs.WalkDir(os.DirFS(root), dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != "." {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// A mirror applies changes as a client would. It lists a directory only when that has been moved.
func TestChangesKeepAMirrorTrue(t *testing.T) {
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "c"}), 1, 3), func(parts []string) string {
		return filepath.Join(parts...)
	})
	property.Check(t, func(rt *rapid.T) {
		root := t.TempDir()
		w, err := Start(root, recursive)
		if err != nil {
			rt.Fatal(err)
		}
		defer w.Close()
		mirror := map[string]bool{}
		for range 15 {
			path := filepath.Join(root, paths.Draw(rt, "path"))
			step := rapid.SampledFrom([]string{"mkdir", "write", "move", "remove"}).Draw(rt, "step")
			// A step that cannot be done changes nothing, which the mirror must show too.
			switch step {
			case "mkdir":
				_ = os.MkdirAll(path, 0o755)
			case "write":
				_ = os.MkdirAll(filepath.Dir(path), 0o755)
				_ = os.WriteFile(path, []byte("text"), 0o644)
			case "move":
				_ = os.Rename(path, filepath.Join(root, paths.Draw(rt, "to")))
			case "remove":
				_ = os.RemoveAll(path)
			}
			changes, err := takeAll(w)
			if err != nil {
				rt.Fatal(err)
			}
			for _, change := range changes {
				apply(mirror, change, root, step == "move")
			}
			want := slices.Sorted(slices.Values(pathsUnder(root, ".")))
			if got := slices.Sorted(maps.Keys(mirror)); !slices.Equal(got, want) {
				rt.Fatalf("after %v the mirror has %q, not %q", changes, got, want)
			}
		}
	})
	if used := memoryInUse.Load(); used != 0 {
		t.Errorf("closed watches still count %d bytes", used)
	}
}

func apply(mirror map[string]bool, change wire.Change, root string, moved bool) {
	path := string(change.Path)
	switch change.Kind {
	case wire.Created:
		mirror[path] = true
		if moved {
			for _, below := range pathsUnder(root, path) {
				mirror[below] = true
			}
		}
	case wire.Removed, wire.Renamed:
		maps.DeleteFunc(mirror, func(known string, _ bool) bool { return strings.HasPrefix(known+"/", path+"/") })
	default:
	}
}

func TestAnOverflowEndsAWatchAfterTheChangesBeforeIt(t *testing.T) {
	root := t.TempDir()
	var files [2]*os.File
	for i := range files {
		file, err := os.Create(filepath.Join(root, fmt.Sprint(i)))
		testenv.Must(t, err)
		defer file.Close()
		files[i] = file
	}
	w, err := Start(root, recursive)
	testenv.Must(t, err)
	defer w.Close()
	for i := range MaxPending + 1 {
		_, err := files[i%2].WriteString("x")
		testenv.Must(t, err)
	}
	// On a busy machine the kernel's own queue, which is shorter, may overflow first.
	if changes, err := takeAll(w); len(changes) == 0 || len(changes) > MaxPending || err != nil {
		t.Fatalf("got %d changes, %v", len(changes), err)
	}
	if _, err := takeAll(w); core.CodeOf(err) != core.TooLarge {
		t.Errorf("the watch ended with %v", err)
	}
}

func TestWatchesShareOneBoundOnMemory(t *testing.T) {
	root := t.TempDir()
	testenv.Must(t, os.MkdirAll(root+"/a/b", 0o755))
	const others = maxMemory - 2*overhead - 2
	memoryInUse.Add(others)
	defer memoryInUse.Add(-others)
	if _, err := Start(root, recursive); core.CodeOf(err) != core.TooLarge {
		t.Errorf("three directories gave %v", err)
	}
	w, err := Start(root+"/a", recursive)
	testenv.Must(t, err)
	w.Close()
}

func TestAWatchEndsWhenAnotherDirectoryTakesThePlaceOfItsOwn(t *testing.T) {
	root := t.TempDir() + "/app"
	testenv.Must(t, os.Mkdir(root, 0o755))
	inUse, err := os.Open(root)
	testenv.Must(t, err)
	defer inUse.Close()
	w, err := Start(root, recursive)
	testenv.Must(t, err)
	defer w.Close()
	testenv.Must(t, os.Remove(root), os.Mkdir(root, 0o755))
	if changes, err := takeAll(w); !core.IsNotFound(err) {
		t.Errorf("got %v and %v", changes, err)
	}
}
