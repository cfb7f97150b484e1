package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// refusedIn counts the refusals of a host in the network log of a template's latest build.
func (t template) refusedIn(host string) int {
	rows := as[trafficPage](t.Call("GET", t.Path("/builds/latest/network?verdict=blocked&limit=200"), nil).Is(200)).Data
	return len(slices.DeleteFunc(rows, func(row traffic) bool { return row.Host != host }))
}

func TestATemplatesRulesHoldItsStepsItsStartAndItsSandboxes(t *testing.T) {
	cli, w := newOperator(t), freshWorld(t)
	c := cli.server.client(t)
	w.serve(t, goodAddr+":5433", func(conn net.Conn) { fmt.Fprint(conn, "a database") })
	image := tinyImage(t, "locked:1", v1.Config{})
	locked := c.template("locked", object{
		"from": image, "network": rules{AllowOut: []string{"good.test"}},
		"steps": []object{{"run": "wget -q http://good.test/from-step && ! wget -q http://other.test/leak"}},
		// Like a pool of connections, it remembers the address that it was given.
		"start_cmd": "wget -q http://extra.test/leak; " +
			"nslookup -type=a good.test | grep -o '198\\.18\\.[0-9.]*' >/remembered; exec sleep 9999",
		"ready_cmd": "test -s /remembered",
	}).ready()
	if text, _ := locked.followLog(""); !strings.Contains(text, `Refused "other.test"`) ||
		!strings.Contains(text, `Refused "extra.test"`) {
		t.Errorf("the build's log does not name what was refused:\n%s", text)
	}
	cli.Prints("GET good.test/from-step 200", "template", "network", "locked", "--follow")
	blocked := cli.Run("template", "network", "locked", "--blocked")
	if !strings.Contains(blocked, "other.test") || strings.Contains(blocked, "from-step") {
		t.Errorf("the refusals are:\n%s", blocked)
	}
	c.otherTeam().Call("GET", "/templates/"+locked.ID+"/builds/latest/network", nil).Is(404)

	// Another size boots it again, under the same rules.
	before := locked.refusedIn("extra.test")
	b := c.create(object{"from_template": "locked", "memory_mib": 288})
	if locked.refusedIn("extra.test") <= before || !slices.Equal(b.Network.AllowOut, []string{"good.test"}) {
		t.Errorf("its second boot was not refused and logged, or its sandbox has the rules %v", b.Network)
	}
	b.expect("nc $(cat /remembered) 5433 </dev/null; ! wget -q http://other.test/leak", "a database")
	// Neither a denial nor a ceiling that has other hosts takes the lock off.
	agent, _ := c.newKey(object{
		"ceiling": object{"templates": []string{"locked"}, "allow_out": []string{"GET http://good.test/", "other.test"}},
	})
	denied := c.create(object{"from_template": "locked", "network": rules{DenyOut: []string{"203.0.113.7"}}})
	confined := agent.create(object{"from_template": "locked"})
	if got := fmt.Sprint(denied.Network, confined.Network); got != "{[good.test] [203.0.113.7/32]} {[GET http://good.test/] []}" {
		t.Errorf("with a denial, and under a ceiling, the rules are %s", got)
	}
	open := c.create(object{"from_template": "locked", "network": object{}})
	open.expect("wget -qO- http://other.test/", "hello from other.test")
	if len(w.arrivals("/leak")) > 0 {
		t.Error("a request got past the template's rules")
	}
}

func TestSlowNoRebuildOrChildUnlocksATemplateUnasked(t *testing.T) {
	cli, w := newOperator(t), freshWorld(t)
	c, image := cli.server.client(t), tinyImage(t, "unlocked:1", v1.Config{})
	const leak = "wget -q http://other.test/leak; true"
	parent := c.template("parent", object{"from": image, "network": rules{AllowOut: []string{"good.test"}}}).ready()
	cli.Run("template", "build", "parent", "--from", image, "--run", leak)
	child := c.template("child", object{"from_template": "parent", "steps": []object{{"run": leak}}}).ready()
	if parent.refusedIn("other.test") == 0 || child.refusedIn("other.test") == 0 || len(w.arrivals("/leak")) > 0 {
		t.Error("a rebuild or a child was not held to the rules")
	}
	withAgent := c.create(object{"from_template": "parent", "agent": shellAgent})
	cached := as[struct{ Network rules }](c.Call("GET", "/templates/"+withAgent.TemplateID, nil).Is(200))
	want := []string{"good.test"}
	if !slices.Equal(withAgent.Network.AllowOut, want) || !slices.Equal(cached.Network.AllowOut, want) {
		t.Errorf("with an agent added, the template has %v and its sandbox %v", cached.Network, withAgent.Network)
	}

	cli.Run("template", "build", "child", "--from", image, "--run", leak, "--no-cache")
	cli.Run("template", "build", "parent", "--deny", "203.0.113.7")
	if child.refusedIn("other.test") == 0 || parent.refusedIn("other.test") == 0 || len(w.arrivals("/leak")) > 0 {
		t.Error("a new source or a denial unlocked a template")
	}

	// Rules alone leave the steps as they are.
	cli.Prints("open", "template", "build", "child", "--allow", "all")
	w.got(t, "/leak")
	cli.Prints("other.test/leak", "template", "network", "child")
}
