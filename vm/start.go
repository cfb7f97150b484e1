package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"emberbox/internal/timing"
	"emberbox/vm/jail"
	"emberbox/vm/netns"
	"emberbox/vm/store"
)

// start prepares the cell, and has run start a VMM in it. The machine's disk is a clone of diskFrom,
// on disk when it returns, or without that the one it has. A failure releases everything.
func (m *Machine) start(parent context.Context, bootDir, diskFrom string, run func(context.Context) (VMM, error)) (*Machine, error) {
	ctx, cancel := m.limit(parent, startLimit)
	defer cancel()
	var placing errgroup.Group
	err := m.prepare(ctx, bootDir, diskFrom)
	if err == nil {
		if diskFrom != "" {
			// The syncing hides behind the VMM's start.
			placing.Go(func() error {
				return m.host.Store.Put(store.Disks, m.ID, func(path string) error { return os.Link(m.cell.File(store.DiskFile), path) })
			})
		}
		end := timing.In(ctx, timing.VMM)
		err = m.startVMM(ctx, run)
		end()
	}
	if err = errors.Join(err, placing.Wait()); err != nil {
		return nil, m.fail("start the VM", err)
	}
	return m, nil
}

// startVMM marks the cell while run is at work, so that a VMM which a crash leaves half confined is never adopted.
func (m *Machine) startVMM(ctx context.Context, run func(context.Context) (VMM, error)) (err error) {
	mark := m.cell.File(startingFile)
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return err
	}
	if m.vmm, err = run(ctx); err != nil {
		return err
	}
	if err := m.vmm.Throttle(ctx, m.host.Rates); err != nil {
		return fmt.Errorf("set its rates: %w", err)
	}
	return os.Remove(mark)
}

// prepare makes the cell's network, cgroup and files, side by side.
func (m *Machine) prepare(ctx context.Context, bootDir, diskFrom string) error {
	// The next server finds all the rest by this directory.
	if err := os.Mkdir(m.cell.Dir, 0o700); err != nil {
		return err
	}
	var network, group errgroup.Group
	network.Go(func() (err error) {
		m.cell.Network, err = netns.New(m.cell.UID)
		return err
	})
	group.Go(func() (err error) {
		m.group, err = m.host.cgroups.Make(m.ID, m.record.Size)
		return err
	})
	err := m.furnish(bootDir, diskFrom)
	defer timing.In(ctx, timing.Jail)()
	err = errors.Join(err, group.Wait())
	defer timing.In(ctx, timing.Network)()
	return errors.Join(err, network.Wait())
}

func (m *Machine) furnish(bootDir, diskFrom string) (err error) {
	disk := m.cell.File(store.DiskFile)
	if diskFrom == "" {
		err = os.Link(m.host.Store.Path(store.Disks, m.ID), disk)
	} else {
		err = store.Clone(diskFrom, disk, 0o600)
	}
	if err = errors.Join(err, os.Chown(disk, m.cell.UID, m.cell.UID), store.LinkAll(bootDir, m.cell.Dir, store.BootFiles...)); err == nil {
		m.console, err = jail.OpenConsole(m.cell.File(consoleFile))
	}
	return err
}

func (m *Machine) launch(ctx context.Context, cmd jail.Command) (*jail.Process, error) {
	defer timing.In(ctx, timing.Jail)()
	defer m.group.Close()
	output, err := m.console.Writer()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	process, err := jail.Start(cmd, jail.Place{
		Group:        m.group,
		EnterNetwork: m.cell.Network.Enter,
		Output:       output,
		FileBytes:    max(m.cell.Size.DiskBytes(), m.cell.Size.MemoryBytes()),
	}, m.admit)
	if err != nil {
		return nil, err
	}
	m.watch(process)
	return process, nil
}

func (m *Machine) admit(id jail.ID) error {
	r := m.record
	r.Process = id
	// It needs no sync: a crash of the host takes the process too.
	return store.Create(m.cell.File(recordFile), 0o600, func(file *os.File) error { return json.NewEncoder(file).Encode(r) })
}
