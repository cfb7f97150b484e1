package space

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/testenv"
	"emberbox/vm/store"
	"emberbox/vm/tool"
)

var must = testenv.Must

func TestMain(m *testing.M) { testenv.Main(m, m.Run) }

func TestOverlaysAgreeWithCountingEachByte(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		run := rapid.Custom(func(t *rapid.T) store.Run {
			return store.Run{Start: rapid.Uint64Range(0, 60).Draw(t, "start"), Length: rapid.Uint64Range(1, 12).Draw(t, "length")}
		})
		runs := rapid.SliceOfN(rapid.SliceOfN(run, 0, 6), 1, 7).Draw(t, "runs")
		payers := rapid.SliceOfN(rapid.Int32Range(host, 2), len(runs), len(runs)).Draw(t, "payers")

		holdersAt := map[uint64]map[int]bool{}
		for i := range runs {
			for _, run := range runs[i] {
				for at := run.Start; at < run.Start+run.Length; at++ {
					if holdersAt[at] == nil {
						holdersAt[at] = map[int]bool{}
					}
					holdersAt[at][i] = true
				}
			}
		}
		want := map[uint64]claim{}
		for at, holders := range holdersAt {
			c, decided := claim{}, map[int32]bool{}
			for i := range holders {
				c.holder = int32(i)
				if payers[i] != undecided {
					c.payer = payers[i]
					decided[c.payer] = true
				}
			}
			if len(holders) > 1 {
				c.holder = several
			}
			if len(decided) > 1 {
				c.payer = host
			}
			want[at] = c
		}

		spans, err := overlayAll(0, len(runs), func(i int) ([]span, error) {
			return spansOf(runs[i], claim{holder: int32(i), payer: payers[i]}), nil
		})
		got, length := map[uint64]claim{}, 0
		for _, s := range spans {
			for at := s.start; at < s.end; at++ {
				got[at] = s.claim
				length++
			}
		}
		if err != nil || !maps.Equal(got, want) || length != len(want) {
			t.Fatalf("got %v (%v), want %v", spans, err, want)
		}
	})
}

func openXFS(t testing.TB) *store.Store {
	testenv.NeedVMs(t)
	s, err := store.Open(t.Context(), testenv.Volume(t, tool.MkfsXFS, 2*core.GiB))
	must(t, err)
	return s
}

// write gives a file new blocks, at an offset and of a length in MiB. It makes the file if need be.
func write(t testing.TB, path string, offset, length int64) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	must(t, err)
	_, err = file.WriteAt(make([]byte, length*core.MiB), offset*core.MiB)
	must(t, err, file.Sync(), file.Close())
}

func clone(t testing.TB, from, to string) {
	must(t, os.MkdirAll(filepath.Dir(to), 0o700), store.Clone(from, to, 0o600))
}

func (o owners) measure(t testing.TB, s *store.Store) map[string]int64 {
	holders, err := o.holders(s)
	must(t, err)
	bytes, err := measure(t.Context(), holders)
	must(t, err)
	return bytes
}

func TestFiguresAreWhatTheFileSystemFrees(t *testing.T) {
	s := openXFS(t)
	o := owners{
		teams:        map[string]string{"box": "ours", "first": "ours", "second": "ours", "far": "theirs"},
		builds:       map[string]string{"built": "theirs"},
		systemBuilds: []string{baseBuildID},
	}
	image := func(name string) string { return filepath.Join(s.Path(store.Images, name), store.DiskFile) }
	base, warm, disk := s.Path(store.Shared, "disk"), image("warm-1-ours-base-1-256-1024"), s.Path(store.Disks, "box")
	write(t, base, 0, 64)
	clone(t, base, warm)
	write(t, warm, 64, 32)
	must(t, os.Link(warm, s.Path(store.Origins, "box")))
	clone(t, warm, disk)
	write(t, disk, 100, 16)
	clone(t, disk, image("snapshot-first"))
	write(t, disk, 100, 4)
	clone(t, disk, image("snapshot-second"))
	clone(t, disk, image("scratch-about-to-go"))
	write(t, disk, 200, 2)
	write(t, filepath.Join(s.Path(store.Logs, "box"), "log"), 0, 1)

	clone(t, base, s.Path(store.Templates, "built"))
	write(t, s.Path(store.Templates, "built"), 0, 8)
	clone(t, s.Path(store.Templates, "built"), s.Path(store.Stages, "cached"))
	write(t, s.Path(store.Stages, "cached"), 8, 5)
	clone(t, s.Path(store.Templates, "built"), s.Path(store.Disks, "far"))

	expect := func(wantMiB map[string]int64) {
		t.Helper()
		want := map[string]int64{}
		for id, mib := range wantMiB {
			want[id] = mib * core.MiB
		}
		if got := o.measure(t, s); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	expect(map[string]int64{"box": 3, "first": 4, "second": 0, "ours": 23, "far": 0, "theirs": 8})
	must(t, s.Remove(store.Images, "scratch-about-to-go"))

	free := func() int64 {
		bytes, err := store.Free(base)
		must(t, err)
		return bytes
	}
	// XFS frees a deleted file's blocks in the background, and its own records take a few.
	expectFreed := func(before, mib int64) {
		t.Helper()
		testenv.Eventually(t, fmt.Sprint(mib, " MiB to be freed"), func() bool {
			off := free() - before - mib*core.MiB
			return max(off, -off) < core.MiB/4
		})
	}
	before := free()
	must(t, s.Remove(store.Images, "snapshot-first"))
	expectFreed(before, 4)
	must(t, s.Remove(store.Disks, "box"), s.Remove(store.Origins, "box"), s.Remove(store.Logs, "box"))
	expectFreed(before, 4+3)
	expect(map[string]int64{"second": 16, "ours": 16, "far": 0, "theirs": 8})
	must(t, s.Remove(store.Images, "snapshot-second"))
	expectFreed(before, 23)
}

func TestWritesCountBeforeTheyReachTheDisk(t *testing.T) {
	s := openXFS(t)
	o := owners{teams: map[string]string{"a": "ours", "b": "ours"}}
	for id := range o.teams {
		must(t, os.WriteFile(s.Path(store.Disks, id), make([]byte, 4*core.MiB), 0o600))
	}
	must(t, os.Link(s.Path(store.Disks, "a"), s.Path(store.Machines, "a")))
	want := map[string]int64{"a": 4 * core.MiB, "b": 4 * core.MiB, "ours": 8 * core.MiB}
	if got := o.measure(t, s); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// BenchmarkSurvey measures 2,000 sandboxes that each have 1,000 shared extents.
func BenchmarkSurvey(b *testing.B) {
	s := openXFS(b)
	base := s.Path(store.Shared, "disk")
	must(b, store.Create(base, 0o600, func(file *os.File) error {
		for i := range int64(1000) {
			must(b, unix.Fallocate(int(file.Fd()), 0, i*8192, 4096))
			_, err := file.WriteAt([]byte{1}, i*8192)
			must(b, err)
		}
		return file.Sync()
	}))
	o := owners{teams: map[string]string{}}
	for i := range 2000 {
		id := fmt.Sprint(i)
		o.teams[id] = "ours"
		clone(b, base, s.Path(store.Disks, id))
	}
	for b.Loop() {
		o.measure(b, s)
	}
}
