package process

import (
	"context"
	"io"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

// Session is a caller's way into a running sandbox, for commands and files.
type Session struct {
	// Close ends the session. Until then the sandbox is not idle.
	Close func()

	service  *Service
	actor    core.Actor
	instance *sandbox.Instance
}

func (s *Service) newSession(actor core.Actor, instance *sandbox.Instance) *Session {
	release, _ := s.sandboxes.Hold(instance.Sandbox.ID)
	return &Session{Close: release, service: s, actor: actor, instance: instance}
}

// Connect enters a sandbox that runs. It never wakes one.
//
// Clients resend a request after these errors, so no later error may have their codes:
// core.Unauthorized, core.Forbidden, core.RouteStale and core.Unavailable.
func (s *Service) Connect(ctx context.Context, actor core.Actor, id string) (*Session, error) {
	if err := actor.Require(core.Member); err != nil {
		return nil, err
	}
	// Most commands need no row. A restricted key's does, for its share.
	instance := s.sandboxes.Instance(id)
	if instance.IsOpen() && instance.Sandbox.TeamID == actor.TeamID && !actor.Restricted {
		return s.newSession(actor, instance), nil
	}
	sb, err := s.sandboxes.Get(ctx, actor, id)
	if core.IsNotFound(err) {
		return nil, core.Errorf(core.RouteStale, "sandbox %s has been deleted", id)
	}
	if err != nil {
		return nil, err
	}
	instance = s.sandboxes.AwaitInstance(ctx, id)
	if !instance.IsOpen() || instance.Sandbox.Epoch != sb.Epoch {
		return nil, core.Errorf(core.Unavailable, "sandbox %q is not running (it is %s); %s it first",
			sb.Name, sb.Status, core.Phrase{API: "activate", CLI: "resume", Page: "resume"})
	}
	return s.newSession(actor, instance), nil
}

// Enter is Connect, but resumes a paused sandbox.
func (s *Service) Enter(ctx context.Context, actor core.Actor, id string) (*Session, error) {
	sb, err := s.sandboxes.Activate(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	if sb.Node != s.sandboxes.Node() {
		return nil, sandbox.ErrMoved
	}
	instance := s.sandboxes.Instance(id)
	if !instance.IsOpen() {
		return nil, sandbox.JustEnded(sb)
	}
	return s.newSession(actor, instance), nil
}

// Guest calls the sandbox's agent directly. Its errors are not worded for a caller.
func (c *Session) Guest() *guest.Client { return c.instance.Guest() }

// withPath runs a file operation on a clean path.
func withPath[T any](ctx context.Context, path string, operation func(context.Context, string) (T, error)) (result T, err error) {
	if path, err = core.CleanPath(path); err != nil {
		return result, err
	}
	result, err = operation(ctx, path)
	return result, sandbox.Interrupted(err)
}

// Stat describes a file.
func (c *Session) Stat(ctx context.Context, path string) (core.FileInfo, error) {
	return withPath(ctx, path, c.Guest().Stat)
}

// List returns one level of a directory.
func (c *Session) List(ctx context.Context, path string) (core.Listing, error) {
	return withPath(ctx, path, c.Guest().List)
}

// Open opens a regular file for reading. The caller must close it.
func (c *Session) Open(ctx context.Context, path string) (*guest.File, error) {
	return withPath(ctx, path, c.Guest().Open)
}

// Zip streams a directory as a zip archive. The caller must close it.
func (c *Session) Zip(ctx context.Context, path string) (io.ReadCloser, error) {
	return withPath(ctx, path, c.Guest().Zip)
}

// Write replaces a file whole or not at all, and returns its size once it is on disk.
func (c *Session) Write(ctx context.Context, path string, mode *uint32, content io.Reader) (int64, error) {
	return c.WriteAs(ctx, path, "", mode, content)
}

// WriteAs is Write that gives the file to an owner, if one is named.
func (c *Session) WriteAs(ctx context.Context, path, owner string, mode *uint32, content io.Reader) (_ int64, err error) {
	ctx, timed := timing.Operation(ctx, "upload")
	defer timed(&err)
	defer timing.In(ctx, timing.Guest)()
	return withPath(ctx, path, func(ctx context.Context, path string) (int64, error) {
		return c.Guest().WriteAs(ctx, path, owner, mode, content)
	})
}

// Remove deletes a file, or a directory that is empty unless recursive is set.
func (c *Session) Remove(ctx context.Context, path string, recursive bool) error {
	path, err := core.CleanPath(path)
	if err != nil {
		return err
	}
	return sandbox.Interrupted(c.Guest().Remove(ctx, path, recursive))
}

// Dial connects to a port from inside the sandbox. The caller must close the stream.
func (c *Session) Dial(ctx context.Context, port int) (*guest.Stream, error) {
	if err := core.CheckPort(port, 1); err != nil {
		return nil, err
	}
	stream, err := c.Guest().Dial(ctx, port)
	return stream, sandbox.Interrupted(err)
}
