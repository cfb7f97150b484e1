package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// process is one running command: its cgroup, its streams and its end.
type process struct {
	pid           int
	group         cgroup
	input, output wire.Spool
	terminal      *os.File // the master side, if it has one

	status syscall.WaitStatus // set before reaped is closed
	reaped chan struct{}      // closed when the first process is gone

	exit core.Exit // set before done and output are closed
	done chan struct{}
}

func startProcess(children *reaper, id string, spec wire.Command) (_ *process, err error) {
	launch, err := resolve(spec)
	if err != nil {
		return nil, err
	}
	p := &process{reaped: make(chan struct{}), done: make(chan struct{})}
	p.group, err = newCgroup(id)
	if err != nil {
		return nil, core.Errorf(core.ExecFailed, "cannot make the command's cgroup: %v", err)
	}
	pipes, err := newStreams(launch.user.Uid, spec)
	if err != nil {
		p.group.remove()
		return nil, core.Errorf(core.ExecFailed, "cannot make the command's pipes: %v", err)
	}
	if spec.Terminal != nil {
		p.terminal = pipes.parent[core.Stdout]
	}
	status, err := p.spawn(children, launch, pipes.child)
	pipes.closeChild()
	if err != nil {
		pipes.closeParent()
		p.failToStart(launch.argv[0], err)
		return p, nil
	}
	if spec.Stdin {
		go p.feed(pipes.parent[core.Stdin])
	}
	go p.supervise(status, pipes, spec)
	return p, nil
}

func (p *process) spawn(children *reaper, l launch, files [3]int) (status <-chan syscall.WaitStatus, err error) {
	program, err := findProgram(l.argv[0], l.env["PATH"], l.dir)
	if err != nil {
		return nil, err
	}
	group, err := unix.Open(string(p.group), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(group)
	p.pid, status, err = children.start(program, l.argv, &syscall.ProcAttr{
		Dir:   l.dir,
		Env:   l.environ(),
		Files: []uintptr{uintptr(files[0]), uintptr(files[1]), uintptr(files[2])},
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Setctty:     p.terminal != nil,
			Credential:  l.credential(),
			UseCgroupFD: true,
			CgroupFD:    group,
		},
	})
	return status, err
}

// failToStart ends the command as a shell would end one that it cannot run.
func (p *process) failToStart(program string, err error) {
	message, code := err.Error(), 126
	if errors.Is(err, fs.ErrNotExist) {
		message, code = "command not found", 127
	}
	_ = p.output.Append(context.Background(), core.Stderr, fmt.Appendf(nil, "%s: %s\n", program, message))
	close(p.reaped)
	p.finish(core.Exit{Code: code})
}

func (p *process) finish(exit core.Exit) {
	p.exit = exit
	close(p.done)
	p.input.Close()
	p.output.Close()
}

// supervise ends the command when its first process exits, not when its pipes
// close: children left in the background hold those for as long as they live.
func (p *process) supervise(status <-chan syscall.WaitStatus, pipes *pipes, spec wire.Command) {
	var timedOut atomic.Bool
	stopTimer := func() bool { return false }
	if spec.Timeout > 0 {
		stopTimer = time.AfterFunc(spec.Timeout, func() {
			timedOut.Store(true)
			p.group.kill()
		}).Stop
	}
	var collecting sync.WaitGroup
	for _, stream := range []core.Stream{core.Stdout, core.Stderr} {
		if pipe := pipes.parent[stream]; pipe != nil {
			collecting.Go(func() { p.collect(stream, pipe) })
		}
	}
	p.status = <-status
	close(p.reaped)
	stopTimer()
	if spec.Durable && spec.Terminal == nil && !spec.Linger {
		// Nothing could stop its children later, and they would hold the ports that a restart needs.
		p.group.kill()
	}
	for _, pipe := range pipes.parent {
		_ = pipe.SetDeadline(time.Now())
	}
	collecting.Wait()

	exit := core.Exit{Code: p.status.ExitStatus(), OOMKilled: p.group.oomKilled()}
	switch {
	case timedOut.Load():
		exit.Code = core.ExitTimedOut
		exit.TimedOut = true
	case p.status.Signaled():
		exit.Code = 128 + int(p.status.Signal())
	}
	p.finish(exit)
}

// collect spools a stream until it ends or the command does.
func (p *process) collect(stream core.Stream, pipe *os.File) {
	sink := spoolWriter{&p.output, stream}
	if _, err := io.Copy(sink, struct{ io.Reader }{pipe}); !errors.Is(err, os.ErrDeadlineExceeded) {
		pipe.Close()
		return
	}
	// All that the command wrote before it exited is in the pipe by now.
	if pipe == p.terminal {
		drainTerminal(sink, pipe)
		return
	}
	_ = pipe.SetDeadline(time.Time{})
	_, _ = io.CopyN(sink, pipe, unread(pipe))
	// Closing the pipe would kill its background children with SIGPIPE.
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{pipe})
	}()
}

type spoolWriter struct {
	spool  *wire.Spool
	stream core.Stream
}

func (w spoolWriter) Write(data []byte) (int, error) {
	return len(data), w.spool.Append(context.Background(), w.stream, data)
}

// feed copies spooled input to the command.
// Input that the command refuses is dropped, so that the host never waits on it.
func (p *process) feed(pipe *os.File) {
	defer pipe.Close()
	_ = p.input.Drain(context.Background(), 0, func(piece wire.Piece) error {
		_, _ = pipe.Write(piece.Data)
		p.input.Ack(piece.End())
		return nil
	})
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// signal signals the command's process group.
func (p *process) signal(signal syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(-p.pid, signal)
	}
}

// kill ends a running command with all its children. The children of a finished command are left alone.
func (p *process) kill() {
	if p.running() {
		p.group.kill()
	}
}
