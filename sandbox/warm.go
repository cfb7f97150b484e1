package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/vm"
	"emberbox/vm/guest"
	"emberbox/vm/store"
)

// scratchMachinePrefix starts the id of a machine that is no sandbox, so that recovery can clear it.
const scratchMachinePrefix = "00000000-"

// warmUp pulls what first commands need into the guest's page cache.
var warmUp = core.Command{Argv: []string{"/bin/sh", "-c", "bash -c true; ls / | cat"}}

// warmGeneration starts the names of the warm images that this server can use.
func (s *Service) warmGeneration() string {
	inputs := fmt.Sprint(s.host.Runtime(""), filepath.Base(s.host.BootDir), filepath.Base(s.baseDisk), s.host.Trust)
	return fmt.Sprintf("%s%.6x-", warmPrefix, sha256.Sum256([]byte(inputs)))
}

// warmImage names the booted template that a team's sandboxes of one size start
// from. Teams share none: clones have the same kernel layout and the same pages.
func (s *Service) warmImage(teamID string, size core.Size) string {
	return fmt.Sprintf("%s%s-%d-%d-%d", s.warmGeneration(), teamID, size.VCPU, size.MemoryMiB, size.DiskMiB)
}

// IsWarm reports whether a team's sandboxes of this size start without a boot.
func (s *Service) IsWarm(teamID string, size core.Size) bool {
	return s.store.Has(store.Images, s.warmImage(teamID, size))
}

// Warm boots the template at this size and saves it, unless that has been done.
// Callers share one boot, and it goes on if they give up.
func (s *Service) Warm(ctx context.Context, teamID string, size core.Size) error {
	if s.IsWarm(teamID, size) {
		return nil
	}
	done := make(chan error, 1)
	s.background.Go(func() {
		_, err, _ := s.warming.Do(s.warmImage(teamID, size), func() (any, error) { return nil, s.warm(s.life, teamID, size) })
		done <- err
	})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Service) warm(ctx context.Context, teamID string, size core.Size) error {
	if s.IsWarm(teamID, size) {
		return nil
	}
	image := s.warmImage(teamID, size)
	s.setProgress(image, fmt.Sprintf("booting %s with %s, once for this size", core.BaseTemplate, size))
	defer s.setProgress(image, "")
	machine, release, err := s.bootScratch(ctx, s.baseDisk, size)
	if err != nil {
		return err
	}
	defer release()
	s.setProgress(image, "saving the booted template")
	if _, err := machine.Guest.Run(ctx, guest.NewCommand(warmUp), func(core.Stream, []byte) error { return nil }); err != nil {
		return err
	}
	return machine.Suspend(ctx, image)
}

// bootScratch boots a clone of a disk in a machine that is no sandbox. Release removes both.
func (s *Service) bootScratch(ctx context.Context, disk string, size core.Size) (machine *vm.Machine, release func(), err error) {
	id := scratchMachinePrefix + uuid.NewString()[len(scratchMachinePrefix):]
	unclaim, err := s.admit(ctx, &core.Sandbox{ID: id, Size: size})
	if err != nil {
		return nil, nil, err
	}
	defer unclaim()
	release = func() {
		s.stop(id)
		s.remove(store.Disks, id)
	}
	if err = s.host.PlaceDisk(id, disk); err == nil {
		machine, err = s.boot(ctx, id, size, 0)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return machine, release, nil
}

func (s *Service) setProgress(image, progress string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if progress == "" {
		delete(s.progress, image)
	} else {
		s.progress[image] = progress
	}
}

func (s *Service) addProgress(sb *core.Sandbox) {
	if sb.Status != core.Starting {
		return
	}
	image := s.warmImage(sb.TeamID, sb.Size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if sb.Progress = s.progress[image]; sb.Progress == "" || sb.ParentID != "" {
		sb.Progress = "starting the VM"
	}
}
