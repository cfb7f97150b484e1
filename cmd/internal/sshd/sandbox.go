package sshd

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"emberbox/cmd/internal/client"
	"emberbox/cmd/internal/sshd/script"
	"emberbox/core"
	"emberbox/internal/tick"
	"emberbox/server/api"
)

// DefaultUser is the login name that stands for the user whom the sandbox's commands run as.
const DefaultUser = "default"

const (
	// checkInterval is how often a connection asks whether its key still opens the sandbox. The server itself cuts
	// sessions and forwards at once, so this only ends a connection that has none.
	checkInterval = 5 * time.Second
	checkLimit    = time.Minute
)

// sandbox is the way into one sandbox, as one of its users.
type sandbox struct {
	server  client.Client
	id      string
	session client.Session

	// These fields are set by logIn.
	user, shell, home, language string
}

func enter(ctx context.Context, server client.Client, ref string) (*sandbox, error) {
	found, err := server.FindSandbox(ctx, ref)
	if err != nil {
		return nil, err
	}
	session, err := server.Enter(ctx, found.ID)
	return &sandbox{server: server, id: found.ID, session: session}, err
}

// describeAccount prints the user's shell, home and language. An account that may not log in gets a shell all the same.
const describeAccount = `me=$(id -u) login=
test ! -r /etc/passwd || while IFS=: read -r name password uid gid comment home shell; do
	if [ "$uid" = "$me" ]; then login=$shell; break; fi
done </etc/passwd
for shell in "$login" /bin/bash /bin/sh; do
	case $shell in */nologin | */false) continue ;; esac
	if [ -x "$shell" ]; then break; fi
done
printf '%s\n' "$shell" "$HOME" "${LANG:-C.UTF-8}"`

func (s *sandbox) logIn(ctx context.Context, user string) error {
	if user != DefaultUser {
		s.user = user
	}
	text, err := s.scripts().Output(ctx, describeAccount)
	if err != nil {
		return err
	}
	lines := strings.Split(text, "\n")
	if len(lines) < 3 {
		return fmt.Errorf("the sandbox's /bin/sh does not work: it printed %.100q", text)
	}
	s.shell, s.home, s.language = lines[0], lines[1], lines[2]
	return nil
}

// awake makes a call, and if the sandbox has been paused, resumes it and calls again.
// The server gives core.Unavailable only for a call that has done nothing.
func awake[T any](ctx context.Context, s *sandbox, call func() (T, error)) (T, error) {
	result, err := call()
	if core.CodeOf(err) != core.Unavailable {
		return result, err
	}
	if _, err := s.server.Enter(ctx, s.id); err != nil {
		return result, err
	}
	return call()
}

func (s *sandbox) exec(ctx context.Context, request api.Exec, streams client.Streams) (core.Exit, error) {
	request.User = s.user
	return awake(ctx, s, func() (core.Exit, error) { return s.session.Exec(ctx, request, streams) })
}

func (s *sandbox) scripts() script.Runner {
	return func(ctx context.Context, text string, streams client.Streams) (int, error) {
		exit, err := s.exec(ctx, api.Exec{Command: text, WorkingDir: "/"}, streams)
		return exit.Code, err
	}
}

// awaitShutOut returns why the key no longer opens the sandbox, or nil once ctx is done. It does not keep the sandbox awake.
func (s *sandbox) awaitShutOut(ctx context.Context) error {
	for tick.Sleep(ctx, checkInterval) {
		if err := s.checkAccess(ctx); err != nil {
			return fmt.Errorf("the connection has ended: %w", err)
		}
	}
	return nil
}

// checkAccess gives a server that does not answer the benefit of the doubt, since nothing gets through to it anyway.
func (s *sandbox) checkAccess(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	var found api.Sandbox
	err := s.server.Call(ctx, http.MethodGet, "/sandboxes/"+s.id, nil, &found)
	switch code := core.CodeOf(err); {
	case err == nil && found.AccessToken == "":
		return core.Errorf(core.Forbidden, "the key may no longer run commands")
	case code == core.Unauthorized, code == core.Forbidden, code == core.NotFound:
		return err
	}
	return nil
}
