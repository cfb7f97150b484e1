package rundir_test

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"emberbox/testenv"
	"emberbox/vm/guest/rundir"
)

func newRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	testenv.Must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func TestOnlyWhatTheNextBootCanUseIsKept(t *testing.T) {
	memory, disk := newRoot(t), newRoot(t)
	testenv.Must(t,
		disk.MkdirAll("removed/since", 0o755),
		memory.Mkdir("db", 0o700), memory.Chmod("db", fs.ModeSetgid|0o775),
		memory.WriteFile("db/settings", []byte("text"), 0o600), memory.Symlink("/dev/shm", "shm"),
		memory.WriteFile("db/server.pid", []byte("7"), 0o600), unix.Mkfifo(memory.Name()+"/db/pipe", 0o600),
		memory.MkdirAll("emberbox-build/secret", 0o700),
		memory.WriteFile("huge", make([]byte, rundir.MaxBytes), 0o600), memory.WriteFile("small", nil, 0o400),
	)
	testenv.Must(t, rundir.Replace(memory, disk))

	var got []string
	testenv.Must(t, fs.WalkDir(disk.FS(), ".", func(name string, _ fs.DirEntry, _ error) error {
		info, err := disk.Lstat(name)
		testenv.Must(t, err)
		got = append(got, fmt.Sprint(name, " ", info.Mode()))
		return nil
	}))
	want := []string{"db dgrwxrwxr-x", "db/settings -rw-------", "shm Lrwxrwxrwx", "small -r--------"}
	if !slices.Equal(got[1:], want) {
		t.Errorf("got %q, want %q", got[1:], want)
	}
	if text, err := disk.ReadFile("db/settings"); string(text) != "text" {
		t.Errorf("the file has %q, %v", text, err)
	}
}
