package e2e

import (
	"net/http"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// bearerFor adds a secret that a host gets as a bearer token.
func (c client) bearerFor(host, name, value string) secret {
	return c.Secret(object{"name": name, "value": value, "hosts": []string{host}, "auth": object{"type": "bearer"}})
}

func TestABuildCopiesFilesUsesASecretAndRepeatsOnlyWhatHasChanged(t *testing.T) {
	c, w := alongside(t).client(t), sharedWorld(t)
	key := newKey()
	token := c.bearerFor("good.test", "for-a-build", key)
	spec := func(source string) object {
		return object{
			"from_template": "base", "secrets": object{"TOKEN": token.Name}, "ports": []int{8000},
			"context": c.uploadContext(folder(t, map[string]string{"needs.txt": "a library", "src/main": source})),
			"steps": []object{
				{"user": object{"name": "app"}},
				{"workdir": "/app"},
				{"copy": object{"from": "needs.txt", "to": "renamed.txt"}},
				{"run": `cat /proc/sys/kernel/random/uuid >installed; echo "token=$TOKEN" >settings`},
				{"copy": object{"from": "src", "to": "."}},
				// It reads the stand-in that an earlier step wrote, which in the second build is a cached step.
				{"run": `. ./settings; curl -fsS -H "Authorization: Bearer $token" https://good.test/built/$(cat main)`},
			},
		}
	}
	first := spec("one")
	app := c.template("cached-steps", first).ready()
	app.logHas("Step 3 of 6: copy needs.txt to renamed.txt\n", `Took a stand-in out of "/app/settings"`)
	w.gotKey(t, "/built/one", key)
	before := c.create(object{"from_template": app.Name})
	before.expect(`cat renamed.txt; echo; stat -c %U renamed.txt main; cat settings; echo "[$TOKEN]"`,
		"a library\napp\napp\ntoken=\n[]")
	ports := before.Call("GET", before.Path("/preview-ports"), nil).Is(200)
	if !ports.Has(`"port":8000`) || !ports.Has("private") {
		t.Errorf("the template's port is not published: %v", ports)
	}

	same := as[template](c.Call("POST", "/templates", small(object{"name": app.Name, "build_spec": first})).Is(http.StatusOK))
	if same.ID != app.ID || len(as[[]build](c.Call("GET", app.Path("/builds"), nil).Is(200))) != 1 {
		t.Errorf("an identical spec gave %+v", same)
	}

	log := app.rebuild(object{"build_spec": spec("two")}).ready().logHas("Step 5 of 6: copy src to .\n")
	if strings.Count(log, "(cached)") != 4 {
		t.Errorf("not just the last two steps ran:\n%s", log)
	}
	w.gotKey(t, "/built/two", key)
	after := c.create(object{"from_template": app.Name})
	after.expect("cat main installed settings", "two"+before.sh("cat installed")+"\ntoken=")
}

func TestSlowAStepThatLeavesAServerRunningIsNotCached(t *testing.T) {
	c := shared(t).client(t)
	image := tinyImage(t, "serving:1", v1.Config{Env: []string{"PATH=/bin"}})
	spec := func(name string) object {
		return object{"from": image, "steps": []object{
			{"run": "mkdir /site; cat /proc/sys/kernel/random/uuid >/site/page"},
			{"run": "httpd -p 8000 -h /site"},
			{"run": "wget -qO /" + name + " http://127.0.0.1:8000/page"},
		}}
	}
	app := c.template("serving", spec("first")).ready()
	app.logHas("Step 2 is not cached")
	app.rebuild(object{"build_spec": spec("second")}).ready()
	if log := app.logHas("uuid >/site/page (cached)", "run httpd -p 8000 -h /site\n"); strings.Contains(log, "Unpacking") {
		t.Errorf("the image was unpacked again:\n%s", log)
	}

	// A rebuild that gives nothing new, and one under other rules, begin again.
	for _, change := range []object{nil, {"build_spec": allowing("good.test")}, {"build_spec": spec("third"), "no_cache": true}} {
		if log := app.rebuild(change).ready().logHas(); strings.Contains(log, "(cached)") {
			t.Errorf("%v used the cache:\n%s", change, log)
		}
	}
}

func TestSlowASecretThatIsRevokedLeavesARunningBuild(t *testing.T) {
	c := shared(t).client(t)
	token := c.bearerFor("good.test", "short-lived", newKey())
	const ask = `curl -sS -H "Authorization: Bearer $TOKEN" https://good.test/`
	app := c.template("revoked", object{
		"from_template": "base", "secrets": object{"TOKEN": token.Name},
		"steps": []object{{"run": "until " + ask + " | tee /dev/stderr | grep -q credential_revoked; do sleep 0.2; done"}},
	})
	app.followLog("hello from good.test")
	c.Call("DELETE", token.Path(""), nil).Is(204)
	app.ready()
	c.Call("POST", app.Path("/builds"), object{"vcpu": 2}).Fails(400, "bad_request", "short-lived")
}

func TestASnapshotBecomesATemplate(t *testing.T) {
	c := alongside(t).client(t)
	config := v1.Config{Env: []string{"PATH=/bin", "FROM_IMAGE=yes"}, User: "app", WorkingDir: "/home/app"}
	source := c.create(object{
		"image": tinyImage(t, "snapshotted:1", config), "env_vars": object{"OWN": "private"},
		"network": rules{AllowOut: []string{"good.test"}},
	})
	source.sh("echo by hand >made")
	taken := source.snapshot(object{"name": "set up by hand"})
	app := c.template("from-snapshot", object{"from_snapshot": "Set up by hand"}).ready()
	c.Call("DELETE", taken.Path(), nil).Is(204)

	b := c.create(object{"from_template": app.Name})
	b.expect(`cat made; echo "$(id -un) $PWD $FROM_IMAGE [$OWN]"`, "by hand\napp /home/app yes []")
	b.expect("wget -qO- http://good.test/; wget -qO- http://other.test/ || echo , and no other",
		"hello from good.test, and no other")
	if text, status := app.rebuild(nil).followLog(""); status != "failed" || !strings.Contains(text, "has been deleted") {
		t.Errorf("without its snapshot, a rebuild is %s:\n%s", status, text)
	}
	c.create(object{"from_template": app.Name}).expect("cat made", "by hand")
}
