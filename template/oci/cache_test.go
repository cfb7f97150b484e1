package oci_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/template/oci"
	"emberbox/testenv"
)

func put(t *testing.T, cache oci.Cache, content string) string {
	t.Helper()
	check(t, cache.Put(t.Context(), digestOf(content), strings.NewReader(content)))
	return digestOf(content)
}

func TestPutIsWholeOrNothing(t *testing.T) {
	cache, ctx := oci.Cache{Dir: t.TempDir()}, t.Context()
	wantError(t, cache.Put(ctx, "../up", strings.NewReader("")), core.BadRequest, "not a digest")
	wantError(t, cache.Put(ctx, digestOf("a"), strings.NewReader("b")), core.BadRequest, "does not have the digest")
	if cache.Put(ctx, digestOf("a"), io.MultiReader(strings.NewReader("a"), iotest.ErrReader(io.ErrUnexpectedEOF))) == nil {
		t.Error("a broken upload was taken")
	}
	if left := names(cache.Dir); left != nil || cache.Has(digestOf("a")) || cache.Has(".") {
		t.Errorf("failures left %v", left)
	}
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { return cache.Put(ctx, digestOf("a"), strings.NewReader("a")) })
	}
	check(t, group.Wait())
	if got := names(cache.Dir); !slices.Equal(got, []string{digestOf("a")}) {
		t.Errorf("the cache has %v", got)
	}
}

func TestPutAsksForRoomAsItGoes(t *testing.T) {
	asked, held := 0, 0
	cache := oci.Cache{Dir: t.TempDir(), Room: func(context.Context, int64) (func(), error) {
		asked++
		if asked > 1 {
			return nil, core.Errorf(core.NoCapacity, "full")
		}
		held++
		return func() { held-- }, nil
	}}
	large := strings.NewReader(strings.Repeat("x", 33*core.MiB))
	wantError(t, cache.Put(t.Context(), digestOf(""), large), core.NoCapacity, "full")
	if left := names(cache.Dir); held != 0 || left != nil {
		t.Errorf("%d reservations and %v are left", held, left)
	}
}

func TestCollect(t *testing.T) {
	cache, old := oci.Cache{Dir: filepath.Join(t.TempDir(), "new")}, time.Now().Add(-2*time.Hour)
	check(t, cache.Collect(time.Now(), nil))
	layer, used := put(t, cache, "layer"), put(t, cache, "used")
	id := put(t, cache, `{"os":"linux","architecture":"amd64","rootfs":{"diff_ids":["`+layer+`"]}}`)
	put(t, cache, "unused")
	check(t, os.WriteFile(filepath.Join(cache.Dir, ".draft"), nil, 0o600))
	for _, name := range names(cache.Dir) {
		check(t, os.Chtimes(filepath.Join(cache.Dir, name), old, old))
	}
	cache.Has(used)
	check(t, cache.Collect(old.Add(time.Hour), []string{id, digestOf("gone")}))
	if got, want := names(cache.Dir), slices.Sorted(slices.Values([]string{id, layer, used})); !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}

func TestACacheIsTrimmedToWhatWasUsedLast(t *testing.T) {
	cache := oci.Cache{Dir: t.TempDir()}
	now := time.Now()
	digests := map[string]string{}
	ages := map[string]time.Duration{"in use": 0, "recent": time.Hour, "oldest": 2 * time.Hour, "upload": 3 * time.Hour}
	for text, age := range ages {
		digest, err := cache.Add(t.Context(), strings.NewReader(text), 6, nil)
		testenv.Must(t, err, os.Chtimes(filepath.Join(cache.Dir, digest), now, now.Add(-age)))
		digests[text] = digest
	}
	for _, round := range []struct {
		bytes int64
		gone  string
	}{{18, ""}, {12, "oldest"}, {0, "oldest recent"}} {
		testenv.Must(t, cache.Trim(round.bytes, now.Add(-time.Minute), []string{digests["upload"]}))
		for text, digest := range digests {
			if _, err := os.Stat(filepath.Join(cache.Dir, digest)); (err != nil) != strings.Contains(round.gone, text) {
				t.Errorf("with room for %d bytes, %q gives %v", round.bytes, text, err)
			}
		}
	}
}
