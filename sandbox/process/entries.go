package process

import (
	"context"
	"io"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

// Account finds one of the guest's users, or with an empty name the one that commands run as.
func (c *Session) Account(ctx context.Context, user string) (guest.Account, error) {
	user, err := core.CleanOwner(user)
	if err != nil {
		return guest.Account{}, err
	}
	account, err := c.Guest().Account(ctx, user)
	return account, sandbox.Interrupted(err)
}

// Describe returns a file's whole entry, with the extended attributes whose names begin with namespace.
func (c *Session) Describe(ctx context.Context, path, namespace string) (guest.Entry, error) {
	return withPath(ctx, path, func(ctx context.Context, path string) (guest.Entry, error) {
		return c.Guest().Describe(ctx, path, namespace)
	})
}

// Walk returns what Describe would for all that is under a directory, down to a depth.
func (c *Session) Walk(ctx context.Context, dir string, depth int, namespace string) ([]guest.Entry, error) {
	return withPath(ctx, dir, func(ctx context.Context, dir string) ([]guest.Entry, error) {
		return c.Guest().Walk(ctx, dir, depth, namespace)
	})
}

// WriteWith is WriteAs that replaces some of the file's extended attributes along with its content.
func (c *Session) WriteWith(ctx context.Context, path, owner string, with guest.Attributes, content io.Reader) (int64, error) {
	return withPath(ctx, path, func(ctx context.Context, path string) (int64, error) {
		return c.Guest().WriteWith(ctx, path, owner, with, content)
	})
}

// MakeDir makes a directory and its parents, for an owner if one is named. It reports false if the directory was there.
func (c *Session) MakeDir(ctx context.Context, path, owner string) (made bool, err error) {
	return withPath(ctx, path, func(ctx context.Context, path string) (bool, error) {
		return c.Guest().MakeDir(ctx, path, owner)
	})
}

// Move renames a file, a link or a directory, and makes the parents that its new path lacks.
func (c *Session) Move(ctx context.Context, path string, move guest.Move) error {
	path, err := core.CleanPath(path)
	if err != nil {
		return err
	}
	if move.To == "" {
		return core.Errorf(core.BadRequest, "to is required: the whole new path, such as /workspace/new.txt")
	}
	move.To, err = core.CleanPath(move.To)
	if err != nil {
		return err
	}
	return sandbox.Interrupted(c.Guest().Move(ctx, path, move))
}

// Watch starts a watch of a directory, which the caller must close. It may outlive the session.
func (c *Session) Watch(ctx context.Context, dir string, options guest.WatchOptions) (*guest.Watch, error) {
	return withPath(ctx, dir, func(ctx context.Context, dir string) (*guest.Watch, error) {
		return c.Guest().Watch(ctx, dir, options)
	})
}
