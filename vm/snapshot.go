package vm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/vm/store"
)

const (
	// guestLimit bounds the courtesies around a freeze. The image is whole without them.
	guestLimit = 10 * time.Second
	saveLimit  = 10 * time.Minute
)

// Snapshot saves the machine as a durable image. The guest is frozen only while
// its files are cloned, and runs on whatever the outcome.
func (m *Machine) Snapshot(ctx context.Context, name string) error {
	defer timing.In(ctx, timing.Store)()
	return m.host.Store.Put(store.Images, name, func(dir string) error {
		err := m.captureLive(ctx, dir)
		if err == nil {
			m.compact(ctx, dir, true)
		}
		return err
	})
}

// Scratch is Snapshot without the syncing, for an image that is about to be cloned and removed.
func (m *Machine) Scratch(ctx context.Context, name string) error {
	defer timing.In(ctx, timing.Store)()
	return m.host.Store.PutScratch(store.Images, name, func(dir string) error { return m.captureLive(ctx, dir) })
}

func (m *Machine) captureLive(ctx context.Context, dir string) error {
	return errors.Join(m.capture(ctx, dir), m.Continue(ctx))
}

// Suspend saves the machine as a durable image and leaves it frozen, so that the
// image is its last state. The caller must then Stop it, or Continue it.
func (m *Machine) Suspend(ctx context.Context, name string) error {
	defer timing.In(ctx, timing.Store)()
	m.suspending.Store(true)
	return m.host.Store.Put(store.Images, name, func(dir string) error {
		err := m.capture(ctx, dir)
		if err == nil {
			m.compact(ctx, dir, false)
		}
		return err
	})
}

// compact keeps the next generations from costing more than this one: those of the image in dir,
// and if the machine runs on, its own. The image is whole without it.
func (m *Machine) compact(ctx context.Context, dir string, runsOn bool) {
	defer timing.In(ctx, timing.Compact)()
	for _, name := range []string{store.MemoryFile, store.DiskFile} {
		var twins []string
		if runsOn {
			twins = append(twins, m.cell.File(name))
		}
		err := m.host.Store.Compact(filepath.Join(dir, name), twins, func(bytes int64) (func(), error) { return m.host.AdmitBytes(ctx, bytes) })
		if err != nil && core.CodeOf(err) != core.NoCapacity {
			slog.Warn("failed to compact an image", "machine", m.ID, "error", err)
		}
	}
}

// Freeze stops the guest where it is. Suspend then saves it without asking anything of it.
func (m *Machine) Freeze(ctx context.Context) error {
	ctx, cancel := m.limit(ctx, guestLimit)
	defer cancel()
	m.frozen.Store(true)
	return m.vmm.Freeze(ctx)
}

// Continue lets a guest run on after a freeze, with its clock put right.
func (m *Machine) Continue(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := m.Thaw(ctx); err != nil {
		return fmt.Errorf("thaw the VM: %w", err)
	}
	m.askNicely(ctx, "set its clock", m.Guest.SetClock)
	return nil
}

// Flush asks the guest to hand over its durable commands' output, and to sync its disk.
func (m *Machine) Flush(ctx context.Context) { m.askNicely(ctx, "sync its disk", m.Guest.Sync) }

// askNicely makes a call that a busy or hostile guest must not be able to hold up.
func (m *Machine) askNicely(ctx context.Context, what string, call func(context.Context) error) {
	defer timing.In(ctx, timing.Flush)()
	ctx, cancel := m.limit(ctx, guestLimit)
	defer cancel()
	if err := call(ctx); err != nil {
		slog.Warn("a guest did not "+what, "machine", m.ID, "error", err)
	}
}

func (m *Machine) capture(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// The sync is for the day when only the image's disk can be used.
	if !m.frozen.Load() {
		m.Flush(ctx)
	}

	defer timing.In(ctx, timing.Frozen)()
	ctx, cancel := m.limit(ctx, saveLimit)
	defer cancel()
	if err := m.vmm.Freeze(ctx); err != nil {
		return fmt.Errorf("freeze the VM: %w", err)
	}
	if err := m.vmm.Save(ctx, dir); err != nil {
		return fmt.Errorf("save the VM: %w", err)
	}
	return errors.Join(
		store.Clone(m.cell.File(store.DiskFile), filepath.Join(dir, store.DiskFile), store.ReadOnly),
		store.LinkAll(m.cell.Dir, dir, store.BootFiles...),
		store.WriteManifest(dir, m.record.Runtime, m.record.Size),
	)
}
