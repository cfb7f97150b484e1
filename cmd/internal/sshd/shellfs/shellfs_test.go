package shellfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/sftp"
	"pgregory.net/rapid"

	"emberbox/cmd/internal/client"
	"emberbox/cmd/internal/sshd/shellfs"
	"emberbox/core"
	"emberbox/internal/draft"
	"emberbox/internal/property"
	"emberbox/testenv"
)

// thisMachine serves this machine's files, with its own shell. The end-to-end tests serve a VM's.
type thisMachine struct {
	// breaksOff cuts each download short, as a lost connection would.
	breaksOff bool
	uploads   int
}

func runHere(ctx context.Context, script string, streams client.Streams) (int, error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Stdout, cmd.Stderr = streams.Stdout, streams.Stderr
	if streams.Stdin != nil {
		// Run would wait for the end of the input, which a sandbox does not.
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return 0, err
		}
		go func() {
			defer stdin.Close()
			_, _ = io.Copy(stdin, streams.Stdin)
		}()
	}
	err := cmd.Run()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func (m *thisMachine) DownloadFrom(_ context.Context, path string, offset int64, w io.Writer) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if m.breaksOff {
		_, _ = w.Write(content[offset : offset+100])
		return io.ErrUnexpectedEOF
	}
	_, err = w.Write(content[offset:])
	return err
}

func (m *thisMachine) Replace(_ context.Context, path string, content io.Reader) error {
	m.uploads++
	whole, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return draft.WriteFile(path, whole, 0o644)
}

// connect returns a client whose home is a new directory.
func (m *thisMachine) connect(t *testing.T) (remote *sftp.Client, home string) {
	home = t.TempDir()
	ours, theirs := net.Pipe()
	served := make(chan error)
	go func() {
		err := shellfs.Serve(context.Background(), theirs, shellfs.Machine{Shell: runHere, Files: m, Home: home}, io.Discard)
		served <- err
	}()
	remote, err := sftp.NewClientPipe(ours, ours)
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, ours.Close(), <-served) })
	return remote, home
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// openFile is what os.File and sftp.File have in common.
type openFile interface {
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	Stat() (fs.FileInfo, error)
}

func TestAnOpenFileBehavesLikeALocalOne(t *testing.T) {
	machine := new(thisMachine)
	remote, home := machine.connect(t)
	// Most sizes are small, which keeps the test short. The largest is over the size at which the file API takes over.
	sizes := rapid.SampledFrom([]int{0, 0, 0, 1, 1, 700, 700, 40_000, core.MiB + 5})
	property.Check(t, func(r *rapid.T) {
		before := noise(0, 2*sizes.Draw(r, "half the size"))
		servedPath, localPath := filepath.Join(home, "served"), filepath.Join(home, "local")
		testenv.Must(t, os.WriteFile(servedPath, before, 0o644), os.WriteFile(localPath, before, 0o644))
		served, servedErr := remote.OpenFile("served", os.O_RDWR)
		local, localErr := os.OpenFile(localPath, os.O_RDWR, 0)
		testenv.Must(t, servedErr, localErr)
		defer local.Close()
		defer served.Close()

		for step := range rapid.IntRange(1, 4).Draw(r, "steps") {
			offset, size := int64(sizes.Draw(r, "offset")), max(sizes.Draw(r, "size"), 1)
			action := rapid.SampledFrom([]string{"write", "write", "read", "truncate", "stat"}).Draw(r, "action")
			act := func(f openFile) string {
				switch action {
				case "write":
					return fmt.Sprint(f.WriteAt(noise(byte(step+1), size), offset))
				case "read":
					data := make([]byte, size)
					n, err := f.ReadAt(data, offset)
					return fmt.Sprint(string(data[:n]), err)
				case "truncate":
					return fmt.Sprint(f.Truncate(offset))
				}
				info, err := f.Stat()
				testenv.Must(t, err)
				return fmt.Sprint(info.Size())
			}
			if got, want := act(served), act(local); got != want {
				r.Fatalf("got %.80q, want %.80q", got, want)
			}
		}
		testenv.Must(t, served.Close())
		got, gotErr := os.ReadFile(servedPath)
		want, wantErr := os.ReadFile(localPath)
		if testenv.Must(t, gotErr, wantErr); !bytes.Equal(got, want) {
			r.Fatalf("the file has %d bytes, and differs from the %d that it should have", len(got), len(want))
		}
	})
	if machine.uploads == 0 {
		t.Error("no case reached the file API")
	}
}

func TestAnyNameIsListedAsItWasMade(t *testing.T) {
	remote, home := new(thisMachine).connect(t)
	pieces := []string{"a", " ", "\n", "'", `"`, `\`, "$(id)", "`id`", "*", "-", "%s", "\xe9", "é", "\ufffd", ".", "1 "}
	property.Check(t, func(r *rapid.T) {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5).Draw(r, "name"), "")
		if strings.Trim(name, ".") == "" {
			r.Skip()
		}
		testenv.Must(t, os.Mkdir(filepath.Join(home, name), 0o755), remote.Symlink(name, name+"/"+name))
		defer os.RemoveAll(filepath.Join(home, name))
		listed, listErr := remote.ReadDir(name)
		target, linkErr := remote.ReadLink(name + "/" + name)
		if len(listed) != 1 || listed[0].Name() != name || listed[0].Mode().Type() != fs.ModeSymlink || target != name {
			r.Fatalf("listed %v (%v), and the link leads to %q (%v)", listed, listErr, target, linkErr)
		}
	})
}

func TestALargeWriteKeepsWhatItDoesNotOverwrite(t *testing.T) {
	for _, hasOtherName := range []bool{false, true} {
		remote, home := new(thisMachine).connect(t)
		old, written := noise(1, 3*core.MiB), noise(2, 2*core.MiB)
		checked := filepath.Join(home, "file")
		testenv.Must(t, os.WriteFile(checked, old, 0o644))
		if hasOtherName {
			testenv.Must(t, os.Link(checked, checked+"-too"))
			checked += "-too"
		}
		file, err := remote.OpenFile("file", os.O_WRONLY)
		testenv.Must(t, err)
		_, err = file.ReadFromWithConcurrency(bytes.NewReader(written), 64)
		testenv.Must(t, err, file.Close())
		if got, _ := os.ReadFile(checked); !bytes.Equal(got, slices.Concat(written, old[len(written):])) {
			t.Errorf("%s has the wrong content", checked)
		}
	}
}

func TestABrokenDownloadIsNotTheEndOfTheFile(t *testing.T) {
	remote, home := (&thisMachine{breaksOff: true}).connect(t)
	old := noise(1, 3*core.MiB)
	testenv.Must(t, os.WriteFile(filepath.Join(home, "file"), old, 0o644))
	file, err := remote.OpenFile("file", os.O_RDWR)
	testenv.Must(t, err)
	_, err = file.Write(noise(2, 2*core.MiB))
	testenv.Must(t, err)
	if err := file.Close(); err == nil {
		t.Error("a write that lost the file's end succeeded")
	}
	if got, _ := os.ReadFile(filepath.Join(home, "file")); !bytes.Equal(got, old) {
		t.Error("the failed write changed the file")
	}
	file, err = remote.Open("file")
	testenv.Must(t, err)
	if got, err := io.ReadAll(file); err == nil {
		t.Errorf("%d bytes were taken for the whole file", len(got))
	}
}

func TestMistakesFailAndChangeNothing(t *testing.T) {
	remote, home := new(thisMachine).connect(t)
	testenv.Must(t, os.WriteFile(filepath.Join(home, "a"), []byte("a"), 0o644), remote.Mkdir("dir"), remote.Link("a", "dir/b"))
	open := func(name string, flags int) error {
		file, err := remote.OpenFile(name, flags)
		if err != nil {
			return err
		}
		_, err = file.Write([]byte("new"))
		return errors.Join(err, file.Close())
	}
	_, statErr := remote.Stat("absent")
	_, listErr := remote.ReadDir("absent")
	for i, err := range []error{
		statErr, listErr, open("absent", os.O_RDONLY), open("absent", os.O_WRONLY), open("absent/a", os.O_WRONLY|os.O_CREATE),
		remote.Truncate("absent", 1), remote.Rename("absent", "c"),
	} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("call %d on a missing file gave %v", i, err)
		}
	}
	for i, err := range []error{
		open("a", os.O_WRONLY|os.O_CREATE|os.O_EXCL), open("dir", os.O_WRONLY), open("/dev/full", os.O_WRONLY),
		remote.Rename("dir", "a"), remote.PosixRename("a", "dir"), remote.Symlink("a", "dir"), remote.RemoveDirectory("dir"),
	} {
		if err == nil {
			t.Errorf("mistake %d succeeded", i)
		}
	}
	testenv.Must(t, open("a", os.O_WRONLY|os.O_APPEND))
	left, err := exec.Command("sh", "-c", `cd "$0" && find . | sort | xargs && cat a`, home).Output()
	if string(left) != ". ./a ./dir ./dir/b\nanew" {
		t.Errorf("there is left %q, %v", left, err)
	}
}
