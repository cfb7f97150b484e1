//go:build slow

package depot

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"emberbox/core"
	"emberbox/internal/testenv"
	"emberbox/internal/testenv/services"
	"emberbox/vm/tool"
)

var must = testenv.Must

func TestMain(m *testing.M) { testenv.Main(m, m.Run) }

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// write makes a file that is a hole but for some runs of data, by offset.
func write(t *testing.T, path string, size int64, runs map[int64][]byte) string {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o444)
	must(t, err, file.Truncate(size))
	defer file.Close()
	for at, data := range runs {
		_, err := file.WriteAt(data, at)
		must(t, err)
	}
	return path
}

func same(t *testing.T, a, b string) {
	t.Helper()
	one, oneErr := os.ReadFile(a)
	other, err := os.ReadFile(b)
	if must(t, oneErr, err); !bytes.Equal(one, other) {
		t.Errorf("%s differs from %s", b, a)
	}
}

func TestSlowDepot(t *testing.T) {
	testenv.NeedVMs(t)
	t.Setenv("AWS_ACCESS_KEY_ID", services.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", services.SecretKey)
	s3, ctx, dir := services.StartS3(t, "127.0.0.1"), t.Context(), testenv.Volume(t, tool.MkfsXFS, core.GiB)
	whole, err := New(" " + s3.URL("emberbox") + "\n")
	must(t, err)
	d := whole.Of("ours")
	must(t, d.Found(ctx), d.Check(ctx))
	if err := whole.Of("another").Check(ctx); err == nil || !strings.Contains(err.Error(), "the same --object-store") {
		t.Errorf("another fleet's check gave %v", err)
	}
	send := func(parts map[string]string, like ...core.Parcel) core.Parcel {
		p, err := d.Send(ctx, core.Parcel{TeamID: "team"}, parts, like)
		must(t, err)
		return p
	}
	fetch := func(p core.Parcel, part string, twins ...string) (string, error) {
		to := filepath.Join(dir, "fetched", time.Now().String())
		contents, err := d.Open(ctx, p)
		if err == nil {
			err = contents.Fetch(ctx, part, to, func(string) []string { return twins })
		}
		return to, err
	}

	const size = 64*core.MiB + 7
	runs := map[int64][]byte{core.MiB - 5: noise(1, 3*core.MiB), 20 * core.MiB: make([]byte, 8*core.MiB), 40 * core.MiB: bytes.Repeat([]byte("text "), core.MiB), size - 3: []byte("end")}
	disk := write(t, dir+"/disk", size, runs)
	log, empty := write(t, dir+"/logs/a/.log", 5, map[int64][]byte{0: []byte("hello")}), write(t, dir+"/logs/empty", 0, nil)
	first := send(map[string]string{"disk": disk, "again": disk, "logs": dir + "/logs"})
	if first.Sent < 3*core.MiB || first.Sent > 3*core.MiB+64<<10 {
		t.Errorf("3 MiB of noise, twice, among text and zeros, was sent as %d bytes", first.Sent)
	}
	got, diskErr := fetch(first, "disk")
	logs, err := fetch(first, "logs")
	must(t, diskErr, err)
	same(t, disk, got)
	same(t, log, logs+"/a/.log")
	same(t, empty, logs+"/empty")
	if info, _ := os.Stat(got); info.Mode() != 0o444 || info.Sys().(*syscall.Stat_t).Blocks*512 > 9*core.MiB {
		t.Errorf("the disk came back as %+v", info.Sys())
	}

	runs[2*core.MiB+100] = []byte("changed")
	delete(runs, core.MiB-5)
	changed := write(t, write(t, dir+"/changed", size, map[int64][]byte{core.MiB - 5: noise(1, 3*core.MiB)}), size, runs)
	second := send(map[string]string{"disk": changed}, first)
	if second.Sent < core.MiB || second.Sent > core.MiB+64<<10 {
		t.Errorf("a change to one piece was sent as %d bytes", second.Sent)
	}

	// The first has gone, but for what the second counts on.
	if deleted, err := d.Sweep(ctx, "team", nil, time.Now().Add(-time.Hour)); deleted != 0 || err != nil {
		t.Errorf("a sweep deleted %d new objects: %v", deleted, err)
	}
	if deleted, err := d.Sweep(ctx, "team", []core.Parcel{second}, time.Now().Add(time.Hour)); deleted != 3 || err != nil {
		t.Errorf("a sweep deleted %d objects, and not an index, a log and a piece: %v", deleted, err)
	}
	got, err = fetch(second, "disk")
	must(t, err, d.Check(ctx))
	same(t, changed, got)
	if _, err := d.Sweep(ctx, "team", []core.Parcel{first}, time.Now().Add(time.Hour)); !errors.Is(err, ErrDamaged) {
		t.Errorf("a sweep that could not read an index gave %v", err)
	}

	// A piece that a twin has is not asked for, and one that the store has changed is refused.
	forged := encoder().EncodeAll(noise(2, core.MiB), nil)
	name := path.Join(d.root, piece{Sum: sum(noise(1, 3*core.MiB)[5:][:core.MiB]), In: first.ID}.object("team"))
	_, err = s3.Client.PutObject(ctx, d.bucket, name, bytes.NewReader(forged), int64(len(forged)), minio.PutObjectOptions{})
	got, twinErr := fetch(second, "disk", dir+"/missing", disk)
	must(t, err, twinErr)
	same(t, changed, got)
	if _, err := fetch(second, "disk"); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) {
		t.Errorf("a changed piece gave %v", err)
	}
	must(t, s3.Client.RemoveObject(ctx, d.bucket, name, minio.RemoveObjectOptions{}))
	got, err = fetch(send(map[string]string{"disk": changed}, second), "disk")
	must(t, err)
	same(t, changed, got)
}
