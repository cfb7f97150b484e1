package buildcontext

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/patternmatcher"
	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/testenv"
)

var must = testenv.Must

// project makes a directory with a script, in which "put FILE..." makes files that hold their names.
func project(t *testing.T, script string) string {
	dir := t.TempDir()
	change(t, dir, script)
	return dir
}

func change(t *testing.T, dir, script string) {
	t.Helper()
	shell := exec.Command("sh", "-ec", `umask 022; put() { for f; do mkdir -p "$(dirname "$f")"; echo "$f" >"$f"; done; }; `+script)
	shell.Dir = dir
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// pack applies the directory's .dockerignore, or the Dockerfile's.
func pack(t *testing.T, s Selection) (*Archive, error) {
	ignore, err := ReadIgnore(Project(s.Dir).Read, ".", "Dockerfile")
	if err != nil {
		return nil, err
	}
	s.Ignore = ignore
	archive, err := Pack(t.Context(), s)
	if err == nil {
		t.Cleanup(archive.Close)
	}
	return archive, err
}

func packed(t *testing.T, s Selection) *Archive {
	t.Helper()
	archive, err := pack(t, s)
	must(t, err)
	return archive
}

func headers(t *testing.T, a *Archive) (all []*tar.Header) {
	content, err := os.ReadFile(a.path)
	must(t, err)
	if digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content)); digest != a.Digest {
		t.Fatalf("the digest is %s, not %s", digest, a.Digest)
	}
	plain, err := gzip.NewReader(bytes.NewReader(content))
	must(t, err)
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, header)
	}
}

func names(t *testing.T, a *Archive) (all []string) {
	for _, header := range headers(t, a) {
		all = append(all, header.Name)
	}
	return all
}

func expect(t *testing.T, s Selection, want string) {
	t.Helper()
	if got := strings.Join(names(t, packed(t, s)), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func refused(t *testing.T, s Selection, causes ...string) {
	t.Helper()
	_, err := pack(t, s)
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAContextKeepsModesLinksAndTimes(t *testing.T) {
	dir := project(t, `put b/run a; chmod 750 b/run; mkdir -m 700 empty; ln -s /etc/passwd link; mkfifo pipe
		touch -h -d @1700000000.9 a b/run link; chown 12:34 a || true`)
	var got []string
	for _, h := range headers(t, packed(t, Selection{Dir: dir})) {
		got = append(got, fmt.Sprintf("%s %o %d:%d%s %d %s", h.Name, h.Mode, h.Uid, h.Gid, h.Uname, h.ModTime.Unix(), h.Linkname))
	}
	want := []string{
		"a 644 0:0 1700000000 ", "b/ 755 0:0 946684800 ", "b/run 750 0:0 1700000000 ", "empty/ 700 0:0 946684800 ",
		"link 777 0:0 1700000000 /etc/passwd",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheSameFilesAreTheSameContext(t *testing.T) {
	dir := project(t, `put src/a src/b; echo '**/*.log' >.dockerignore; touch -d @1 src`)
	first, timeless := packed(t, Selection{Dir: dir}), packed(t, Selection{Dir: dir, Timeless: true})
	change(t, dir, `put src/new.log`)
	if packed(t, Selection{Dir: dir}).Digest != first.Digest {
		t.Error("an ignored file changed the context")
	}
	must(t, os.Chtimes(filepath.Join(dir, "src/a"), time.Time{}, time.Now().Add(-time.Hour)))
	if packed(t, Selection{Dir: dir, Timeless: true}).Digest != timeless.Digest {
		t.Error("a time changed a timeless context")
	}
	change(t, dir, `echo src/A >src/a`)
	if packed(t, Selection{Dir: dir, Timeless: true}).Digest == timeless.Digest {
		t.Error("a change of content left the context as it was")
	}
}

func TestADockerfilesOwnIgnoreFileWins(t *testing.T) {
	dir := project(t, `put a b docs/x docs/keep/y docs/other/z
		printf '\357\273\277a\r\n# b\r\n/docs\r\n!docs/keep\r\n' >.dockerignore`)
	expect(t, Selection{Dir: dir}, ".dockerignore b docs/ docs/keep/ docs/keep/y")
	change(t, dir, `printf '*\n!a\n!.dockerignore\n' >Dockerfile.dockerignore`)
	expect(t, Selection{Dir: dir}, "a")
	change(t, dir, `echo '[a' >Dockerfile.dockerignore`)
	refused(t, Selection{Dir: dir}, `Dockerfile.dockerignore has "[a"`)
}

func TestSkippingIgnoredDirectoriesLosesNoFile(t *testing.T) {
	files := strings.Fields("a/a/a a/a/b.x a/b.x a/c/a b.x c/a/b.x c/b.x")
	dir := project(t, "put "+strings.Join(files, " "))
	pattern := rapid.StringMatching(`!?(a|c|\*|\*\*|b\.x|\*\.x|\*\*\.x|[?]|\[ac\])(/(a|c|\*|\*\*|b\.x)){0,2}`)
	property.Check(t, func(r *rapid.T) {
		patterns := rapid.SliceOfN(pattern, 0, 4).Draw(r, "patterns")
		want := slices.DeleteFunc(slices.Clone(files), func(name string) bool {
			ignored, _ := patternmatcher.MatchesOrParentMatches(name, patterns)
			return ignored
		})
		ignore, err := ReadIgnore(func(string) ([]byte, error) { return []byte(strings.Join(patterns, "\n")), nil }, ".", "")
		must(t, err)
		entries, err := Selection{Dir: dir, Ignore: ignore}.list(t.Context())
		must(t, err)
		var got []string
		for _, e := range entries {
			if !e.info.IsDir() {
				got = append(got, e.name)
			}
		}
		if !slices.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestCopyStepsTakeOnlyWhatTheyName(t *testing.T) {
	dir := project(t, `put a.json b.json c.txt src/x/y src/z real/conf other/big skipped; ln -s real etc; echo skipped >.dockerignore`)
	expect(t, Selection{Dir: dir, Only: []string{"*.json", "src/x", "etc/conf"}}, "a.json b.json etc real/ real/conf src/ src/x/ src/x/y")
	refused(t, Selection{Dir: dir, Only: []string{".", "src/gone"}}, "there is no src/gone")
	refused(t, Selection{Dir: dir, Only: []string{"skipped"}}, ".dockerignore leaves it out")
}

func TestAWorkspaceHasAllThatGitTracksAndNothingThatItIgnores(t *testing.T) {
	dir := project(t, `put app tests/a tests/scratch built/x notes new; echo built >.gitignore; printf 'tests\nnotes\n.*\n' >.dockerignore
		git init -q; git add app tests/a`)
	expect(t, Selection{Dir: dir, AsksGit: true, KeepsTracked: true}, ".dockerignore app new tests/ tests/a")
	expect(t, Selection{Dir: dir, AsksGit: true}, "app new")
}

func TestKeysAreNotUploaded(t *testing.T) {
	dir := project(t, `mkdir web; printf 'A=1\nANTHROPIC_API_KEY=sk-ant-api03-0123456789abcdefghijklmnopqrstuvwxyz\n' >web/.env`)
	refused(t, Selection{Dir: dir}, "line 2 of", "list web/.env in .dockerignore")
	expect(t, Selection{Dir: dir, AllowsSecrets: true}, "web/ web/.env")
	change(t, dir, `echo '**/.env' >.dockerignore; git init -q; git remote add origin https://me:hunter2@git.example.com/a`)
	refused(t, Selection{Dir: dir}, "list .git/config in .dockerignore")
}

func TestAContextOverALimitNamesItsLargestDirectories(t *testing.T) {
	dir := project(t, `put web/index web/node_modules/a/x web/node_modules/b/x data/set
		truncate -s 1G web/node_modules/a/x web/node_modules/b/x; truncate -s 300M data/set`)
	refused(t, Selection{Dir: dir}, "more than the 2.0 GiB", "2.0 GiB  web/node_modules\n    300 MiB  data/set")

	var many tally
	for i := range core.MaxContextEntries {
		many.add(fmt.Sprint("cache/", i%7), 0)
	}
	must(t, many.check())
	many.add("src", 0)
	if err := many.check(); err == nil || !strings.Contains(err.Error(), "500,000  cache\n") {
		t.Errorf("got %v", err)
	}
}

func TestAProjectsLinksDoNotLeadOutOfIt(t *testing.T) {
	dir := project(t, `put outside site/real; ln -s real site/in; ln -s ../outside site/out; mkfifo site/pipe`)
	site := Project(filepath.Join(dir, "site"))
	if text, err := site.Read("in"); string(text) != "site/real\n" {
		t.Errorf("got %q, %v", text, err)
	}
	for name, cause := range map[string]string{"out": "leads out of", "pipe": "must be a file", "gone": "no such file"} {
		if _, err := site.Read(name); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestASandboxsArchiveIsTheSameContextAsALocalOne(t *testing.T) {
	dir := project(t, `put a/b c skipped/d; ln -s c link; echo skipped >.dockerignore`)
	sent, err := exec.Command("tar", "-c", "--sort=name", "--mtime=@5", "--owner=7", "-C", dir, ".").Output()
	must(t, err)
	ignore, err := ReadIgnore(Project(dir).Read, ".", "")
	must(t, err)
	repacked, err := Repack(bytes.NewReader(sent), ignore)
	must(t, err)
	defer repacked.Close()
	if repacked.Digest != packed(t, Selection{Dir: dir, Timeless: true}).Digest {
		t.Errorf("it has %q", names(t, repacked))
	}
}
