package sshd

import (
	"context"
	"io"
	"sync"
	"time"

	"emberbox/cmd/internal/client"
	"emberbox/server/api"
)

// runOnPipes runs a command that has no terminal.
//
// The API kills all that a command started if its caller leaves, but SSH's users expect what they started with nohup to
// live on, as editors do of their servers. So a command whose client has left first sees the end of its input, then gets
// SIGHUP, and is killed only if it outlasts both.
func (s *session) runOnPipes(ctx context.Context, argv []string, env map[string]string) (int, error) {
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	hangUp := sync.OnceFunc(func() {
		s.queueSignal("SIGHUP")
		time.AfterFunc(grace, kill)
	})
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(grace, hangUp) })
	defer stopWatching()

	stdout := writerFunc(func(data []byte) {
		if _, err := s.channel.Write(data); err != nil || s.unread.Load() {
			hangUp()
		}
	})
	stderr := writerFunc(func(data []byte) { _, _ = s.channel.Stderr().Write(data) })
	// The API would take a program with no arguments for a script.
	request := api.Exec{Command: "/bin/sh", Args: append([]string{"-c", `exec "$@"`, "sh"}, argv...), Env: env}
	streams := client.Streams{Stdin: s.channel, Stdout: stdout, Stderr: stderr, Signals: s.signals}
	exit, err := s.box.exec(running, request, streams)
	if exit.OOMKilled {
		_, _ = io.WriteString(stderr, "emberbox: the sandbox ran out of memory, and killed a process of this command\n")
	}
	return exit.Code, err
}

// writerFunc is a writer that never fails.
type writerFunc func(data []byte)

func (write writerFunc) Write(data []byte) (int, error) {
	write(data)
	return len(data), nil
}
