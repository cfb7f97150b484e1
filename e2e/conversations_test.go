package e2e

import (
	"strings"
	"testing"

	"emberbox/server/api"
)

// runsRead checks a list of runs, as each one's prompt and outcome.
func (b box) runsRead(query, want string) {
	b.T.Helper()
	var got []string
	for _, r := range as[[]api.Run](b.Call("GET", b.Path("/runs"+query), nil).Is(200)) {
		got = append(got, r.Prompt+" "+api.Outcome(r.Status, r.Undone))
	}
	if strings.Join(got, "; ") != want {
		b.T.Errorf("%s lists %q, want %q", b.Name, got, want)
	}
}

func TestForksInheritAConversationAndARollbackUndoesIt(t *testing.T) {
	c := alongside(t).client(t)
	b := c.create(object{"agent": shellAgent})
	b.finish(b.ask("echo a", nil), "succeeded")
	taken := b.snapshot(nil)
	b.finish(b.ask("echo b", nil), "succeeded")
	fork := b.fork(1)[0]
	fork.finish(fork.ask("echo c", nil), "succeeded")
	b.Call("POST", b.Path("/rollback"), object{"snapshot_id": taken.ID}).Is(200)
	b.runsRead("", "echo b succeeded, undone; echo a succeeded")
	b.remove()

	const inherited = "?before_fork=true"
	fork.runsRead("", "echo c succeeded")
	fork.runsRead(inherited, "echo b succeeded; echo a succeeded")
	fork.fork(1)[0].runsRead(inherited, "echo c succeeded; echo b succeeded; echo a succeeded")
	c.create(object{"from_snapshot": taken.ID}).runsRead(inherited, "echo a succeeded")
}

func TestAStopIsCreditedToWhoeverAskedForIt(t *testing.T) {
	c := alongside(t).client(t)
	b := c.create(nil)
	stopper, _ := c.newKey(object{"name": "janitor"})
	b.start("running", "sleep 999", nil)
	b.start("flapping", "exit 1", object{"restart": "always"})
	// By now it waits for seconds between its restarts.
	eventually(t, "it waits to be restarted", func() bool {
		p := as[api.Process](b.Call("GET", b.Path("/processes/flapping"), nil).Is(200))
		return p.Restarts >= 2 && p.Status == "restarting"
	})
	for _, name := range []string{"flapping", "running"} {
		stopper.Call("POST", b.Path("/processes/"+name+"/stop"), nil).Says(200, `"stopped_by":"janitor (key)"`)
	}
	var stops []string
	for _, e := range as[[]api.Event](b.Call("GET", b.Path("/events"), nil).Is(200)) {
		if e.Metadata["status"] == "stopped" {
			stops = append(stops, e.Metadata["name"]+" by "+*e.ActorName)
		}
	}
	if got := strings.Join(stops, ", "); got != "running by janitor (key), flapping by janitor (key)" {
		t.Errorf("the stops are %q", got)
	}
}

func TestATerminalTakesTheSizeOfTheConnectionThatRemains(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	wide := b.terminal("name=work&cols=150&rows=40")
	narrow := b.terminal("name=work&cols=40&rows=10")
	narrow.typeLine(`stty size; until test "$(stty size)" = "40 150"; do sleep 0.1; done; echo wide $((6 * 7))`)
	wide.awaitText("10 40")
	narrow.conn.Close()
	wide.awaitText("wide 42")
}
