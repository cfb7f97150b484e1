package sandbox

import (
	"context"

	"emberbox/core"
)

// ShutDown pauses an active sandbox and gives up its memory, so that its next resume is a boot from its disk.
func (s *Service) ShutDown(ctx context.Context, actor core.Actor, id string) error {
	return s.ChangeWithoutFiles(ctx, actor, id, func(ctx context.Context, sb *Locked) error { return sb.ShutDown(ctx) })
}

// ShutDown is Service.ShutDown for a locked sandbox. If it is cut short, the sandbox is paused with its memory.
func (sb *Locked) ShutDown(ctx context.Context) error {
	if err := sb.Pause(ctx); err != nil {
		return err
	}
	sb.Generation++
	return sb.keepOnlyDisk(ctx, "it was paused without its memory, as asked")
}
