package agent

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/internal/filetree"
	"emberbox/vm/guest/dirwatch"
	"emberbox/vm/guest/wire"
)

// watches counts those that are open. Each takes some of the agent's memory.
var watches atomic.Int32

// watchDir answers the host's polls with the changes under a directory, until the host hangs up.
func watchDir(c *call, name string) error {
	open := watches.Add(1)
	defer watches.Add(-1)
	if open > wire.MaxWatches {
		return core.Errorf(core.TooLarge, "a sandbox may have %d watches at once; stop some", wire.MaxWatches)
	}
	exclusions := filetree.Exclude(c.Exclude)
	skip := func(path string) bool {
		isKernels := name == "/" && checkOrdinary(path) != nil
		return isKernels || exclusions.Match(path)
	}
	watch, err := dirwatch.Start(name, dirwatch.Options{Recursive: c.Recursive, Skip: skip, Draft: readDraftName})
	if err != nil {
		return err
	}
	defer watch.Close()
	if err := c.reply(wire.Watching{Remote: isRemote(name)}); err != nil {
		return err
	}
	return answerPolls(c, watch, name)
}

func readDraftName(name string) (isDraft, replaces bool) {
	return strings.HasPrefix(name, draftPrefix), strings.HasPrefix(name, replacementPrefix)
}

func isRemote(name string) bool {
	remote := []int64{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
	}
	var system unix.Statfs_t
	return unix.Statfs(name, &system) == nil && slices.Contains(remote, system.Type)
}

// answerPolls receives on a goroutine of its own, so that a poll which waits ends when the host hangs up.
func answerPolls(c *call, watch *dirwatch.Watch, dir string) error {
	ctx, cancel := context.WithCancel(context.Background())
	polls := make(chan wire.Poll)
	go func() {
		defer close(polls)
		defer cancel()
		for {
			var poll wire.Poll
			if c.Expect(wire.KindReply, &poll) != nil {
				return
			}
			polls <- poll
		}
	}()
	for poll := range polls {
		if err := answerPoll(ctx, c, watch, dir, poll); err != nil {
			// The failure is sent from here, because nothing else may receive until that goroutine has ended.
			watch.Close()
			c.fail(fileError(dir, err))
		}
	}
	return nil
}

func answerPoll(ctx context.Context, c *call, watch *dirwatch.Watch, dir string, poll wire.Poll) error {
	ctx, cancel := context.WithTimeout(ctx, poll.Wait)
	defer cancel()
	changes, err := watch.Take(ctx)
	if err != nil {
		return err
	}
	describer := newDescriber(c.Namespace)
	lines := newLines(c)
	for _, change := range changes {
		// After a removal or a move, whatever is at the path is another file.
		if c.WithEntries && change.Kind != wire.Removed && change.Kind != wire.Renamed {
			if entry, err := describer.entry(filepath.Join(dir, string(change.Path))); err == nil {
				change.Entry = &entry
			}
		}
		if err := lines.Encode(change); err != nil {
			return err
		}
	}
	return lines.end()
}
