package sandbox

import (
	"context"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/internal/timing"
	"emberbox/vm/store"
)

// Restart syncs an active or paused sandbox's disk and boots from it, perhaps at a new size. Its memory is given up.
// It ends the VM of whatever holds the sandbox for more than a few seconds.
func (s *Service) Restart(
	ctx context.Context, actor core.Actor, id string, request core.SizeRequest,
) (result core.Sandbox, err error) {
	ctx, timed := timing.Operation(ctx, "restart")
	defer timed(&err)
	// A restart that pre-empts is admitted before it ends the VM, and keeps that room.
	var release func()
	check := func(ctx context.Context) (err error) {
		release, err = s.admitRestartEarly(ctx, actor, id, request)
		return err
	}
	on := terms{require: s.requireFiles, preemption: &preemption{check: check, keepsDisk: true}}
	err = s.change(ctx, actor, id, on, func(ctx context.Context, sb *Locked) error {
		err := sb.restart(ctx, request, release != nil)
		result = sb.Sandbox
		return err
	})
	if release != nil {
		release()
	}
	return result, err
}

// admitRestartEarly refuses all that a restart would, so that no VM is ended for nothing. It takes no lock.
func (s *Service) admitRestartEarly(
	ctx context.Context, actor core.Actor, id string, request core.SizeRequest,
) (release func(), err error) {
	sb, err := s.GetLocal(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	if sb.Status == core.Starting || sb.Status == core.Failed {
		return nil, WrongStatus(sb, "active or paused")
	}
	if sb.PauseImage == "" {
		if err := s.disks.check(ctx, sb); err != nil {
			return nil, err
		}
	}
	if sb.Size, err = sizeAfterRestart(sb.Size, request); err != nil {
		return nil, err
	}
	releaseQuota, err := s.quotas.Claim(ctx, actor, sb)
	if err != nil {
		return nil, err
	}
	// The claim has a name of its own, since the lock's holder may have one under the sandbox's id.
	releaseHost, err := s.host.Admit(ctx, sb.Size, uuid.NewString())
	if err != nil {
		releaseQuota()
		return nil, err
	}
	return func() {
		releaseHost()
		releaseQuota()
	}, nil
}

func sizeAfterRestart(old core.Size, request core.SizeRequest) (core.Size, error) {
	size, err := request.Over(old)
	if err == nil && size.DiskMiB < old.DiskMiB {
		err = core.Errorf(core.BadRequest, "a disk can grow but not shrink; %s must be %s or more",
			core.Field("disk_mib"), core.Amount("disk_mib", old.DiskMiB))
	}
	return size, err
}

func (sb *Locked) restart(ctx context.Context, request core.SizeRequest, admitted bool) error {
	s := sb.service
	size, err := sizeAfterRestart(sb.Size, request)
	if err != nil {
		return err
	}
	next := sb.Edit
	next.Size = size
	next.PauseImage = ""
	next.LastError = ""
	next.Record(core.DidRestart, "size", size.String())
	if err := sb.RequireActiveOrPaused(); err != nil {
		return err
	}
	if !admitted {
		release, err := sb.AdmitReplacement(ctx, next.Sandbox)
		if err != nil {
			return err
		}
		defer release()
	}
	if sb.PauseImage != "" {
		if err := s.disks.take(sb.Sandbox, sb.PauseImage); err != nil {
			return err
		}
	}
	if err := s.disks.check(ctx, sb.Sandbox); err != nil {
		return err
	}
	if size.DiskMiB > sb.Size.DiskMiB {
		if err := s.disks.noteGrowth(sb.Sandbox); err != nil {
			return err
		}
	}
	return sb.Replace(ctx, Replacement{Next: next})
}

// Replacement is what a restart or a rollback puts in place of a sandbox's present.
type Replacement struct {
	// Next has the image to resume from, which is in the store already, or none for a boot from the disk.
	Next core.Edit
	// Processes are saved with it.
	Processes []core.Process
	// Book, if set, has the addresses that the image's programs remember.
	Book *core.AddressBook
	// Snapshot is what a rollback goes back to.
	Snapshot *core.Snapshot
}

// AdmitReplacement refuses, while nothing has been given up, a replacement that could not then be started.
func (sb *Locked) AdmitReplacement(ctx context.Context, next core.Sandbox) (release func(), err error) {
	if err := sb.RequireActiveOrPaused(); err != nil {
		return nil, err
	}
	return sb.service.Admit(ctx, sb.By, next)
}

// Replace gives up the sandbox's present for an admitted replacement, in one commit, and resumes it.
// If the server dies after that commit, the next one finishes the job.
func (sb *Locked) Replace(ctx context.Context, with Replacement) error {
	s := sb.service
	instance := s.Instance(sb.ID)
	wasOpen := instance.IsOpen()
	instance.setOpen(false)
	if machine := s.host.Machine(sb.ID); machine != nil && (wasOpen || instance == nil) {
		machine.FlushBeforeStop(ctx)
	}
	next := with.Next
	next.ShouldRun = true
	next.Generation++
	if err := s.db.Sandboxes.Rewind(ctx, &next, with.Snapshot, with.Processes...); err != nil {
		s.files.Discard(store.Images, next.PauseImage)
		instance.setOpen(wasOpen)
		return err
	}

	stopped := timing.In(ctx, timing.Stop)
	s.stop(sb.ID)
	stopped()
	s.feed.Announce(sb.ID)
	if with.Book != nil {
		// Without the book, a program that remembers an address is refused, and looks the name up again.
		err := s.db.AddressBooks.Save(ctx, sb.ID, *with.Book)
		jobs.LogFailure(err, "roll back a sandbox's addresses", "sandbox", sb.ID)
	}
	s.files.Discard(store.Images, sb.PauseImage)
	sb.Edit = next
	if sb.PauseImage != "" && s.isUnanswered(sb.PauseImage) {
		if err := sb.keepOnlyDisk(ctx, unansweredReason); err != nil {
			return err
		}
	}
	return sb.resumeAdmitted(ctx, 0)
}

// keepOnlyDisk gives up a paused sandbox's memory, and notes why.
func (sb *Locked) keepOnlyDisk(ctx context.Context, reason string) error {
	image := sb.PauseImage
	if err := sb.service.disks.take(sb.Sandbox, image); err != nil {
		return err
	}
	sb.PauseImage = ""
	sb.LastError = reason
	if err := sb.Save(ctx); err != nil {
		return err
	}
	sb.service.files.Discard(store.Images, image)
	return nil
}
