package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// publish pushes a checkout's branches to the repository acme/site.git of a git host.
func (c checkout) publish(host http.Handler, password string) {
	door := httptest.NewServer(host)
	defer door.Close()
	address, err := url.Parse(door.URL + "/acme/site.git")
	must(c.t, err)
	address.User = url.UserPassword("x", password)
	c.sh("git push -q --all " + address.String())
}

func TestALockedSandboxClonesItsRepositoryAndCannotPush(t *testing.T) {
	s := alongside(t)
	c, local, key := s.client(t), s.newCheckout(t), newKey()
	host := gitHost(t, key, "acme/site.git")
	sharedWorld(t).handle(t, "git.good.test", host)
	local.sh("git switch -qc next && git commit -q --allow-empty -m Next")
	local.publish(host, key)
	const address = "https://git.good.test/acme/site.git"
	token := c.Secret(object{
		"name": "clone_token", "value": key, "hosts": []string{"git.good.test"}, "auth": object{"type": "basic"},
	})

	local.fails("emberbox create unclonable --memory 256 --disk 2G --repo "+address, "give the sandbox a secret for its host")
	c.Call("GET", "/sandboxes/unclonable", nil).Is(404)

	b := c.create(object{
		"repo": "git@git.good.test:acme/site.git#next", "secrets": object{"TOKEN": token.Name},
		"network": rules{AllowOut: []string{"other.test"}},
	})
	b.expect("pwd; git log -1 --format=%s; git fetch -q && git commit -q --allow-empty -m Mine; "+
		"grep -c "+key+" .git/config || true", "/workspace/site\nNext\n0")
	if pushed := b.exec(script("git push")); pushed.ExitCode == 0 || !strings.Contains(pushed.Stderr, "403") {
		t.Errorf("a push gave %+v", pushed)
	}
	shown := as[struct {
		Repo struct{ URL, Branch, Commit string }
	}](b.Call("GET", b.Path(""), nil).Is(200)).Repo
	if shown.URL != address || shown.Branch != "next" || shown.Commit != local.sh("git rev-parse HEAD") {
		t.Errorf("got %+v", shown)
	}

	// What the clone brought is no change, and neither is what git ignores.
	b.sh("echo new >src/new && mkdir node_modules && echo x >node_modules/x && echo x >.env && git add -f .env")
	local.expect("emberbox diff "+b.ID+" --list | xargs", "added .env added src/new")

	// A sandbox outlives its checkout, and can be given the one that it has moved.
	b.Call("PUT", b.Path("/repo"), object{"path": "/workspace/site"}).Fails(409, "conflict", "already has")
	b.sh("mv /workspace/site /workspace/moved")
	b.expect("pwd", "/workspace")
	b.Call("PUT", b.Path("/repo"), object{"path": "/workspace/moved/src"}).Fails(422, "git_failed", "not the top")
	b.Call("PUT", b.Path("/repo"), object{"path": "/workspace/moved"}).Is(200)
	b.expect("pwd", "/workspace/moved")
}

func TestAnImageWithoutGitGetsNoRepository(t *testing.T) {
	s := alongside(t)
	local := s.newCheckout(t)
	image := tinyImage(t, "gitless:1", v1.Config{Env: []string{"PATH=/bin"}})
	create := "emberbox create gitless --memory 256 --disk 2G --image " + image
	for _, source := range []string{".", "https://git.good.test/acme/site"} {
		local.fails(create+" --repo "+source, "image has no git")
		s.client(t).Call("GET", "/sandboxes/gitless", nil).Is(404)
	}
}

func TestASandboxIsLockedToWhatItHasReached(t *testing.T) {
	s := alongside(t)
	b, cli := s.client(t).create(nil), s.bareOperator(t)
	b.sh("curl -sf https://good.test/ && getent hosts other.test")
	cli.Fails(1, "add --yes", "network", "lock", b.ID)
	b.pause()
	cli.Prints("allow  https://good.test\n", "network", "lock", b.ID, "--yes")
	b.resume()
	b.expect("curl -sf https://good.test/; curl -sf https://other.test/ || echo , and no other",
		"hello from good.test, and no other")
}
