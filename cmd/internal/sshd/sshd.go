// Package sshd serves SSH for one sandbox, on the user's own machine. It turns sessions, SFTP and forwards into calls of
// the API, so the sandbox needs no SSH server, and the API's roles and limits apply.
//
// It asks its client for no password or key: the client is the program that started it, with the user's API key.
// Nothing leads from the sandbox back to the user's machine, so it refuses agent, X11 and remote forwarding.
package sshd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"emberbox/cmd/internal/client"
)

// version begins as OpenSSH's does, because only then does that client say when nobody reads its output any more.
// Otherwise `ssh HOST yes | head` would never end.
const version = "SSH-2.0-OpenSSH_compatible_Emberbox"

// handshakeLimit leaves time to answer a client's question about the host key.
const handshakeLimit = 2 * time.Minute

// grace is how long work has to end by itself, once its client has left.
const grace = 3 * time.Second

// withGrace returns a context that is done a little after its parent, so that what a client has sent still arrives.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stopWatching := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// Config says what to serve.
type Config struct {
	Client client.Client
	// Sandbox is a name or an id.
	Sandbox string
	HostKey ssh.Signer
	// Note tells the user why a forwarded connection was cut.
	Note func(format string, args ...any)
}

// Serve resumes a sandbox, and serves one client, which it hears on in and answers on out.
// It returns once the client has left and its commands have ended, or when the API key no longer opens the sandbox.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	box, err := enter(ctx, config.Client, config.Sandbox)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn := pump(in, out)
	context.AfterFunc(ctx, func() { conn.Close() })

	// The client is let in whatever comes of the login, since it would take a refusal for a wrong password.
	var loginErr error
	logIn := func(who ssh.ConnMetadata) (*ssh.Permissions, error) {
		loginErr = box.logIn(ctx, who.User())
		return new(ssh.Permissions), nil
	}
	settings := &ssh.ServerConfig{NoClientAuth: true, NoClientAuthCallback: logIn, ServerVersion: version}
	settings.AddHostKey(config.HostKey)
	tooSlow := time.AfterFunc(handshakeLimit, func() { end(fmt.Errorf("no SSH client had logged in after %v", handshakeLimit)) })
	_, channels, requests, err := ssh.NewServerConn(conn, settings)
	tooSlow.Stop()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if loginErr != nil {
		return loginErr
	}
	go ssh.DiscardRequests(requests)
	go func() { end(box.awaitShutOut(ctx)) }()

	var serving sync.WaitGroup
	for channel := range channels {
		switch channel.ChannelType() {
		case "session":
			serving.Go(func() { serveSession(ctx, box, channel) })
		case "direct-tcpip":
			serving.Go(func() { serveForward(ctx, box, channel, config.Note) })
		default:
			_ = channel.Reject(ssh.UnknownChannelType, "Emberbox serves sessions and forwards to TCP ports, and nothing else")
		}
	}
	err = context.Cause(ctx)
	end(nil)
	serving.Wait()
	return err
}
