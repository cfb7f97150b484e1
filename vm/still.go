package vm

import (
	"context"
	"errors"
)

// SaveTo is Scratch into a new directory on the store's file system. It calls whileFrozen before the guest runs on.
func (m *Machine) SaveTo(ctx context.Context, dir string, whileFrozen func() error) error {
	err := m.capture(ctx, dir)
	if err == nil {
		err = whileFrozen()
	}
	return errors.Join(err, m.Continue(ctx))
}
