package sshd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"emberbox/cmd/internal/sshd/shellfs"
)

// exitOwnFailure is what ssh itself exits with after a failure that is not the command's.
const exitOwnFailure = 255

// session is one channel of the client's, which runs one shell, command or SFTP server.
type session struct {
	box     *sandbox
	channel ssh.Channel

	// These fields do not change once the session has started.
	env         map[string]string
	hasTerminal bool
	started     bool

	signals chan string
	// windows holds the terminal's newest size, until that has been passed on.
	windows chan window
	// unread is set once the client has no use for more output.
	unread atomic.Bool
}

// window is the payload of a window-change request. It and the other payloads are laid out in RFC 4254.
type window struct{ Cols, Rows, Width, Height uint32 }

// program is what a session runs. Its context is done when the client has left.
type program func(ctx context.Context) (exitCode int, err error)

func serveSession(ctx context.Context, box *sandbox, request ssh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	s := &session{
		box: box, channel: channel, env: map[string]string{},
		signals: make(chan string, 16), windows: make(chan window, 1),
	}
	ctx, leave := context.WithCancel(ctx)
	ended := make(chan struct{})
	for r := range requests {
		run := s.programFor(r)
		_ = r.Reply(run != nil || s.apply(r), nil) // A client that has gone also ends the requests.
		if run != nil {
			s.started = true
			go func() {
				defer close(ended)
				s.finish(run(ctx))
			}()
		}
	}
	leave()
	if s.started {
		<-ended
	}
}

// programFor returns nil unless a request starts the session.
func (s *session) programFor(r *ssh.Request) program {
	var named struct{ Text string }
	switch {
	case s.started:
		return nil
	case r.Type == "shell":
		return s.shell()
	case ssh.Unmarshal(r.Payload, &named) != nil:
		return nil
	case r.Type == "exec":
		return s.shell("-c", named.Text)
	case r.Type == "subsystem" && named.Text == "sftp":
		return s.serveFiles
	}
	return nil
}

// serveFiles is the SFTP server. It starts at home, because scp asks for ~/name as plain name.
func (s *session) serveFiles(ctx context.Context) (int, error) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	machine := shellfs.Machine{Shell: s.box.scripts(), Files: s.box.session, Home: s.box.home}
	return 0, shellfs.Serve(ctx, s.channel, machine, s.channel.Stderr())
}

// shell runs the user's shell with some arguments.
func (s *session) shell(args ...string) program {
	argv := append([]string{s.box.shell}, args...)
	env := map[string]string{"SHELL": s.box.shell, "LANG": s.box.language}
	maps.Copy(env, s.env)
	return func(ctx context.Context) (int, error) {
		if !utf8.ValidString(strings.Join(args, " ")) {
			return 0, errors.New("the command is not UTF-8 text; send it to a shell on stdin")
		}
		if s.hasTerminal {
			return s.runOnTerminal(ctx, argv, env)
		}
		return s.runOnPipes(ctx, argv, env)
	}
}

// apply takes any request that does not start the session, and reports whether it was granted.
func (s *session) apply(r *ssh.Request) bool {
	switch r.Type {
	case "env":
		return !s.started && s.setVariable(r.Payload)
	case "pty-req":
		return !s.started && s.askForTerminal(r.Payload)
	case "window-change":
		var size window
		if ssh.Unmarshal(r.Payload, &size) != nil {
			return false
		}
		s.resize(size)
		return true
	case "signal":
		return s.signal(r.Payload)
	case "eow@openssh.com":
		s.unread.Store(true)
		return true
	}
	return false
}

func (s *session) setVariable(payload []byte) bool {
	var variable struct{ Name, Value string }
	if ssh.Unmarshal(payload, &variable) != nil {
		return false
	}
	// Most clients send their locale unasked. A sandbox seldom has it, and its programs would fall back to ASCII.
	if variable.Name == "LANG" || strings.HasPrefix(variable.Name, "LC_") {
		return false
	}
	s.env[variable.Name] = variable.Value
	return true
}

func (s *session) askForTerminal(payload []byte) bool {
	var terminal struct {
		Kind                      string
		Cols, Rows, Width, Height uint32
		Modes                     string
	}
	if ssh.Unmarshal(payload, &terminal) != nil {
		return false
	}
	s.hasTerminal = true
	if terminal.Kind != "" {
		s.env["TERM"] = terminal.Kind
	}
	s.resize(window{Cols: terminal.Cols, Rows: terminal.Rows})
	return true
}

// resize never waits, since only the loop over the requests sends to windows.
func (s *session) resize(size window) {
	select {
	case <-s.windows:
	default:
	}
	s.windows <- size
}

// signal passes on the signals that the API takes.
func (s *session) signal(payload []byte) bool {
	var signal struct{ Name string }
	if ssh.Unmarshal(payload, &signal) != nil {
		return false
	}
	switch ssh.Signal(signal.Name) {
	case ssh.SIGINT, ssh.SIGTERM, ssh.SIGHUP, ssh.SIGQUIT:
		return s.queueSignal("SIG" + signal.Name)
	}
	return false
}

// queueSignal drops a signal if many are waiting, as Unix merges them.
func (s *session) queueSignal(name string) bool {
	select {
	case s.signals <- name:
		return true
	default:
		return false
	}
}

// finish tells the client how the session ended, if it is still there to be told.
func (s *session) finish(exitCode int, err error) {
	defer s.channel.Close()
	if err != nil {
		exitCode = exitOwnFailure
		fmt.Fprintf(s.channel.Stderr(), "emberbox: %v\r\n", err)
	}
	_ = s.channel.CloseWrite()
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(exitCode)}))
}
