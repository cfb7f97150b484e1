package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
)

const maxTerminalFrame = 64 << 10

// Terminal serves a shell over a WebSocket.
func Terminal(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	query := r.URL.Query()
	cols, colsErr := strconv.ParseUint(cmp.Or(query.Get("cols"), "80"), 10, 16)
	rows, rowsErr := strconv.ParseUint(cmp.Or(query.Get("rows"), "24"), 10, 16)
	mark, markErr := queryFlag(query.Get("mark_replay"), "mark_replay")
	switch {
	case markErr != nil:
		return markErr
	case colsErr != nil || rowsErr != nil:
		return core.Errorf(core.BadRequest, "cols and rows must be whole numbers, up to 65535")
	case !websocket.IsWebSocketUpgrade(r):
		return core.Errorf(core.BadRequest, "this route needs a WebSocket client")
	}
	t, err := session.OpenTerminal(r.Context(), query.Get("name"), query.Get("user"), core.Window{Cols: uint16(cols), Rows: uint16(rows)})
	if err != nil {
		return err
	}
	defer t.Close()
	socket := upgrade(w, r, api.TerminalProtocol, maxTerminalFrame)
	if socket == nil {
		return nil
	}
	defer socket.Close()
	converse(r.Context(), socket, func(ctx context.Context) { readKeys(ctx, socket, t) }, func(ctx context.Context) {
		switch err := showScreen(ctx, socket, t, mark); {
		case err != nil:
			sendClose(socket, websocket.CloseInternalServerErr, Explain(ctx, "/terminal", err).Message)
		case t.Process.Exit == nil:
			sendClose(socket, websocket.CloseInternalServerErr, t.Process.Reason)
		default:
			sendClose(socket, websocket.CloseNormalClosure, fmt.Sprint("exit ", t.Process.Exit.Code))
		}
	})
	return nil
}

// showScreen sends the terminal's output. With mark it says where the scrollback ends,
// so that a client need not answer again the questions that programs put to it back then.
func showScreen(ctx context.Context, socket *websocket.Conn, t *sandbox.Terminal, mark bool) error {
	for {
		outputs, err := t.Next(ctx, !mark)
		if len(outputs) == 0 && err == nil && mark {
			mark, err = false, socket.WriteJSON(api.Control{Type: api.ControlReplayed})
		} else if len(outputs) == 0 {
			return err
		}
		if err != nil {
			return err
		}
		for _, output := range outputs {
			for frame := range slices.Chunk(output.Data, maxTerminalFrame) {
				if socket.WriteMessage(websocket.BinaryMessage, frame) != nil {
					return core.Errorf(core.Interrupted, "the connection broke")
				}
			}
		}
	}
}

func readKeys(ctx context.Context, socket *websocket.Conn, t *sandbox.Terminal) {
	for {
		kind, frame, err := socket.ReadMessage()
		var control api.Control
		switch {
		case err != nil:
		case kind == websocket.BinaryMessage:
			err = t.Type(ctx, frame)
		case json.Unmarshal(frame, &control) != nil: // unknown controls are ignored, as on Superserve
		case control.Type == api.ControlResize:
			err = t.Resize(ctx, core.Window{Cols: control.Cols, Rows: control.Rows})
		case control.Type == api.ControlSignal && signals[control.Name] != 0:
			err = t.Signal(ctx, signals[control.Name])
		}
		if err != nil {
			return
		}
	}
}
