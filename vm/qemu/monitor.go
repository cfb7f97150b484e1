package qemu

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

type args map[string]any

// monitor is one QMP session. A reply is one line, so the scanner's limit bounds it.
type monitor struct {
	conn  *net.UnixConn
	lines *bufio.Scanner
}

// withMonitor runs talk in a session of its own, so that a call which was
// abandoned cannot leave its reply for the next one.
func withMonitor(ctx context.Context, socket string, talk func(*monitor) error) error {
	conn, err := new(net.Dialer).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	m := &monitor{conn: conn, lines: bufio.NewScanner(conn)}
	if err := m.call("qmp_capabilities", nil, nil); err != nil {
		return err
	}
	return talk(m)
}

func (m *monitor) call(command string, arguments args, result any) error {
	return m.exchange(command, arguments, nil, result)
}

// passFile gives QEMU a descriptor under a name.
func (m *monitor) passFile(name string, file *os.File) error {
	return m.exchange("getfd", args{"fdname": name}, unix.UnixRights(int(file.Fd())), nil)
}

func (m *monitor) exchange(command string, arguments args, rights []byte, result any) error {
	request, err := json.Marshal(struct {
		Execute   string `json:"execute"`
		Arguments args   `json:"arguments,omitempty"`
	}{command, arguments})
	if err != nil {
		return err
	}
	if _, _, err := m.conn.WriteMsgUnix(request, rights, nil); err != nil {
		return fmt.Errorf("QMP %s: %w", command, err)
	}
	for m.lines.Scan() {
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := json.Unmarshal(m.lines.Bytes(), &reply); {
		case err != nil:
			return fmt.Errorf("QMP %s: %w", command, err)
		case reply.Error != nil:
			return fmt.Errorf("QMP %s: %q", command, reply.Error.Desc)
		case reply.Return == nil: // the greeting, or an event
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Return, result)
		}
	}
	if err = m.lines.Err(); err == nil {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("QMP %s: %w", command, err)
}
