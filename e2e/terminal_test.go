package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

// screen is a connection to /terminal.
type screen struct {
	socket
	shown *string
}

func (b box) terminal(query string) screen {
	return screen{b.dialPath("/terminal?"+query, "superserve.terminal.v1"), new("")}
}

func (s screen) typeLine(line string) {
	must(s.T, s.conn.WriteMessage(websocket.BinaryMessage, []byte(line+"\r")))
}

func (s screen) awaitText(want string) {
	s.T.Helper()
	for !strings.Contains(*s.shown, want) {
		_, frame, err := s.conn.ReadMessage()
		if *s.shown += string(frame); err != nil {
			s.T.Fatalf("waiting for %q: %v; the screen has %q", want, err, *s.shown)
		}
	}
}

func (s screen) awaitClose() *websocket.CloseError {
	for {
		if _, _, err := s.conn.ReadMessage(); err != nil {
			closed, _ := err.(*websocket.CloseError) //nolint:errorlint // The library returns it bare.
			return closed
		}
	}
}

func TestTerminal(t *testing.T) {
	b := alongside(t).client(t).create(nil)
	s := b.terminal("")
	s.typeLine(`echo "$(stty size) $TERM $PWD ${BASH_VERSION:+bash} $(tty | cut -c-9)"`)
	s.awaitText("24 80 xterm-256color /workspace bash /dev/pts/")
	s.typeLine(`word=é日本; echo "${#word} letters"`)
	s.awaitText("3 letters")
	s.send(object{"type": "resize", "cols": 132, "rows": 50})
	s.typeLine("stty size; tail -f /dev/null")
	s.awaitText("50 132")
	b.await("pgrep -x tail")
	s.typeLine("\x03")
	b.await("! pgrep -x tail")
	s.typeLine("exit 4")
	if closed := s.awaitClose(); closed == nil || closed.Code != websocket.CloseNormalClosure || closed.Text != "exit 4" {
		t.Errorf("it closed with %v", closed)
	}

	s = b.terminal("user=user")
	s.typeLine("echo I am $(id -un)")
	s.awaitText("I am user")
	s.conn.Close()
	b.await("! pgrep -x bash")

	// Bash misses a signal that comes just before it waits for input, so the terminal itself must close.
	s = b.terminal("")
	s.typeLine("trap '' HUP; echo deaf $((6 * 7))")
	s.awaitText("deaf 42")
	s.conn.Close()
	b.await("! pgrep -x bash")
	eventually(t, "terminals without names are gone", func() bool {
		return string(b.Call("GET", b.Path("/processes"), nil).Body) == "[]"
	})
}

func TestNamedTerminalOutlivesAReloadAPauseAndTheServer(t *testing.T) {
	server := shared(t)
	b := server.client(t).create(nil)
	s := b.terminal("name=work")
	s.typeLine("kept=$((6 * 7)); echo first $kept")
	s.awaitText("first 42")
	b.pause()
	s.typeLine("echo second $kept")
	b.resume()
	s.awaitText("second 42")
	b.terminal("").awaitText("#")

	server.kill()
	server.start(t)
	s = b.terminal("name=work&cols=100")
	s.typeLine("echo third $kept $(stty size)")
	s.awaitText("third 42 24 100")
	if strings.Count(*s.shown, "first 42") != 1 || strings.Count(*s.shown, "second 42") != 1 {
		t.Errorf("the scrollback is %q", *s.shown)
	}
	b.await("test $(pgrep -cx bash) = 1")

	b.start("job", "sleep 999", nil)
	upgrade := b.with("Connection", "Upgrade").with("Upgrade", "websocket")
	upgrade.Call("GET", "/terminal?name=job", nil).Fails(http.StatusConflict, "conflict", "not a terminal")
}
