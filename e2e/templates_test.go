package e2e

import (
	"archive/tar"
	"fmt"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/testenv/apitest"
	"emberbox/testenv/internet"
	"emberbox/testenv/registry"
)

func TestAnImageComesOutAsUnderDocker(t *testing.T) {
	c, w := alongside(t).client(t), sharedWorld(t)
	config := v1.Config{Env: []string{"PATH=/opt/tools:/bin", "GREETING=a b=c"}, User: "app", WorkingDir: "/srv/app"}
	tinyImage(t, "library/tiny:1", config,
		registry.Layer(t,
			registry.File("srv/gone", ""), registry.File("srv/emptied/old", ""), symlink("etc/resolv.conf", "/nowhere"),
			registry.Entry{Header: tar.Header{Name: "srv/owned", Mode: 0o4750, Uid: 7, Gid: 8}},
			registry.Entry{Header: tar.Header{
				Name: "srv/linked", Typeflag: tar.TypeLink, Linkname: "srv/owned", Mode: 0o4750, Uid: 7, Gid: 8,
			}},
		),
		registry.Layer(t,
			registry.File("srv/.wh.gone", ""), registry.File("srv/emptied/.wh..wh..opq", ""),
			registry.File("srv/emptied/new", "")),
	)
	// Callers who come at once share a build. The name is Docker's own short form, which the mirror serves.
	var boxes [2]box
	var creating sync.WaitGroup
	for i := range boxes {
		creating.Go(func() { boxes[i] = as[box](c.Call("POST", "/sandboxes", small(object{"image": " tiny:1 "}))) })
	}
	creating.Wait()
	b, twin := c.own(boxes[0]), c.own(boxes[1])
	cached := template{apitest.Template{Name: b.Template}, c}
	builds := as[[]build](c.Call("GET", cached.Path("/builds"), nil).Is(200))
	if len(builds) != 1 || twin.TemplateID != b.TemplateID || cached.get().Title != "tiny:1" {
		t.Errorf("%+v and %+v came of %+v", b, twin, builds)
	}
	if b.Image != "tiny:1" || b.User != "app" || b.WorkingDir != "/srv/app" {
		t.Errorf("got %+v", b)
	}
	b.expect("cd /srv; ls . emptied; stat -c '%a %u %g %h' owned", ".:\napp\nemptied\nlinked\nowned\n\nemptied:\nnew\n4750 7 8 2")
	b.expect("/lib/ld-musl-x86_64.so.1 2>&1 | head -1; wget -qO- http://good.test/", "musl libc (x86_64)\nhello from good.test")

	const look = `echo "$(id -u):$(id -g) $(pwd) $HOME $PATH $GREETING"`
	const want = "1234:2345 /srv/app /home/app /opt/tools:/bin a b=c"
	b.expect(look, want)
	screen := b.terminal("")
	screen.typeLine(look)
	screen.awaitText(want)
	fork := b.fork(1)[0]
	fork.expect(look, want)
	fork.Call("POST", files("/srv/app/new/file"), "text").Is(200)
	fork.expect("stat -c %u:%g new new/file /workspace", "1234:2345\n1234:2345\n1234:2345")
	asRoot := object{"command": "id -u; echo $GREETING", "user": "root", "env": object{"GREETING": "mine"}}
	if got := b.exec(asRoot).Stdout; got != "0\nmine\n" {
		t.Errorf("a request's own user and variable gave %q", got)
	}

	// Another name for the same digest is the same template, a moved tag is not, and neither is another team's.
	if same := c.create(object{"image": registryHost + "/library/tiny:1"}); same.TemplateID != b.TemplateID {
		t.Errorf("the same image became %s", same.Template)
	}
	w.images.Push(t, "library/tiny:1", []v1.Layer{registry.Layer(t, registry.File("nothing", ""))}, v1.Config{})
	c.Call("POST", "/sandboxes", small(object{"image": "tiny:1"})).Fails(422, "boot_failed", "/bin/sh")
	c.otherTeam().Call("GET", cached.Path(""), nil).Is(404)
}

func TestImagesThatCannotBeHad(t *testing.T) {
	c, w := alongside(t).client(t), sharedWorld(t)
	w.Point(internet.Own, "inside.test")
	for image, cause := range map[string]string{
		registryHost + "/none": "none",
		"inside.test/any":      "--egress-allow-private",
		"127.0.0.1:1/any":      "--egress-allow-private",
	} {
		c.Call("POST", "/sandboxes", small(object{"image": image})).Fails(422, "image_pull_failed", cause)
	}

	escaping := tinyImage(t, "escaping:1", v1.Config{}, registry.Layer(t, registry.File("../../outside", "")))
	c.Call("POST", "/sandboxes", small(object{"image": escaping})).Fails(422, "build_failed", "image_unsafe")

	// The team's password is for its own pulls alone.
	password := newKey()
	w.images.Protect("private/", "robot", password)
	private := tinyImage(t, "private/app:1", v1.Config{})
	c.Call("POST", "/sandboxes", small(object{"image": private})).Fails(422, "image_pull_failed", "emberbox secret set")
	c.Secret(object{
		"name": "REGISTRY", "value": password, "hosts": []string{registryHost},
		"auth": object{"type": "basic", "username": "robot"},
	})
	c.create(object{"image": private}).expect("echo in", "in")
	c.otherTeam().Call("POST", "/sandboxes", small(object{"image": private})).
		Fails(422, "image_pull_failed", "emberbox secret set")
}

func TestSlowATemplateIsBuiltUsedAndRebuilt(t *testing.T) {
	c := alongside(t).client(t)
	spec := object{
		"from": tinyImage(t, "site:1", v1.Config{}),
		"steps": []object{
			{"run": "echo warning >&2\r\nwget -qO /fetched http://good.test/\r\n"},
			{"env": object{"key": "PATH", "value": "/opt/bin:$PATH:$UNSET"}},
			{"user": object{"name": "dev"}}, {"workdir": "/srv"}, {"workdir": "site"}, {"run": "id -un >index.html; echo made"},
		},
		"start_cmd": "cat /proc/sys/kernel/random/uuid >started; exec httpd -f -p 8000",
		"ready_cmd": "wget -qO- http://127.0.0.1:8000/",
	}
	site := c.template(" Team/Site ", spec)
	c.Call("POST", "/sandboxes", object{"from_template": site.ID}).Fails(409, "conflict", "not ready")
	namesake := object{"name": "team/site", "build_spec": object{"from": "other"}}
	c.Call("POST", "/templates", namesake).Fails(409, "conflict", "already")
	c.Call("DELETE", site.Path(""), nil).Fails(409, "conflict", "being built")
	if open := as[build](c.Call("POST", site.Path("/builds"), nil).Is(200)); open.ID != site.BuildID {
		t.Errorf("a second build began: %+v", open)
	}
	live, status := site.followLog("")
	replayed, _ := site.followLog("")
	if status != "ready" || replayed != live ||
		!strings.Contains(live, "[stderr] warning\n") || !strings.Contains(live, "[stdout] made\n") {
		t.Fatalf("the build is %s:\n%s\nand then:\n%s", status, live, replayed)
	}

	b := c.own(as[box](c.Call("POST", "/sandboxes", object{"from_template": "team/site"}).Is(201)))
	b.expect(`cat /fetched; echo " $(pwd) ${PATH%%:*} ${PATH##*:} $SSL_CERT_FILE"; wget -qO- http://127.0.0.1:8000/`,
		"hello from good.test /srv/site /opt/bin $UNSET /etc/ssl/certs/ca-certificates.crt\ndev")
	started := b.sh("cat started")
	c.create(object{"from_template": site.ID}).expect("cat started", started)
	// Its start command is a process like any other, and comes back after a boot.
	b.Call("POST", b.Path("/restart"), nil).Is(200)
	b.await("wget -qO- http://127.0.0.1:8000/ && ! grep -q " + started + " started")
	if p := b.process("start", ""); p.Status != "running" || p.Restarts != 1 {
		t.Errorf("got %+v", p)
	}
	c.Call("POST", "/sandboxes", object{"from_template": site.ID, "disk_mib": 1024}).Fails(400, "bad_request", "2048 or more")
	c.Call("DELETE", site.Path(""), nil).Fails(409, "conflict", "has sandboxes")

	// It stays as it was through a rebuild that is cancelled, and one that fails.
	rebuild := func(script string) {
		buildSpec := object{"from": spec["from"], "steps": []object{{"run": script}}}
		c.Call("POST", site.Path("/builds"), object{"memory_mib": 320, "build_spec": buildSpec}).Is(201)
	}
	rebuild("echo $((6 * 7)); sleep 999")
	site.followLog("42")
	c.Call("DELETE", site.Path("/builds/latest"), nil).Is(204)
	if got := site.latest(); got.Status != "cancelled" {
		t.Errorf("got %+v", got)
	}
	rebuild("wget -qO- http://" + internet.Own + "/; exit 3")
	if text, _ := site.followLog(""); !strings.Contains(text, "--egress-allow-private") ||
		site.latest().ErrorMessage != "step_failed: step 1 exited with code 3" || site.get().Status != "ready" {
		t.Errorf("got %+v after:\n%s", site.get(), text)
	}

	again := c.own(as[box](c.Call("POST", "/sandboxes", object{"from_template": "team/site"}).Is(201)))
	if again.MemoryMiB != b.MemoryMiB {
		t.Errorf("a failed rebuild left it with %d MiB", again.MemoryMiB)
	}

	// An agent can be added without a package manager, and the start command stays who and where it was.
	steps := []object{{"run": "echo child >>index.html"}, {"user": object{"name": "root"}}}
	derived := c.template("team/child", object{"from_template": "team/site", "steps": steps, "agent": shellAgent}).ready()
	child := c.create(object{"from_template": derived.Name})
	child.expect("id -un; wget -qO- http://127.0.0.1:8000/; stat -c %U $(grep -l '^httpd' /proc/[0-9]*/comm | head -n 1)",
		"user\ndev\nchild\nroot")
	var names []string
	for _, listed := range as[[]template](c.Call("GET", "/templates?name_prefix=Team/&sort=name&order=asc", nil).Is(200)) {
		names = append(names, listed.Name)
	}
	if fmt.Sprint(names) != "[team/child team/site]" {
		t.Errorf("got %v", names)
	}
}

func TestAStartCommandThatFailsFailsItsBuild(t *testing.T) {
	c := alongside(t).client(t)
	failing := c.template("failing", object{
		"from": tinyImage(t, "failing:1", v1.Config{}), "start_cmd": "exit 9", "ready_cmd": "false",
	})
	failing.followLog("")
	c.Call("POST", "/sandboxes", object{"from_template": "failing"}).
		Fails(409, "conflict", "start_cmd_failed: the start command exited with code 9")
}

func TestABareImageReachesABrokeredHost(t *testing.T) {
	c, w, key := alongside(t).client(t), sharedWorld(t), newKey()
	layer := registry.TreeLayer(t, bareTree, "usr/share/doc", "usr/share/perl*", "usr/lib/x86_64-linux-gnu/gconv", "var/lib/dpkg")
	w.images.Push(t, "bare:1", []v1.Layer{layer}, v1.Config{Env: []string{"REQUESTS_CA_BUNDLE=/etc/company.pem"}})
	b := c.create(object{
		"image":       registryHost + "/bare:1",
		"credentials": object{"KEY": object{"value": key, "hosts": []string{"good.test"}}},
	})
	b.expect(`test ! -e /usr/share/ca-certificates && curl -sS -H "Authorization: Bearer $KEY" https://good.test/from-bare`,
		"hello from good.test")
	w.gotKey(t, "/from-bare", key)
	b.expect(`curl -sS --cacert "$REQUESTS_CA_BUNDLE" https://good.test/; echo " $REQUESTS_CA_BUNDLE"`,
		"hello from good.test /etc/company.pem")
}
