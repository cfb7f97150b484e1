package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"sync"

	"github.com/gorilla/websocket"

	"emberbox/core"
	"emberbox/server/api"
)

// Session calls one sandbox's data plane.
type Session struct {
	client Client
	token  string
}

// Enter finds a sandbox, resumes it if it is paused, and returns the way into it.
func (c Client) Enter(ctx context.Context, ref string) (Session, error) {
	sb, err := c.FindSandbox(ctx, ref)
	if err == nil {
		err = c.Call(ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/activate", nil, &sb)
	}
	return Session{client: c, token: sb.AccessToken}, err
}

func (s Session) files(ctx context.Context, method string, query url.Values, body io.Reader, result any) error {
	header := http.Header{}
	header.Set(api.TokenHeader, s.token)
	return s.client.send(ctx, method, "/files?"+query.Encode(), header, body, result)
}

// Stat describes a file.
func (s Session) Stat(ctx context.Context, path string) (entry api.Entry, err error) {
	err = s.files(ctx, http.MethodGet, url.Values{"path": {path}, "format": {"stat"}}, nil, &entry)
	return entry, err
}

// Upload replaces a file.
func (s Session) Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	return s.files(ctx, http.MethodPost, url.Values{"path": {path}, "mode": {fmt.Sprintf("%o", mode.Perm())}}, content, nil)
}

// Download copies a file to w.
func (s Session) Download(ctx context.Context, path string, w io.Writer) error {
	return s.files(ctx, http.MethodGet, url.Values{"path": {path}}, nil, w)
}

// Streams are the local ends of a command. Stdin and Signals may be nil.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan string
}

// Exec runs a command to its end. Giving up on it kills it.
func (s Session) Exec(ctx context.Context, request api.Exec, streams Streams) (core.Exit, error) {
	conn, err := s.client.dial(ctx, "/exec/connect", api.ExecProtocol, s.token)
	if err != nil {
		return core.Exit{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { conn.Close() })

	socket := &socket{conn: conn}
	if err := socket.sendJSON(request); err != nil {
		return core.Exit{}, err
	}
	go func() {
		// A command must not take a broken input for a whole one.
		if err := socket.sendStdin(streams.Stdin); err != nil {
			cancel(err)
		}
	}()
	go socket.sendSignals(ctx, streams.Signals)
	return socket.receive(ctx, streams)
}

type socket struct {
	writing sync.Mutex
	conn    *websocket.Conn
}

func (s *socket) sendJSON(value any) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.conn.WriteJSON(value)
}

// sendStdin returns only errors of reading. Those of the socket are the receiver's to report.
func (s *socket) sendStdin(stdin io.Reader) error {
	frame := make([]byte, 1+64<<10) // its first byte stays core.Stdin
	for stdin != nil {
		n, err := stdin.Read(frame[1:])
		s.writing.Lock()
		sent := n == 0 || s.conn.WriteMessage(websocket.BinaryMessage, frame[:1+n]) == nil
		s.writing.Unlock()
		if !sent || err == io.EOF {
			break
		}
		if err != nil {
			return err
		}
	}
	_ = s.sendJSON(api.Control{Type: api.ControlStdinClose})
	return nil
}

func (s *socket) sendSignals(ctx context.Context, signals <-chan string) {
	for {
		select {
		case name := <-signals:
			_ = s.sendJSON(api.Control{Type: api.ControlSignal, Name: name})
		case <-ctx.Done():
			return
		}
	}
}

func (s *socket) receive(ctx context.Context, streams Streams) (core.Exit, error) {
	for {
		kind, frame, err := s.conn.ReadMessage()
		switch {
		case ctx.Err() != nil:
			return core.Exit{}, context.Cause(ctx)
		case err != nil:
			return core.Exit{}, fmt.Errorf("the connection to the server broke before the command ended: %w", err)
		case kind == websocket.TextMessage:
			var end api.ExecEnd
			if err = json.Unmarshal(frame, &end); err == nil && end.Error != "" {
				err = &core.Error{Code: end.ErrorCode, Message: end.Error}
			}
			return end.Exit, err
		case len(frame) > 0 && frame[0] == byte(core.Stdout):
			_, err = streams.Stdout.Write(frame[1:])
		case len(frame) > 0:
			_, err = streams.Stderr.Write(frame[1:])
		}
		if err != nil {
			return core.Exit{}, err
		}
	}
}
