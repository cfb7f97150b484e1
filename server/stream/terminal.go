package stream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/gorilla/websocket"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/sandbox/process"
	"emberbox/server/api"
	"emberbox/server/edge"
)

const maxTerminalFrame = 64 << 10

// Terminal serves a shell over a WebSocket.
func Terminal(w http.ResponseWriter, r *http.Request, session *process.Session) error {
	query := r.URL.Query()
	cols, colsErr := strconv.ParseUint(cmp.Or(query.Get("cols"), "80"), 10, 16)
	rows, rowsErr := strconv.ParseUint(cmp.Or(query.Get("rows"), "24"), 10, 16)
	mark, markErr := edge.Query(query.Get).Flag("mark_replay")
	switch {
	case markErr != nil:
		return markErr
	case colsErr != nil || rowsErr != nil:
		return core.Errorf(core.BadRequest, "cols and rows must be whole numbers, up to 65535")
	case !websocket.IsWebSocketUpgrade(r):
		return core.Errorf(core.BadRequest, "this route needs a WebSocket client")
	}
	// The caller is counted first, so that a refusal starts no shell.
	leave, err := accounts.Follow(r.Context())
	if err != nil {
		return err
	}
	defer leave()
	window := core.Window{Cols: uint16(cols), Rows: uint16(rows)}
	command := core.Command{Argv: query["argv"], Env: map[string]string{}, User: query.Get("user")}
	for _, pair := range query["env"] {
		name, value, _ := strings.Cut(pair, "=")
		command.Env[name] = value
	}
	t, err := session.OpenTerminal(r.Context(), query.Get("name"), command, window)
	if err != nil {
		return err
	}
	defer t.Close()
	socket := upgrade(w, r, api.TerminalProtocol, maxTerminalFrame)
	if socket == nil {
		return nil
	}
	defer socket.Close()
	read := func(ctx context.Context) { readKeys(ctx, socket, t) }
	converse(r.Context(), socket, read, func(ctx context.Context) {
		err := showScreen(ctx, socket, t, mark)
		switch {
		case err != nil:
			sendClose(socket, websocket.CloseInternalServerErr, edge.Explain(ctx, "/terminal", err).Message)
		case t.Process.Exit == nil:
			sendClose(socket, websocket.CloseInternalServerErr, t.Process.Reason)
		default:
			sendClose(socket, websocket.CloseNormalClosure, fmt.Sprint("exit ", t.Process.Exit.Code))
		}
	})
	return nil
}

// showScreen sends the terminal's output. With mark it says where the scrollback ends, so that
// the client does not answer again the queries that programs sent to the terminal back then.
func showScreen(ctx context.Context, socket *websocket.Conn, t *process.Terminal, mark bool) error {
	for {
		outputs, err := t.Next(ctx, !mark)
		if err != nil {
			return err
		}
		if len(outputs) == 0 {
			if !mark {
				return nil
			}
			mark = false
			if err := socket.WriteJSON(api.Control{Type: api.ControlReplayed}); err != nil {
				return errClientGone
			}
		}
		for _, output := range outputs {
			if err := socket.WriteMessage(websocket.BinaryMessage, output.Data); err != nil {
				return errClientGone
			}
		}
	}
}

func readKeys(ctx context.Context, socket *websocket.Conn, t *process.Terminal) {
	for {
		kind, frame, err := socket.ReadMessage()
		if err != nil {
			return
		}
		if kind == websocket.BinaryMessage {
			err = t.Type(ctx, frame)
		} else {
			err = controlTerminal(ctx, t, readControl(frame))
		}
		if err != nil {
			return
		}
	}
}

func controlTerminal(ctx context.Context, t *process.Terminal, control api.Control) error {
	switch {
	case control.Type == api.ControlResize:
		return t.Resize(ctx, core.Window{Cols: control.Cols, Rows: control.Rows})
	case control.Type == api.ControlSignal && signals[control.Name] != 0:
		return t.Signal(ctx, signals[control.Name])
	}
	return nil
}
