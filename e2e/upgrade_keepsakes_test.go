package e2e

import (
	"bytes"
	"net/url"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/uuid"

	"emberbox/testenv/apitest"
)

// keepsakes are the kinds of thing that users keep through an upgrade. Each function makes one with an earlier release,
// and returns the check of what today's code makes of it. A change to what is stored, or to a stored default, adds a row.
var keepsakes = []struct {
	name string
	make func(old *legacy) check
}{
	{"running sandbox", keepRunning},
	{"paused sandbox", keepPaused},
	{"snapshot", keepSnapshot},
	{"template", keepTemplate},
	{"home and directory", keepLayout},
	{"secret", keepSecret},
	{"previews", keepPreviews},
	{"finished run", keepRun},
	{"continued run", keepContinuedRun},
	{"conversation of a fork", keepConversation},
	{"teams of one name", keepNamesakes},
	{"event", keepEvent},
	{"member", keepMember},
	{"restricted key", keepRestrictedKey},
	{"key made by a key", keepChildKey},
	{"rule that matches nothing", keepStarRule},
	// This ends the processes that the rows above have added to work.
	{"rollback", keepRollback},
}

func keepRunning(old *legacy) check {
	return func(now client) {
		b := now.reach(old.work)
		old.checkIsWork(b, atUpgrade)
		if got := b.get(); got.Name != "work" || got.Metadata["made"] != "long ago" || got.MemoryMiB != old.work.MemoryMiB {
			now.T.Errorf("it has become %+v", got)
		}
		if log := b.log("witness", 0); !strings.HasPrefix(log, atSnapshot+": "+atSnapshot+"\n"+atUpgrade+": "+atUpgrade+"\n") {
			now.T.Errorf("its process's earlier output is %q", log)
		}

		// The old guest agent serves what today's server asks of it.
		b.start("new", "echo $((6 * 7))", nil)
		b.awaitLog("new", "42")
		shell := b.terminal("")
		shell.typeLine("echo $((7 * 8))")
		shell.awaitText("56")
		old.checkIsWork(b.fork(1)[0], atUpgrade)
		b.pause()
		b.resume()
		b.recalls(atUpgrade)
	}
}

func keepPaused(old *legacy) check {
	paused, word := old.create(object{"name": "paused"}), uuid.NewString()
	paused.startWitness()
	paused.remember(word)
	paused.pause()
	return func(now client) {
		b := now.reach(paused)
		if status := b.get().Status; status != "paused" {
			now.T.Errorf("it is %s", status)
		}
		b.resume()
		b.recalls(word)
	}
}

func keepSnapshot(old *legacy) check {
	return func(now client) {
		now.Call("GET", old.snapshot.Path(), nil).Says(200, `"earlier"`)
		old.checkIsWork(now.forkOf(old.snapshot.Path(), 1)[0], atSnapshot)
	}
}

func keepRollback(old *legacy) check {
	return func(now client) {
		b := now.reach(old.work)
		b.Call("POST", b.Path("/rollback"), object{"snapshot_id": old.snapshot.ID}).Is(200)
		old.checkIsWork(b, atSnapshot)
	}
}

func keepTemplate(old *legacy) check {
	word := uuid.NewString()
	image := tinyImage(old.T, "upgrade:1", v1.Config{Env: []string{"FROM_IMAGE=yes"}})
	made := old.template("kept", object{"from": image, "steps": []object{{"run": "echo " + word + " >/built"}}}).ready()
	return func(now client) {
		b := now.create(object{"from_template": made.Name})
		b.expect("cat /built; echo $FROM_IMAGE", word+"\nyes")
		b.expect(whoAndWhere, superserveRoot)
		builds := as[[]build](now.Call("GET", made.Path("/builds"), nil).Is(200))
		if len(builds) != 1 || builds[0].ID != made.BuildID {
			now.T.Errorf("it was built again: %+v", builds)
		}
	}
}

func keepLayout(old *legacy) check {
	plain := old.create(object{"name": "plain"})
	saved := plain.snapshot(nil)
	plain.remove()
	return func(now client) {
		b := now.forkOf(saved.Path(), 1)[0]
		b.expect(whoAndWhere, superserveRoot)
		// A restart brings today's agent, which LOGNAME shows.
		b.restart()
		b.expect(whoAndWhere+" $LOGNAME", superserveRoot+" user")
	}
}

func keepSecret(old *legacy) check {
	path := "/" + uuid.NewString()
	old.work.fetches(withKey+"https://good.test"+path, "hello")
	old.work.logged(traffic{Path: path, SecretID: old.secret.ID})
	return func(now client) {
		got := as[secret](now.Call("GET", old.secret.Path(""), nil).Is(200))
		if got.ID != old.secret.ID || !slices.Equal(got.Hosts, old.secret.Hosts) {
			now.T.Errorf("it has become %+v", got)
		}
		b := now.reach(old.work)
		b.logged(traffic{Path: path, SecretID: old.secret.ID})
		b.fetches(pinned+"https://good.test/", "SSL certificate problem")
	}
}

func keepPreviews(old *legacy) check {
	const app = `python3 -Sc '
import select, socket
listeners = [socket.create_server(("127.0.0.1", port)) for port in (3000, 3001)]
while True:
    conn = select.select(listeners, [], [])[0][0].accept()[0]
    conn.recv(65536)
    conn.sendall(b"HTTP/1.0 200 OK\r\n\r\nthe app")
    conn.close()'`
	old.work.start("app", app, nil)
	eventually(old.T, "the app listens", func() bool { return len(old.work.listeners()) == 2 })
	private := old.work.publish(object{"port": 3000, "access": "private"})
	public := old.work.publish(object{"port": 3001})
	if public.Access != "public" {
		old.T.Fatalf("the release published a port as %s by default", public.Access)
	}
	link := old.work.previewToken("token", nil)
	authority := old.Call("GET", "/ca.crt", nil).Is(200).Body
	return func(now client) {
		if !bytes.Equal(now.Call("GET", "/ca.crt", nil).Is(200).Body, authority) {
			now.T.Error("the previews' authority has changed")
		}
		// The tests' servers take a new port for TLS at each start, so this asks the plain one for the same name.
		visit := func(address string, headers ...string) answer {
			u, err := url.Parse(address)
			must(now.T, err)
			return now.server.visitor(now.T, false).Get(now.server.url+u.RequestURI(), append(headers, "Host", u.Hostname())...)
		}
		visit(public.URL).Says(200, "the app")
		visit(private.URL).Says(401, "")
		visit(private.URL, tokenHeader, link.Token).Says(200, "the app")
		visit(link.URL).Says(302, "")
		if got := now.reach(old.work).listeners(); len(got) != 2 {
			now.T.Errorf("the old agent lists the ports %v", got)
		}
	}
}

func keepRun(old *legacy) check {
	const prompt = `echo done; echo '{"type": "usage", "usage": {"input_tokens": 7}}'`
	finished := old.work.finish(old.work.ask(prompt, nil), "succeeded")
	events := texts(old.work.events(finished, 0))
	return func(now client) {
		b := now.reach(old.work)
		if got := b.finish(finished, "succeeded"); !reflect.DeepEqual(got, finished) || got.Message != "done" {
			now.T.Errorf("%+v has become %+v", finished, got)
		}
		if got := texts(b.events(finished, 0)); !slices.Equal(got, events) || len(got) == 0 {
			now.T.Errorf("the events %q have become %q", events, got)
		}
		if got := b.finish(b.ask("echo again", nil), "succeeded"); got.Message != "again" {
			now.T.Errorf("the next run gave %+v", got)
		}
	}
}

func keepContinuedRun(old *legacy) check {
	failed := old.work.finish(old.work.ask("exit 1", nil), "failed")
	path := old.work.Path("/runs/" + failed.ID)
	old.Call("POST", path+"/continue", nil).Is(201)
	// Prompts run in turn, so the continuation has ended once this has.
	old.work.finish(old.work.ask("true", nil), "succeeded")
	return func(now client) {
		// The release did not record that a run had been continued, so it can be continued once more.
		next := as[run](now.Call("POST", path+"/continue", nil).Is(201))
		now.Call("GET", path, nil).Says(200, `"continued_by":"`+next.ID)
		now.Call("POST", path+"/continue", nil).Is(409)
		b := now.reach(old.work)
		b.finish(b.ask("true", nil), "succeeded")
	}
}

func keepConversation(old *legacy) check {
	parent := old.create(object{"name": "talker", "agent": shellAgent})
	parent.finish(parent.ask("echo a", nil), "succeeded")
	early := parent.snapshot(nil)
	parent.finish(parent.ask("echo b", nil), "succeeded")
	fork := parent.fork(1)[0]
	parent.finish(parent.ask("echo c", nil), "succeeded")
	return func(now client) {
		const inherited = "?before_fork=true"
		b := now.reach(parent)
		b.runsRead("", "echo c succeeded; echo b succeeded; echo a succeeded")
		// The release stored no conversation with a fork or a snapshot, so only the times tell what a rollback undoes.
		now.reach(fork).runsRead(inherited, "")
		b.Call("POST", b.Path("/rollback"), object{"snapshot_id": now.reach(fork).snapshot(nil).ID}).Is(200)
		b.runsRead("", "echo c succeeded, undone; echo b succeeded; echo a succeeded")
		b.Call("POST", b.Path("/rollback"), object{"snapshot_id": early.ID}).Is(200)
		b.runsRead("", "echo c succeeded, undone; echo b succeeded, undone; echo a succeeded")
		b.fork(1)[0].runsRead(inherited, "echo a succeeded")
	}
}

func keepNamesakes(old *legacy) check {
	twins := make([]apitest.Team, 2)
	for i := range twins {
		twins[i] = as[apitest.Team](old.Call("POST", "/teams", object{"name": "twin"}).Is(201))
	}
	return func(now client) {
		for _, twin := range twins {
			now.with("X-API-Key", twin.APIKey).Call("GET", "/teams", nil).Says(200, twin.ID)
			now.Call("PATCH", "/teams/"+twin.ID, object{"name": "twin", "quota": object{"vcpu": 2}}).Is(200)
		}
		now.Call("POST", "/teams", object{"name": "Twin"}).Is(409)
	}
}

func keepEvent(old *legacy) check {
	// The release stored a change of timers as JSON.
	old.Call("PATCH", old.work.Path(""), object{"idle_timeout_seconds": 5 * 3600}).Is(204)
	return func(now client) {
		admin := now.server.person(now.T, now.Invite("admin"), "Auditor")
		admin.Page("/team/audit?q=when+idle").Says(200, "pause when idle for 5h")
	}
}

func keepMember(old *legacy) check {
	member := old.server.person(old.T, old.Invite("member"), "Early")
	invitation := old.Invite("viewer")
	return func(now client) {
		signedIn := now.Stranger()
		signedIn.Root = member.Root
		// The browser finds the server under its old name.
		from, fromErr := url.Parse(member.Origin)
		to, err := url.Parse(signedIn.Origin)
		must(now.T, fromErr, err)
		signedIn.HTTP.Jar.SetCookies(to, member.HTTP.Jar.Cookies(from))
		signedIn.Page("/sandboxes").Says(200, old.work.ID)

		now.Stranger().Post("/login", "email", member.Email, "password", password).Is(200)
		now.server.person(now.T, invitation, "Late").Page("/sandboxes").Says(200, old.work.ID)
	}
}

func keepRestrictedKey(old *legacy) check {
	restricted, key := old.newKey(object{"restricted": true})
	theirs := restricted.create(object{"name": "theirs"})
	othersSeen := restricted.reach(restricted.reach(old.work).get())
	othersSeen.expect("echo entered", "entered")
	return func(now client) {
		model := now.with("X-API-Key", key.Key)
		model.reach(theirs).expect("echo its old token", "its old token")
		model.reach(model.reach(theirs).get()).expect("echo a new token", "a new token")
		model.Call("POST", theirs.Path("/network/allow"), object{"rules": []string{"all"}}).Is(403)

		if seen := model.list(""); len(seen) != 1 || seen[0].ID != theirs.ID {
			now.T.Errorf("it sees %+v", seen)
		}
		model.Call("GET", old.work.Path(""), nil).Is(404)
		model.Call("POST", old.snapshot.Path()+"/fork", nil).Is(404)
		// The release gave it a token to any sandbox that it asked for.
		if entered := model.reach(othersSeen).Call("POST", "/exec", script("true")); entered.Status < 400 {
			now.T.Errorf("its old token still enters a sandbox that is not its own: %s", entered.Body)
		}
	}
}

func keepChildKey(old *legacy) check {
	parent, parentKey := old.newKey(object{"role": "admin"})
	_, childKey := parent.newKey(object{"role": "member"})
	return func(now client) {
		now.with("X-API-Key", parentKey.Key).Call("GET", "/sandboxes", nil).Is(200)
		now.Call("DELETE", ourTeam+"/keys/"+parentKey.ID, nil)
		now.with("X-API-Key", parentKey.Key).Call("GET", "/sandboxes", nil).Is(401)
		// The release recorded no parents, so the key outlives its maker.
		now.with("X-API-Key", childKey.Key).Call("GET", "/sandboxes", nil).Is(200)
	}
}

func keepStarRule(old *legacy) check {
	starred := old.create(allowing("*", "https://extra.test/"))
	return func(now client) {
		b := now.reach(starred)
		if got := b.get().Network.AllowOut; !slices.Equal(got, []string{"*", "https://extra.test/"}) {
			now.T.Errorf("its rules have become %q", got)
		}
		// The stored rule neither opens anything nor stands in the way of a change.
		b.fetches("https://other.test/", "Could not resolve host")
		b.Call("POST", b.Path("/network/allow"), object{"rules": []string{"good.test"}}).Is(200)
		b.fetches("https://extra.test/starred https://good.test/starred", "hello from extra.testhello from good.test")
	}
}
