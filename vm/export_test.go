package vm

import (
	"context"
	"errors"
	"os"
)

func (m *Machine) PID() int { return m.process.PID }

func (m *Machine) Cell() *Cell { return m.cell }

// MarkAsStarting leaves the cell as a server would that died before the VMM was confined.
func (m *Machine) MarkAsStarting() error { return os.WriteFile(m.cell.File(startingFile), nil, 0o600) }

// FailToSave has the VMM save into a directory that cannot take the files.
func (m *Machine) FailToSave(ctx context.Context, dir string) error {
	if err := m.vmm.Freeze(ctx); err != nil {
		return err
	}
	if m.vmm.Save(ctx, dir) == nil {
		return errors.New("the save succeeded")
	}
	return m.Continue(ctx)
}
