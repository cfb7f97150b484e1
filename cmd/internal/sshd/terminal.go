package sshd

import (
	"context"
	"io"
	"math"
	"net/url"
	"strconv"

	"emberbox/cmd/internal/client"
)

// runOnTerminal runs a command on a terminal, which is hung up when the client leaves.
func (s *session) runOnTerminal(ctx context.Context, argv []string, env map[string]string) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	query := url.Values{"user": {s.box.user}, "argv": argv}
	for name, value := range env {
		query.Add("env", name+"="+value)
	}
	// A client that has no terminal of its own gives no size.
	if cols, rows := (<-s.windows).cells(); cols > 0 && rows > 0 {
		query.Set("cols", strconv.Itoa(cols))
		query.Set("rows", strconv.Itoa(rows))
	}
	terminal, err := awake(ctx, s.box, func() (*client.Terminal, error) { return s.box.session.OpenTerminal(ctx, query) })
	if err != nil {
		return 0, err
	}
	// Show reports a broken connection, so the writers need not.
	go func() { _, _ = io.Copy(terminal, s.channel) }()
	go func() {
		for {
			select {
			case size := <-s.windows:
				_ = terminal.Resize(size.cells())
			case name := <-s.signals:
				_ = terminal.Signal(name)
			case <-ctx.Done():
				return
			}
		}
	}()
	return terminal.Show(s.channel)
}

func (w window) cells() (cols, rows int) {
	return int(min(w.Cols, math.MaxUint16)), int(min(w.Rows, math.MaxUint16))
}
