package e2e

import (
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

func TestExec(t *testing.T) {
	b := alongside(t).client(t).create(object{"env_vars": object{"FROM": "sandbox", "KEPT": "yes"}})
	for name, c := range map[string]struct {
		request object
		want    result
	}{
		"both streams and the code": {
			script("echo out; echo err >&2; exit 7"),
			result{Stdout: "out\n", Stderr: "err\n", ExitCode: 7},
		},
		"no stdin ends at once": {script("cat"), result{}},
		"defaults": {
			script("id -u; pwd; echo $HOME $USER $PATH"),
			result{Stdout: "0\n/workspace\n/root root /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n"},
		},
		"args bypass the shell": {
			object{"command": "echo", "args": []string{"$HOME;", "a  b"}},
			result{Stdout: "$HOME; a  b\n"},
		},
		"the request's env wins": {
			object{"command": "echo $FROM $KEPT", "env": object{"FROM": "request"}},
			result{Stdout: "request yes\n"},
		},
		"a directory":    {object{"command": "pwd", "working_dir": "/usr"}, result{Stdout: "/usr\n"}},
		"a user by name": {object{"command": "id -un >/dev/stdout", "user": "user"}, result{Stdout: "user\n"}},
		"a user without a home": {
			object{"command": "id -u; id -g; pwd; echo $HOME", "user": "4000:5000"},
			result{Stdout: "4000\n5000\n/workspace\n/\n"},
		},
		"a signal": {script("kill -TERM $$"), result{ExitCode: 143}},
		"a missing program": {
			object{"command": "nope", "args": []string{"x"}},
			result{Stderr: "nope: command not found\n", ExitCode: 127},
		},
		"a long command": {script("echo long #" + strings.Repeat("x", 96<<10)), result{Stdout: "long\n"}},
		"a memory hog":   {script("exec tail /dev/zero"), result{ExitCode: 137, OOMKilled: true}},
	} {
		if got := b.exec(c.request); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestBackgroundChildOutlivesItsCommand(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	r := b.exec(script("(while sleep 1; do echo x && echo x >>/tmp/ticks; done) & echo done"))
	if r.ExitCode != 0 || !strings.HasPrefix(r.Stdout, "done\n") {
		t.Errorf("got %+v", r)
	}
	b.await("test $(cat /tmp/ticks | wc -l) -ge 6")
}

func TestTimeoutKillsEveryProcess(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	// On a slow host the time may run out before there is anything to escape, which would show nothing.
	for timeout := 1; b.exec(script("test -e /tmp/escaped")).ExitCode != 0; timeout *= 2 {
		r := b.exec(object{"command": "setsid sh -c ': >/tmp/escaped; exec sleep 999' & sleep 999", "timeout_s": timeout})
		if r.ExitCode != 124 || !r.TimedOut || timeout > 60 {
			t.Fatalf("got %+v", r)
		}
	}
	b.await("! pgrep -x sleep")
}

func TestDroppedConnectionKillsTheCommand(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	const command = "setsid tail -f /dev/null & echo started; exec tail -f /dev/null"
	stream, socket := b.stream(script(command)), b.connect(command)
	stream.next()
	socket.next()
	b.await("test $(pgrep -cx tail) = 4")
	stream.response.Body.Close()
	socket.conn.Close()
	b.await("! pgrep -x tail")
}

func TestLongOutputIsCutOrStreamed(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	r := b.exec(script("head -c 9M /dev/zero | tr '\\0' x; exit 3"))
	if len(r.Stdout) != 8<<20 || !r.Truncated || r.Stderr == "" || r.ExitCode != 3 {
		t.Errorf("got %d bytes, truncated %v, stderr %q, exit %d", len(r.Stdout), r.Truncated, r.Stderr, r.ExitCode)
	}
	if a := b.Call("POST", "/exec", script("head -c 3M /dev/zero")).Is(200); len(a.Body) > 10<<20 || !as[result](a).Truncated {
		t.Errorf("escaped output took %d bytes", len(a.Body))
	}
	if r := b.stream(script("yes 日本語 | head -n 300000")).rest(); r.Stdout != strings.Repeat("日本語\n", 300000) {
		t.Errorf("the stream had %d bytes, with %d broken characters", len(r.Stdout), strings.Count(r.Stdout, "\ufffd"))
	}
}

func TestStreamIsLive(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	stream := b.stream(script(`printf 'first\303'; until test -e /tmp/go; do sleep 0.1; done; ` +
		`printf '\251'; echo oops >&2; exit 2`))
	if first := stream.next(); first.Stdout != "first" {
		t.Errorf("the first event is %+v", first)
	}
	b.sh("touch /tmp/go")
	if r := stream.rest(); r != (result{Stdout: "é", Stderr: "oops\n", ExitCode: 2, Finished: true}) {
		t.Errorf("the rest is %+v", r)
	}
	if r := b.stream(object{"command": "true", "user": "nobody-here"}).rest(); r.Code != "bad_request" || r.ExitCode == 0 {
		t.Errorf("an unknown user gave %+v", r)
	}
}

func TestWebSocket(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	s := b.connect("cat; echo bye >&2; exit 5")
	s.write("\xff\x00raw")
	if r := s.next(); r.Stdout != "\xff\x00raw" {
		t.Errorf("the echo is %+v", r)
	}
	s.send(object{"type": "unheard-of"})
	s.send(object{"type": "stdin_close"})
	if r := s.rest(); r.Stderr != "bye\n" || r.ExitCode != 5 {
		t.Errorf("the end is %+v", r)
	}
	s.closesWith(websocket.CloseNormalClosure)

	s = b.connect("echo ready; sleep 999")
	s.next()
	s.send(object{"type": "signal", "name": "SIGKILL"})
	s.send(object{"type": "signal", "name": "SIGHUP"})
	if r := s.rest(); r.ExitCode != 129 {
		t.Errorf("after the signals: %+v", r)
	}

	s = b.connect("")
	if r := s.rest(); r.Code != "bad_request" || r.ExitCode == 0 {
		t.Errorf("an empty command gave %+v", r)
	}
	s.closesWith(websocket.CloseInternalServerErr)
	s = b.dial()
	s.write("too early")
	s.closesWith(websocket.CloseUnsupportedData)
}

func TestCommandsAndAPause(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	s := b.connect("cat")
	s.write("before ")
	first := s.next()
	stream := b.stream(script("echo started; until test -e /tmp/go; do sleep 0.1; done; echo once >>/tmp/finished"))
	stream.next()

	leaver := b.connect("echo started; exec tail -f /dev/null")
	leaver.next()

	b.pause()
	leaver.conn.Close()
	s.write("during ")
	if r := stream.rest(); r.Code != "sandbox_interrupted" || r.ExitCode == 0 {
		t.Errorf("a call over HTTP ended with %+v", r)
	}
	b.resume()
	s.write("after")
	s.send(object{"type": "stdin_close"})
	if r := s.rest(); first.Stdout+r.Stdout != "before during after" || r.ExitCode != 0 {
		t.Errorf("the socket gave %q, then %+v", first.Stdout, r)
	}
	b.sh("touch /tmp/go")
	b.await("grep -qx once /tmp/finished && ! pgrep -x tail")

	s = b.connect("echo started; sleep 999")
	s.next()
	b.remove()
	if r := s.rest(); r.Code != "sandbox_interrupted" || !strings.Contains(r.Error, "deleted") {
		t.Errorf("after a delete: %+v", r)
	}
}
