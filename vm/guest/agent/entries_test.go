package agent

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/testenv"
	"emberbox/vm/guest"
	"emberbox/vm/guest/wire"
)

// onThisHost returns a client whose agent works on the test's own files, and a directory for them.
func onThisHost(t *testing.T) (client *guest.Client, dir string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	answer := func(socket *net.TCPConn) {
		defer socket.Close()
		c := &call{Conn: wire.NewConn(socket), socket: socket}
		if c.Expect(wire.KindRequest, &c.Request) != nil {
			return
		}
		if err := new(agent).dispatch(t.Context(), c); err != nil {
			c.fail(err)
		}
	}
	go func() {
		for {
			socket, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go answer(socket)
		}
	}()
	return guest.NewClient(t.Context(), func(context.Context, uint16) (*net.TCPConn, error) {
		return net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	}), t.TempDir()
}

func put(t *testing.T, client *guest.Client, name, text string) {
	t.Helper()
	_, err := client.Write(t.Context(), name, nil, strings.NewReader(text))
	testenv.Must(t, err)
}

func TestARefusedMoveChangesNothing(t *testing.T) {
	client, dir := onThisHost(t)
	names := []string{"file", "other", "full/file"}
	for _, name := range names {
		put(t, client, dir+"/"+name, name)
	}
	for _, c := range []struct {
		from, to string
		replace  bool
		want     core.Code
	}{
		{"absent", "new/name", false, core.NotFound},
		{"file", "other", false, core.Conflict},
		{"file", "full", true, core.Conflict},
		{"full", "file", true, core.Conflict},
		{"full", "full/new/name", true, core.BadRequest},
		{"file", "other/name", true, core.BadRequest},
	} {
		err := client.Move(t.Context(), dir+"/"+c.from, guest.Move{To: dir + "/" + c.to, Replace: c.replace})
		if core.CodeOf(err) != c.want {
			t.Errorf("%s to %s: %v", c.from, c.to, err)
		}
	}
	if entries, err := client.Walk(t.Context(), dir, 9, ""); len(entries) != 4 {
		t.Errorf("there are %d entries: %v", len(entries), err)
	}
	for _, name := range names {
		if text, err := os.ReadFile(dir + "/" + name); string(text) != name {
			t.Errorf("%s holds %q: %v", name, text, err)
		}
	}
}

func TestAWalkDescribesLinksAndFollowsNone(t *testing.T) {
	client, dir := onThisHost(t)
	put(t, client, dir+"/a/b/too-deep", "")
	testenv.Must(t, os.Symlink("a", dir+"/link"), os.Symlink("nowhere", dir+"/broken"))
	entries, err := client.Walk(t.Context(), dir, 2, "")
	testenv.Must(t, err)
	var got []string
	for _, entry := range entries {
		leadsToDir := entry.TargetMode != nil && entry.TargetMode.IsDir()
		got = append(got, fmt.Sprint(entry.Path, " ", entry.Mode&fs.ModeSymlink != 0, " ", entry.Target, " ", leadsToDir))
	}
	const want = "/a false  false|/a/b false  false|/broken true nowhere false|/link true /a true"
	if text := strings.ReplaceAll(strings.Join(got, "|"), dir, ""); text != want {
		t.Errorf("got %s", text)
	}
}

func TestAWriteReplacesOnlyTheAttributesOfItsNamespace(t *testing.T) {
	client, dir := onThisHost(t)
	for _, name := range []string{dir + "/alone", dir + "/linked"} {
		put(t, client, name, "")
		if err := unix.Setxattr(name, "user.theirs", []byte("kept"), 0); err != nil {
			t.Skipf("the temporary directory has no extended attributes: %v", err)
		}
		if filepath.Base(name) == "linked" {
			testenv.Must(t, os.Link(name, dir+"/second"))
		}
		for _, values := range []map[string]string{{"old": "1"}, {"new": "2"}} {
			attributes := guest.Attributes{Namespace: "user.ours.", Values: values}
			_, err := client.WriteWith(t.Context(), name, "", attributes, strings.NewReader("text"))
			testenv.Must(t, err)
		}
		entry, err := client.Describe(t.Context(), name, "user.")
		if !maps.Equal(entry.Attributes, map[string]string{"theirs": "kept", "ours.new": "2"}) {
			t.Errorf("%s has %v: %v", name, entry.Attributes, err)
		}
	}
}

func TestAWatchShowsAnUploadUnderItsFinalName(t *testing.T) {
	client, dir := onThisHost(t)
	watch, err := client.Watch(t.Context(), dir, guest.WatchOptions{Exclude: []string{"*.log"}})
	testenv.Must(t, err)
	defer watch.Close()
	expect := func(want string) {
		t.Helper()
		changes, err := watch.Take(t.Context(), 0)
		var got []string
		for _, change := range changes {
			got = append(got, fmt.Sprint(change.Kind, " ", change.Path))
		}
		if strings.Join(got, ", ") != want || err != nil {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
	put(t, client, dir+"/file", "first")
	expect("create file, chmod file, write file")
	put(t, client, dir+"/file", "second")
	expect("write file")
	put(t, client, dir+"/skipped.log", "")
	expect("")
	put(t, client, dir+"/sub/unseen", "")
	expect("create sub, chmod sub")

	testenv.Must(t, os.Rename(dir, dir+"-moved"))
	for range 2 {
		if _, err := watch.Take(t.Context(), time.Minute); !core.IsNotFound(err) {
			t.Errorf("after its directory moved, the watch gave %v", err)
		}
	}
}

func TestAGuestHasSoManyWatches(t *testing.T) {
	client, dir := onThisHost(t)
	noneOpen := func() bool { return watches.Load() == 0 }
	testenv.Eventually(t, "earlier watches have ended", noneOpen)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range wire.MaxWatches {
		watch, err := client.Watch(ctx, dir, guest.WatchOptions{})
		testenv.Must(t, err)
		go func() { _, _ = watch.Take(ctx, time.Hour) }()
	}
	if _, err := client.Watch(ctx, dir, guest.WatchOptions{}); core.CodeOf(err) != core.TooLarge {
		t.Errorf("one more gave %v", err)
	}
	cancel()
	testenv.Eventually(t, "the watches have ended with their callers", noneOpen)
}
