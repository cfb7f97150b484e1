package sandbox

import (
	"context"
	"time"

	"emberbox/core"
)

// ShutDown pauses an active sandbox and gives up its memory, so that its next resume is a boot from its disk.
func (s *Service) ShutDown(ctx context.Context, actor core.Actor, id string) error {
	return s.ChangeWithoutFiles(ctx, actor, id, func(ctx context.Context, sb *Locked) error {
		if err := sb.ShutDown(ctx); err != nil || sb.PauseImage == "" {
			return err
		}
		return core.Errorf(core.FilesystemFault, "sandbox %q is paused, but has kept its memory, since its guest did not "+
			"finish writing its disk; resume it, and try again", sb.Name)
	})
}

// ShutDown is Service.ShutDown for a locked sandbox. The sandbox keeps its memory after all if the shutdown is cut short,
// or if its guest has not synced its disk in time, since the memory may then have writes that the disk lacks.
func (sb *Locked) ShutDown(ctx context.Context) error {
	synced := sb.syncDisk(ctx)
	if err := sb.Pause(ctx); err != nil || !synced {
		return err
	}
	sb.Generation++
	return sb.keepOnlyDisk(ctx, "it was paused without its memory, as asked")
}

// shutdownSyncLimit is how long a guest may take to write its disk out before a shutdown.
const shutdownSyncLimit = 2 * time.Minute

func (sb *Locked) syncDisk(ctx context.Context) (synced bool) {
	instance := sb.service.Instance(sb.ID)
	if !instance.IsOpen() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownSyncLimit)
	defer cancel()
	return instance.Guest().Sync(ctx) == nil
}
