package e2e

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func texts(page eventPage) (all []string) {
	for _, event := range page.Events {
		all = append(all, event.Type+":"+event.Text)
	}
	return all
}

// gated is a prompt that says "before", waits for a file, and says "after".
func gated(file string) string {
	return fmt.Sprintf("echo before; until test -e %s; do sleep 0.1; done; echo after", file)
}

func TestRunsTakeTurnsAndKeepTheirEvents(t *testing.T) {
	c := alongside(t).client(t)
	b := c.create(object{"agent": shellAgent})
	b.expect("id -un; pwd; stat -c %U .; sudo id -u", "user\n/workspace\nuser\n0")
	const usage = `echo '{"type": "usage", "usage": {"input_tokens": 7, "cost_usd": 0.25}}'`
	first := b.ask(gated("go")+"; "+usage+"; echo first >>order", nil)
	dropped := b.ask("echo dropped >>order", nil)
	last := b.ask("echo last >>order; echo why >&2; exit 3", object{"pause_when_done": true})
	if first.Status != "running" || dropped.Status != "queued" {
		t.Errorf("got %+v and %+v", first, dropped)
	}
	b.Call("POST", b.Path("/runs/"+dropped.ID+"/cancel"), nil).Is(200)
	b.finish(dropped, "cancelled")

	// What it has said can be read during a pause, and it goes on after that and after a snapshot.
	b.awaitEvent(first, "before")
	b.pause()
	begun := b.events(first, 0)
	b.resume()
	b.snapshot(nil)
	b.sh("touch go")
	first = b.finish(first, "succeeded")
	if first.Message != "before\nafter" || *first.ExitCode != 0 || first.Usage.Input != 7 || *first.Usage.Cost != 0.25 {
		t.Errorf("got %+v", first)
	}
	rest := b.events(first, begun.Next)
	if got := fmt.Sprint(texts(begun), texts(rest)); got != "[text:before] [text:after usage: end:before\nafter]" ||
		begun.Finished || !rest.Finished || rest.Events[0].Raw != "after" {
		t.Errorf("got %q", got)
	}
	response, err := b.Open("GET", b.Path("/runs/"+last.ID+"/events?follow=true"), nil)
	must(t, err)
	defer response.Body.Close()
	stream, err := io.ReadAll(response.Body)
	followed := string(stream)
	if err != nil || !strings.Contains(followed, `"type":"stderr","text":"why"`) ||
		!strings.Contains(followed, `"exit_code":3`) {
		t.Errorf("got %s", followed)
	}
	b.awaitStatus("paused")
	// A prompt resumes it.
	if got := b.finish(b.ask("cat order", nil), "succeeded").Message; got != "first\nlast" {
		t.Errorf("they ran as %q", got)
	}
	all := as[[]run](b.Call("GET", b.Path("/runs"), nil).Is(200))
	if len(all) != 4 || all[1].Error.Code != "agent_failed" ||
		len(as[[]process](b.Call("GET", b.Path("/processes"), nil))) != 0 {
		t.Errorf("got %+v", all)
	}

	cancelled := b.ask("sudo setsid sleep 777 & echo begun; sleep 777", nil)
	b.awaitEvent(cancelled, "begun")
	b.Call("POST", b.Path("/runs/latest/cancel"), nil).Is(200)
	b.finish(cancelled, "cancelled")
	b.await("! pgrep -x sleep")
	asleep := b.ask("echo begun; sleep 777", nil)
	b.awaitEvent(asleep, "begun")
	b.pause()
	answered := b.Call("POST", b.Path("/runs/latest/cancel"), nil).Is(200)
	if got := as[run](answered); got.Status != "cancelled" || b.get().Status != "paused" {
		t.Errorf("cancelling during a pause gave %+v, and left the sandbox %s", got, b.get().Status)
	}
	b.resume()
	b.await("! pgrep -x sleep")
	usages := map[string]string{"tokens": `{"output_tokens": 2}`, "cost_usd": `{"cost_usd": 1.5}`, "seconds": `{}`}
	for part, prompt := range usages {
		over := b.ask(`echo '{"type": "usage", "usage": `+prompt+`}'; sleep 777`, object{"budget": object{part: 1}})
		if got := b.finish(over, "failed").Error; got.Code != "budget_exceeded" {
			t.Errorf("%s: got %+v", part, got)
		}
	}
	b.Call("POST", b.Path("/runs"), object{"prompt": " "}).Fails(400, "bad_request", "prompt is required")
	plain := c.create(nil)
	plain.Call("POST", plain.Path("/runs"), object{"prompt": "hi"}).Fails(409, "conflict", "has no agent")
}

func TestOnlyOneCopyOfARunGoesOn(t *testing.T) {
	c := alongside(t).client(t)
	b := c.create(object{"agent": shellAgent})
	r := b.ask(gated("go"), nil)
	queued := b.ask("echo next", nil)
	b.awaitEvent(r, "before")
	taken := b.snapshot(nil)
	const agents = "pgrep -fc '[u]ntil test -e go' || true"

	for _, stopped := range []box{b.fork(1)[0], c.create(object{"from_snapshot": taken.ID})} {
		stopped.expect(agents, "0")
		if got := stopped.finish(r, "cancelled"); !got.Inherited || !strings.Contains(got.Error.Message, "when you fork") {
			t.Errorf("got %+v", got)
		}
		stopped.Call("GET", stopped.Path("/runs/"+queued.ID), nil).Is(404)
		stopped.finish(stopped.ask("true", nil), "succeeded")
		stopped.remove()
	}
	kept := c.own(as[[]box](b.Call("POST", b.Path("/fork"), object{"keep_run": true}).Is(201))[0])
	kept.sh("touch go")
	if got := kept.finish(r, "succeeded").Message; got != "after" {
		t.Errorf("the kept run said %q", got)
	}

	b.Call("POST", b.Path("/rollback"), object{"snapshot_id": taken.ID}).Is(200)
	b.finish(r, "interrupted")
	b.expect(agents, "0")
	b.finish(queued, "succeeded")
}

func TestARunOutlastsTheServerAndIsInterruptedByABoot(t *testing.T) {
	s := shared(t)
	b := s.client(t).create(object{"agent": shellAgent})
	r := b.ask("i=0; until test -e stop; do echo $((i += 1)); sleep 0.02; done", nil)
	queued := b.ask(gated("go"), nil)
	b.awaitEvent(r, "5")
	s.kill()
	s.start(t)
	b.sh("touch stop")
	b.finish(r, "succeeded")
	events := b.events(r, 0).Events
	for i, event := range events[:len(events)-1] {
		if event.Text != fmt.Sprint(i+1) {
			t.Fatalf("event %d is %+v", i+1, event)
		}
	}

	b.awaitEvent(queued, "before")
	b.Call("POST", b.Path("/restart"), nil).Is(200)
	got := b.finish(queued, "interrupted")
	if got.ExitCode != nil || !strings.Contains(got.Error.Message, "booted from its disk") {
		t.Errorf("got %+v", got)
	}
	b.Call("POST", b.Path("/runs/"+r.ID+"/continue"), nil).Fails(409, "conflict", "nothing to continue")
	b.sh("touch go")
	// The words before the prompt are no script, and the shell goes on past them.
	continued := as[run](b.Call("POST", b.Path("/runs/latest/continue"), nil).Is(201))
	if got := b.finish(continued, "succeeded"); got.Message != "before\nafter" {
		t.Errorf("got %+v", got)
	}
}

func TestSlowAnAgentGetsItsKeyAndItsHost(t *testing.T) {
	c, w := shared(t).client(t), freshWorld(t)
	agent := object{"command": shellAgent["command"], "provider": "OpenAI"}
	closed := func() box { return c.create(object{"agent": agent, "network": rules{DenyOut: []string{"0.0.0.0/0"}}}) }
	const call = `curl -fsS -H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com/model`
	uses := func(b box, key string) {
		t.Helper()
		b.finish(b.ask(call, nil), "succeeded")
		w.gotKey(t, "/model", key)
	}
	one, two := newKey(), newKey()
	c.Secret(object{"name": "one", "value": one, "provider": "openai"})
	uses(closed(), one)

	c.Secret(object{"name": "two", "value": two, "provider": "openai"})
	b := closed()
	b.Call("POST", b.Path("/runs"), object{"prompt": call}).Fails(409, "missing_credential", "emberbox secret bind")
	// The agent finds a key under any variable.
	b.Call("POST", b.Path("/secrets"), object{"env_key": "MINE", "secret_name": "one"}).Is(201)
	uses(b, one)

	c.Call("PATCH", "/secrets/two", object{"default": true}).Is(200)
	b = closed()
	uses(b, two)
	b.finish(b.ask("curl -fsS https://good.test/", nil), "failed")
	b.Call("POST", b.Path("/network/deny"), object{"rules": []string{"API.openai.com"}}).Is(200)
	if b.finish(b.ask(call, nil), "failed"); len(b.get().Agent.AllowOut) != 0 {
		t.Errorf("got %+v", b.get().Agent)
	}

	narrowed := c.create(object{"agent": agent, "network": rules{AllowOut: []string{"https://api.openai.com/v1"}}})
	narrowed.finish(narrowed.ask(call, nil), "failed")
	shut := c.create(object{"agent": agent})
	shut.Call("PATCH", shut.Path(""), object{"network": rules{DenyOut: []string{"0.0.0.0/0"}}}).Is(204)
	shut.finish(shut.ask(call, nil), "failed")

	restricted, _ := c.newKey(object{"restricted": true})
	if b := restricted.create(object{"agent": agent}); len(b.Secrets)+len(b.Agent.AllowOut) != 0 {
		t.Errorf("a restricted key got %+v and %+v", b.Secrets, b.Agent)
	}
}
