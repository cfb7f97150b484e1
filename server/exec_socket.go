package server

import (
	"context"
	"encoding/json"
	"net/http"
	"syscall"
	"time"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
	"emberbox/vm/guest"
)

const (
	startFrameLimit = 10 * time.Second
	pingInterval    = 30 * time.Second
	// closeLimit is how long a client gets to read the last frames.
	closeLimit = 30 * time.Second
)

var signals = map[string]syscall.Signal{
	"SIGINT": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP, "SIGQUIT": syscall.SIGQUIT,
}

var execUpgrader = websocket.Upgrader{
	Subprotocols: []string{api.ExecProtocol},
	// The token is the only credential, so the page's origin proves nothing.
	CheckOrigin: func(*http.Request) bool { return true },
	Error: func(w http.ResponseWriter, r *http.Request, _ int, reason error) {
		writeError(w, r, core.Errorf(core.BadRequest, "this route needs a WebSocket client: %v", reason))
	},
}

func execSocket(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	socket, err := execUpgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil // the upgrader has answered
	}
	defer socket.Close()
	socket.SetReadLimit(api.MaxSocketFrame)

	_ = socket.SetReadDeadline(time.Now().Add(startFrameLimit))
	switch kind, request, err := socket.ReadMessage(); {
	case err != nil:
		sendClose(socket, websocket.ClosePolicyViolation, "send the command within 10 seconds")
	case kind != websocket.TextMessage:
		sendClose(socket, websocket.CloseUnsupportedData, "the first frame must be the command, as JSON text")
	default:
		_ = socket.SetReadDeadline(time.Time{})
		runOnSocket(r, socket, session, request)
	}
	return nil
}

func runOnSocket(r *http.Request, socket *websocket.Conn, session *sandbox.Session, request []byte) {
	command, err := prepare(session, request, true)
	if err != nil {
		sendEnding(socket, ending(r, core.Exit{}, err))
		return
	}
	connected, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	go func() {
		defer hangUp()
		readInput(connected, socket, command)
	}()
	// Pings also notice a dead client while its unread stdin holds up the reading.
	defer every(connected, pingInterval, func() {
		if socket.WriteControl(websocket.PingMessage, nil, time.Time{}) != nil {
			hangUp()
		}
	})()

	exit, err := session.Run(connected, command, func(stream core.Stream, data []byte) error {
		return socket.WriteMessage(websocket.BinaryMessage, append([]byte{byte(stream)}, data...))
	}, 0)
	command.CloseStdin()
	sendEnding(socket, ending(r.WithContext(connected), exit, err))
	// Closing on unread input would reset the connection and lose the exit code.
	select {
	case <-connected.Done():
	case <-time.After(closeLimit):
	}
}

func readInput(ctx context.Context, socket *websocket.Conn, command *guest.Command) {
	for {
		kind, frame, err := socket.ReadMessage()
		if err != nil {
			return
		}
		var control api.Control
		switch {
		case kind == websocket.BinaryMessage:
			if len(frame) > 0 && frame[0] == byte(core.Stdin) && command.WriteStdin(ctx, frame[1:]) != nil {
				return
			}
		case json.Unmarshal(frame, &control) != nil: // unknown controls are ignored, as on Superserve
		case control.Type == api.ControlStdinClose:
			command.CloseStdin()
		case control.Type == api.ControlSignal && signals[control.Name] != 0:
			command.Signal(signals[control.Name])
		}
	}
}

func sendEnding(socket *websocket.Conn, end api.ExecEnd) {
	_ = socket.WriteJSON(end)
	code := websocket.CloseNormalClosure
	if end.Error != "" {
		code = websocket.CloseInternalServerErr
	}
	sendClose(socket, code, "")
}

func sendClose(socket *websocket.Conn, code int, reason string) {
	_ = socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason), time.Now().Add(closeLimit))
}
