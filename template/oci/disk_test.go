package oci_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/template/oci"
	"emberbox/testenv"
	"emberbox/testenv/registry"
	"emberbox/vm/store"
)

type entries = []registry.Entry

var (
	file  = registry.File
	roomy = oci.DiskOptions{Limit: 4 * core.GiB}
)

func link(kind byte, name, target string) registry.Entry {
	return registry.Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func entry(header tar.Header) registry.Entry { return registry.Entry{Header: header} }

func raw(content []byte) v1.Layer { return static.NewLayer(content, types.OCILayer) }

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", program, err, out)
	}
}

// makeDisk also checks that nothing but a finished disk is left, and no room is held.
func makeDisk(t *testing.T, dir string, options oci.DiskOptions, layers ...v1.Layer) (string, error) {
	t.Helper()
	w, held := newWorld(t), 0
	w.push(layers...)
	w.mustPull(app)
	w.Cache.Room = func(context.Context, int64) (func(), error) {
		held++
		return func() { held-- }, nil
	}
	disk := filepath.Join(dir, "disk")
	err := w.mustPull(app).MakeDisk(t.Context(), disk, options, t.Logf)
	if left := names(dir); held != 0 || err != nil && left != nil || len(left) > 1 {
		t.Fatalf("after %v, %d reservations and %v are left", err, held, left)
	}
	return disk, err
}

func mount(t *testing.T, disk string) string {
	t.Helper()
	run(t, "e2fsck", "-fn", disk)
	dir := t.TempDir()
	run(t, "mount", "-o", "loop,ro,nosuid,nodev", disk, dir)
	t.Cleanup(func() { check(t, unix.Unmount(dir, 0)) })
	return dir
}

func describe(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return "absent"
	}
	stat := info.Sys().(*syscall.Stat_t)
	text := fmt.Sprintf("%o %d:%d", stat.Mode, stat.Uid, stat.Gid)
	if info.Mode().IsRegular() {
		return fmt.Sprintf("%s x%d %s", text, stat.Nlink, must(os.ReadFile(path)))
	}
	target, _ := os.Readlink(path)
	return strings.TrimSpace(text + " " + target)
}

func TestDiskIsAsUnderDocker(t *testing.T) {
	testenv.NeedVMs(t)
	s := must(store.Open(t.Context(), t.TempDir()))
	t.Cleanup(func() { check(t, s.Close()) })
	defer unix.Umask(unix.Umask(0o077))

	then := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	xattrs := map[string]string{
		"user.note":           "hello",
		"security.capability": "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14),
		// The owner, user 7, the group, the mask and others may read.
		"system.posix_acl_access": "\x02\x00\x00\x00\x01\x00\x04\x00\xff\xff\xff\xff\x02\x00\x04\x00\x07\x00\x00\x00" +
			"\x04\x00\x04\x00\xff\xff\xff\xff\x10\x00\x04\x00\xff\xff\xff\xff\x20\x00\x04\x00\xff\xff\xff\xff",
	}
	records := map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y"}
	for key, value := range xattrs {
		records["SCHILY.xattr."+key] = value
	}
	lower := registry.Layer(t,
		entry(tar.Header{Name: "./", Mode: 0o700, Uid: 5}),
		entry(tar.Header{Name: "tmp/", Mode: 0o1777, ModTime: then}),
		entry(tar.Header{Name: "etc/", Mode: 0o2750, Gid: 9}),
		entry(tar.Header{Name: "usr/bin/su", Mode: 0o6755, Uid: 4_000_000_000, Gid: 70_000, Uname: "root", ModTime: then}),
		entry(tar.Header{Name: "usr/bin/ping", Mode: 0o444, Uid: 3, PAXRecords: records}),
		entry(tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}),
		file("one", "linked"), link(tar.TypeLink, "two", "one"), link(tar.TypeSymlink, "bin", "/usr/bin"),
		link(tar.TypeSymlink, "etc/resolv.conf", "/one"), file("gone/deep/file", ""), file("opaque/old", ""),
		file("dev/null", "hidden"), file("was-dir/file", ""), file("lost+found", ""), file("caf\xe9", "latin"),
	)
	middle := raw(zstded(registry.Tar(t,
		file(".wh.gone", ""), file("opaque/.wh..wh..opq", ""), file("opaque/new", "new"), file("was-dir", "file"))))
	upper := raw(registry.Tar(t, file("bin/sh", "shell"), file("/absolute", "rooted"),
		entry(tar.Header{Name: "dev/null", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3}),
		link(tar.TypeLink, "dev/same", "dev/null")))
	options := oci.DiskOptions{Limit: 4 * core.GiB, Files: map[string]string{"etc/resolv.conf": "ours", "/new/dir/file": "made"}}
	disk, err := makeDisk(t, s.Path(store.Disks, ""), options, lower, middle, upper)
	check(t, err)
	if unix.Umask(0o077) != 0o077 {
		t.Error("the process's umask changed")
	}
	stat := must(os.Stat(disk)).Sys().(*syscall.Stat_t)
	if stat.Size != core.MinSize.DiskBytes() || stat.Blocks*512 > 100*core.MiB {
		t.Errorf("the disk is %d bytes in %d sectors", stat.Size, stat.Blocks)
	}
	root := mount(t, disk)
	for name, want := range map[string]string{
		".": "40755 0:0", "tmp": "41777 0:0", "etc": "42750 0:9", "usr": "40755 0:0", "pipe": "10644 0:0",
		"usr/bin/su": "106755 4000000000:70000 x1 ", "one": "100644 0:0 x2 linked", "two": "100644 0:0 x2 linked",
		"bin": "120777 0:0 /usr/bin", "usr/bin/sh": "100644 0:0 x1 shell",
		"absolute": "100644 0:0 x1 rooted", "caf\xe9": "100644 0:0 x1 latin",
		"gone": "absent", ".wh.gone": "absent", "opaque/old": "absent",
		"opaque/new": "100644 0:0 x1 new", "was-dir": "100644 0:0 x1 file",
		"dev/null": "absent", "dev/same": "absent",
		"etc/resolv.conf": "100644 0:0 x1 ours", "new/dir": "40755 0:0", "new/dir/file": "100644 0:0 x1 made",
	} {
		if got := describe(filepath.Join(root, name)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	for _, name := range []string{"tmp", "usr/bin/su"} {
		if got := must(os.Stat(filepath.Join(root, name))).ModTime(); !got.Equal(then) {
			t.Errorf("%s is from %v", name, got)
		}
	}
	xattrs["trusted.overlay.opaque"] = ""
	for key, want := range xattrs {
		value := make([]byte, 100)
		if n, _ := unix.Getxattr(filepath.Join(root, "usr/bin/ping"), key, value); string(value[:max(n, 0)]) != want {
			t.Errorf("%s is %q, want %q", key, value[:max(n, 0)], want)
		}
	}
}

func TestLayersStayInTheirTree(t *testing.T) {
	testenv.NeedVMs(t)
	outside := t.TempDir()
	victim, up := filepath.Join(outside, "victim"), strings.Repeat("../", 20)
	check(t, os.WriteFile(victim, []byte("safe"), 0o600))
	before, out := describe(victim), link(tar.TypeSymlink, "out", outside)
	for name, row := range map[string]struct {
		layer   entries
		refused bool
	}{
		"dots":                     {entries{file(up+victim, "x")}, true},
		"absolute name":            {entries{file(victim, "x")}, false},
		"absolute symlink":         {entries{out, file("out/victim", "x"), file("out/new", "x")}, false},
		"relative symlink":         {entries{link(tar.TypeSymlink, "out", up+outside), file("out/victim", "x")}, true},
		"file over symlink":        {entries{link(tar.TypeSymlink, "out", victim), file("out", "x")}, false},
		"hard link":                {entries{link(tar.TypeLink, "in", up+victim)}, true},
		"absolute hard link":       {entries{link(tar.TypeLink, "in", victim)}, true},
		"hard link by symlink":     {entries{out, link(tar.TypeLink, "in", "out/victim")}, true},
		"whiteout by symlink":      {entries{out, file("out/.wh.victim", "")}, false},
		"opaque by symlink":        {entries{out, file("out/.wh..wh..opq", "")}, false},
		"whiteout of the parent":   {entries{file(".wh...", "")}, true},
		"symlink loop":             {entries{link(tar.TypeSymlink, "a", "/a"), file("a/b", "")}, true},
		"file in a pipe":           {entries{link(tar.TypeFifo, "a", ""), file("a/b", "")}, true},
		"whiteout in a pipe":       {entries{link(tar.TypeFifo, "a", ""), file("a/.wh.b", "")}, true},
		"link to AUFS's own files": {entries{file(".wh..wh.plnk/1", "x"), link(tar.TypeLink, "a", ".wh..wh.plnk/1")}, true},
		"deep path":                {entries{file(strings.Repeat("a/", 200)+"b", "")}, true},
		"deep by symlink": {entries{
			link(tar.TypeSymlink, "s", "/"+strings.Repeat("a/", 100)),
			file("s/"+strings.Repeat("b/", 100)+"c", ""),
		}, true},
		"impossible owner": {entries{entry(tar.Header{Name: "a", Uid: 1 << 32})}, true},
		"large attribute": {entries{
			entry(tar.Header{Name: "a", PAXRecords: map[string]string{"SCHILY.xattr.user.a": strings.Repeat("x", 5000)}}),
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := makeDisk(t, t.TempDir(), roomy, registry.Layer(t, row.layer...)); row.refused {
				wantError(t, err, core.ImageUnsafe, "build the image")
			} else {
				check(t, err)
			}
			if after := describe(victim); after != before || len(names(outside)) != 1 {
				t.Fatalf("outside are %v, and the file is %q", names(outside), after)
			}
		})
	}
}

func TestUnsoundLayers(t *testing.T) {
	testenv.NeedVMs(t)
	sound := registry.Tar(t, file("file", strings.Repeat("x", 5000)))
	for _, content := range [][]byte{bytes.Repeat([]byte("text"), 500), sound[:2000], gzipped(sound)[:40], gzipped(sound)[:5]} {
		_, err := makeDisk(t, t.TempDir(), roomy, raw(content))
		wantError(t, err, core.ImageUnsafe, "not a valid tar archive")
	}
}

func TestDiskLimit(t *testing.T) {
	testenv.NeedVMs(t)
	small, dir := oci.DiskOptions{Limit: 64 * core.MiB}, t.TempDir()
	run(t, "truncate", "-s", "1T", filepath.Join(dir, "hole"))
	run(t, "tar", "-C", dir, "-Scf", filepath.Join(dir, "sparse.tar"), "hole")
	var parents entries
	for n := range 200 {
		parents = append(parents, file(fmt.Sprint(n, strings.Repeat("/a", 100)), ""))
	}
	for name, layer := range map[string]v1.Layer{
		"sparse file":       raw(must(os.ReadFile(filepath.Join(dir, "sparse.tar")))),
		"compression bomb":  oneFile(t, strings.Repeat("\x00", 65*core.MiB)),
		"no room for ext4":  oneFile(t, strings.Repeat("\x00", 30*core.MiB)),
		"implied parents":   registry.Layer(t, parents...),
		"nothing but heads": raw(bytes.Repeat(gzipped(bytes.Repeat(registry.Tar(t, file("./", ""))[:512], 2048)), 200)),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := makeDisk(t, t.TempDir(), small, layer)
			wantError(t, err, core.ImageTooLarge, "64 MiB")
		})
	}
	// What is replaced does not count.
	_, err := makeDisk(t, t.TempDir(), small, slices.Repeat([]v1.Layer{oneFile(t, strings.Repeat("x", 10*core.MiB))}, 8)...)
	check(t, err)
}

func TestLayerCannotFillMemory(t *testing.T) {
	testenv.NeedVMs(t)
	oci.Forgetful(t)
	layer := entries{link(tar.TypeSymlink, "link", "/real")}
	for _, dir := range []string{"real", "link"} {
		for n := range 300 {
			layer = append(layer, file(fmt.Sprint(dir, "/", n), ""))
		}
	}
	_, err := makeDisk(t, t.TempDir(), roomy, registry.Layer(t, layer[:301]...))
	check(t, err)
	_, err = makeDisk(t, t.TempDir(), roomy, registry.Layer(t, layer...))
	wantError(t, err, core.ImageTooLarge, "too many files")
}

func TestSpareRoom(t *testing.T) {
	testenv.NeedVMs(t)
	layer := oneFile(t, strings.Repeat("x", 20*core.MiB))
	var fs unix.Statfs_t
	spacious := must(makeDisk(t, t.TempDir(), oci.DiskOptions{Limit: 4 * core.GiB, Spare: 2 * core.GiB}, layer))
	check(t, unix.Statfs(mount(t, spacious), &fs))
	if free := int64(fs.Bavail) * fs.Bsize; free < 2*core.GiB || free > 2200*core.MiB || fs.Ffree < 2*core.GiB/8192 {
		t.Errorf("%d MiB and %d inodes are free", free/core.MiB, fs.Ffree)
	}
	for limit, want := range map[int64]int64{1500*core.MiB + 5: 1500 * core.MiB, 1 << 50: oci.MaxImageBytes} {
		disk := must(makeDisk(t, t.TempDir(), oci.DiskOptions{Limit: limit, Spare: 1 << 62}, layer))
		if got := must(os.Stat(disk)).Size(); got != want {
			t.Errorf("with a limit of %d, the disk is %d", limit, got)
		}
	}
}

func TestDamagedLayerIsFetchedAgain(t *testing.T) {
	testenv.NeedVMs(t)
	w, layer, disk := newWorld(t), raw(registry.Tar(t, file("file", "good"))), filepath.Join(t.TempDir(), "disk")
	w.push(layer)
	image := w.mustPull(app)
	cached := filepath.Join(w.Cache.Dir, must(layer.Digest()).String())
	check(t, os.WriteFile(cached, registry.Tar(t, file("file", "evil")), 0o600))
	wantError(t, image.MakeDisk(t.Context(), disk, roomy, t.Logf), core.PullFailed, "damaged")
	check(t, w.mustPull(app).MakeDisk(t.Context(), disk, roomy, t.Logf))
	if got := describe(filepath.Join(mount(t, disk), "file")); !strings.HasSuffix(got, "good") {
		t.Errorf("the file is %q", got)
	}
}

func TestInterruptedUnpackingLeavesNothing(t *testing.T) {
	testenv.NeedVMs(t)
	w, dir := newWorld(t), t.TempDir()
	w.push(oneFile(t, strings.Repeat("x", core.MiB)))
	w.mustPull(app)
	w.Cache.Room = func(context.Context, int64) (func(), error) { return nil, core.Errorf(core.NoCapacity, "full") }
	wantError(t, w.mustPull(app).MakeDisk(t.Context(), filepath.Join(dir, "disk"), roomy, t.Logf), core.NoCapacity, "full")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.Cache.Room = func(context.Context, int64) (func(), error) {
		cancel()
		return func() {}, nil
	}
	err := w.mustPull(app).MakeDisk(ctx, filepath.Join(dir, "disk"), roomy, t.Logf)
	if !errors.Is(err, context.Canceled) || names(dir) != nil {
		t.Errorf("got %v, and %v is left", err, names(dir))
	}
}
