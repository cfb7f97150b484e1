package sandbox

import (
	"context"
	"errors"
	"time"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/internal/timing"
	"emberbox/vm"
	"emberbox/vm/store"
)

// pauseWait is how long a resume waits for a pause to finish. Clients give up after 30 s.
const pauseWait = 15 * time.Second

// Resume runs a paused sandbox on from where it was. If that fails, it stays paused.
func (s *Service) Resume(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	return s.makeActive(ctx, actor, id, false)
}

// Activate is Resume, except that it is content with a sandbox that is active already.
func (s *Service) Activate(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	return s.makeActive(ctx, actor, id, true)
}

func (s *Service) makeActive(ctx context.Context, actor core.Actor, id string, activeIsFine bool) (core.Sandbox, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Sandbox{}, err
	}
	seen, err := s.Get(ctx, actor, id)
	if err != nil {
		return seen, err
	}
	if activeIsFine && s.isRunning(seen) {
		return seen, nil
	}
	if seen.Status == core.Pausing {
		stillPausing := core.Errorf(core.StillPausing, "sandbox %q is still pausing; try again", seen.Name)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, pauseWait, stillPausing)
		defer cancel()
	}
	return s.ChangeAndGet(ctx, actor, id, func(ctx context.Context, sb *Locked) error {
		if activeIsFine && sb.Status == core.Active {
			return sb.unsettled
		}
		return sb.Resume(ctx)
	})
}

// isRunning reports whether a sandbox takes calls. For another node's sandbox it believes the row.
func (s *Service) isRunning(sb core.Sandbox) bool {
	if sb.Status != core.Active {
		return false
	}
	if sb.Node != s.Node() {
		return true
	}
	instance := s.Instance(sb.ID)
	return instance.IsOpen() && instance.Sandbox.Epoch == sb.Epoch
}

// Resume is Service.Resume for a locked sandbox.
func (sb *Locked) Resume(ctx context.Context) error { return sb.resume(ctx, 0) }

// resume tells the new instance how many just before it have crashed.
func (sb *Locked) resume(ctx context.Context, crashes int) (err error) {
	ctx, timed := timing.Operation(ctx, "resume")
	defer timed(&err)
	if sb.Status != core.Paused {
		return WrongStatus(sb.Sandbox, "paused")
	}
	release, err := sb.service.Admit(ctx, sb.By, sb.Sandbox)
	if err != nil {
		return err
	}
	defer release()
	if err := sb.dropUnansweredCheckpoint(ctx); err != nil {
		return err
	}
	return sb.resumeAdmitted(ctx, crashes)
}

// dropUnansweredCheckpoint does what a rollback does, for a sandbox that went back to an unanswered snapshot because
// its node was lost. The stored state of a pause is never marked so, and a sandbox that was paused keeps its memory.
func (sb *Locked) dropUnansweredCheckpoint(ctx context.Context) error {
	if !sb.Stored || sb.PauseImage == "" || !sb.service.isUnanswered(sb.PauseImage) {
		return nil
	}
	state, err := sb.service.db.Bundles.LastStored(ctx, sb.ID)
	if err != nil || !state.Unanswered {
		return err
	}
	// In a new generation it no longer counts as stored. Its bundle has no disk apart from the image's.
	sb.Generation++
	return sb.keepOnlyDisk(ctx, unansweredReason)
}

func (sb *Locked) resumeAdmitted(ctx context.Context, crashes int) error {
	if err := sb.moveTo(ctx, core.Resuming); err != nil {
		return err
	}
	before := sb.Sandbox
	machine, err := sb.restoreOrBoot(ctx)
	if err != nil {
		return sb.undoResume(ctx, before, err)
	}
	booted := sb.DiskBoots > before.DiskBoots
	sb.recordResume(booted)
	if err := sb.open(ctx, machine, crashes); err != nil {
		return sb.undoResume(ctx, before, sb.explainNotOpen(err, "it is still paused, so try again"))
	}
	if booted && before.PauseImage != "" {
		return sb.service.files.GiveUpImage(before.PauseImage)
	}
	sb.service.files.Discard(store.Images, before.PauseImage)
	return nil
}

// recordResume notes that the sandbox runs again. The commit that makes it active also retires its image, so no
// later crash can rewind it. Until then nothing goes in or out of the guest, and a crash loses nothing.
func (sb *Locked) recordResume(booted bool) {
	sb.PauseImage = ""
	sb.Since = sb.service.clock.Now()
	sb.ShouldRun = false
	if booted {
		sb.Record(core.DidBootFromDisk, "reason", sb.LastError)
	} else {
		sb.Record(core.DidResume)
	}
}

// undoResume makes the sandbox paused as it was before. Nothing has gone in or out of the guest, so the
// image is still the last state that anyone saw.
func (sb *Locked) undoResume(ctx context.Context, before core.Sandbox, failure error) error {
	sb.service.stop(sb.ID)
	sb.Edit = core.Edit{Sandbox: before, By: sb.By}
	failure = sb.explainNoResume(failure)
	event := sb.Record(core.DidResume)
	event.Error = core.Public(failure).Message
	return errors.Join(failure, sb.moveTo(ctx, core.Paused))
}

func (sb *Locked) explainNoResume(failure error) error {
	if errors.Is(failure, core.ErrOutage) {
		return core.Errorf(core.DatabaseDown,
			"the database could not be reached, so sandbox %q is still paused; try again", sb.Name)
	}
	code := core.CodeOf(failure)
	if code != core.Internal && code != core.VMMStalled {
		return failure
	}
	jobs.LogFailure(failure, "resume a sandbox", "sandbox", sb.ID)
	if errors.Is(failure, vm.ErrNoWake) && sb.PauseImage != "" {
		return core.Errorf(core.GuestUnresponsive, "the guest of sandbox %q did not answer, so it is still paused, "+
			"with its memory; try again, or restart it to boot from its disk", sb.Name)
	}
	return core.Errorf(core.Conflict, "sandbox %q did not wake, and is still paused; "+
		"try again, or restart it to boot from its disk", sb.Name)
}

// restoreOrBoot gives a resuming sandbox an awake machine: from its memory if that is usable, else from its disk.
func (sb *Locked) restoreOrBoot(ctx context.Context) (*vm.Machine, error) {
	if image := sb.PauseImage; image != "" {
		machine, err := restoreTwice(func() (*vm.Machine, error) { return sb.restore(ctx, image) })
		if !errors.Is(err, store.ErrBadImage) {
			return machine, err
		}
		noteBadImage(&sb.Sandbox, err)
		if err := sb.service.disks.take(sb.Sandbox, image); err != nil {
			return nil, err
		}
	}
	sb.PauseImage = ""
	sb.DiskBoots++
	sb.Generation++
	if err := sb.Save(ctx); err != nil {
		return nil, err
	}
	return sb.service.disks.boot(ctx, sb.Sandbox)
}

func (sb *Locked) restore(ctx context.Context, image string) (*vm.Machine, error) {
	machine, err := sb.service.host.Restore(ctx, sb.ID, image)
	if err != nil {
		return nil, err
	}
	return machine, machine.Wake(ctx, sb.Generation)
}

// restoreTwice tries again before believing that an image is bad: the VMM may have died of something that passes.
func restoreTwice(restore func() (*vm.Machine, error)) (*vm.Machine, error) {
	machine, err := restore()
	if errors.Is(err, store.ErrBadImage) {
		return restore()
	}
	return machine, err
}

const badImageReason = "its saved memory was damaged, or came from another driver or host, so it booted from its disk"

func noteBadImage(sb *core.Sandbox, err error) {
	jobs.LogFailure(err, "restore memory; booting from the disk", "sandbox", sb.ID)
	sb.LastError = badImageReason
}

const unansweredReason = "its guest was not answering when the snapshot was taken, so it booted from the snapshot's disk"

// isUnanswered reports whether an image is of a guest that did not answer. A damaged image is found out by its restore.
func (s *Service) isUnanswered(name string) bool {
	image, _ := s.files.Image(name)
	return image.Unanswered
}
