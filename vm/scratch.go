package vm

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/vm/store"
)

// scratchPrefix begins the id of a scratch machine, so that the next server knows to clear it away.
const scratchPrefix = "00000000-"

// IsScratch reports whether an id is that of a machine which is no sandbox, and holds nobody's work.
func IsScratch(id string) bool { return strings.HasPrefix(id, scratchPrefix) }

// Scratch describes a scratch machine.
type Scratch struct {
	// The machine is restored from Image if that is set, and else booted from a clone of Disk.
	Image, Disk string
	Size        core.Size
	// Trust is certificates, in PEM, that it trusts beside the host's Trust.
	Trust string
}

// BootScratch boots and wakes a clone of a disk in a scratch machine. Release removes the machine and the clone.
func (h *Host) BootScratch(ctx context.Context, disk string, size core.Size) (machine *Machine, release func(), err error) {
	return h.StartScratch(ctx, Scratch{Disk: disk, Size: size})
}

// StartScratch starts and wakes a scratch machine. Release removes the machine and its disk.
func (h *Host) StartScratch(ctx context.Context, spec Scratch) (machine *Machine, release func(), err error) {
	id := scratchPrefix + uuid.NewString()[len(scratchPrefix):]
	unclaim, err := h.Admit(ctx, spec.Size, id)
	if err != nil {
		return nil, nil, err
	}
	defer unclaim()
	machine, err = h.startFrozen(ctx, id, spec)
	if err == nil {
		machine.extraTrust = spec.Trust
		err = machine.Wake(ctx, 0)
	}
	if err != nil {
		h.removeScratch(id)
		return nil, nil, err
	}
	return machine, func() { h.removeScratch(id) }, nil
}

func (h *Host) startFrozen(ctx context.Context, id string, spec Scratch) (*Machine, error) {
	if spec.Image != "" {
		return h.Restore(ctx, id, spec.Image)
	}
	if err := h.PlaceDisk(id, spec.Disk); err != nil {
		return nil, err
	}
	return h.Boot(ctx, id, spec.Size)
}

func (h *Host) removeScratch(id string) {
	var stopErr error
	if machine := h.Machine(id); machine != nil {
		stopErr = machine.Stop()
	}
	removeErr := h.Store.Remove(store.Disks, id)
	if err := errors.Join(stopErr, removeErr); err != nil {
		slog.Error("failed to remove a scratch VM", "machine", id, "error", err)
	}
}

// BootAndWake boots machine id from its disk, and wakes it in a generation. A failure leaves no machine.
func (h *Host) BootAndWake(ctx context.Context, id string, size core.Size, generation int) (*Machine, error) {
	machine, err := h.Boot(ctx, id, size)
	if err != nil {
		return nil, err
	}
	if err := machine.Wake(ctx, generation); err != nil {
		return nil, err
	}
	return machine, nil
}
