// Package compare tells what has changed in a sandbox's files, as a list, as a patch, or beside its forks.
//
// The host never reads a guest's disk. So the older disk is booted in a scratch VM, which runs nothing from it, and the
// two guests' agents list and send the files. A comparison with a repository's first commit needs no older disk, and is
// git's. The sandboxes must be on this host, and are resumed if they are paused.
package compare

import (
	"context"
	"io"

	"emberbox/core"
	"emberbox/db"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
	"emberbox/sandbox/process"
	"emberbox/sandbox/snapshot"
	"emberbox/vm"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Host      *vm.Host
	Sandboxes *sandbox.Service
	Snapshots *snapshot.Service
	Processes *process.Service
}

// Service compares the sandboxes of one host.
type Service struct {
	db        *db.DB
	host      *vm.Host
	files     files.Store
	sandboxes *sandbox.Service
	snapshots *snapshot.Service
	processes *process.Service
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{
		db: config.DB, host: config.Host, files: files.In(config.Host.Store),
		sandboxes: config.Sandboxes, snapshots: config.Snapshots, processes: config.Processes,
	}
}

// Comparison is a directory of a sandbox, beside what it was. It may hold a VM, and must be closed.
type Comparison struct {
	// Changes are the files and links that differ, by path.
	Changes []core.Change

	differ  differ
	release func()
	session *process.Session
}

// differ writes the patch of a comparison.
type differ interface {
	checkPatch() error
	writePatch(ctx context.Context, w io.Writer) error
}

// CheckPatch refuses, before any of it is written, a patch that would be cut short.
func (c *Comparison) CheckPatch() error { return c.differ.checkPatch() }

// WritePatch writes the changes as a patch that `git apply` takes.
func (c *Comparison) WritePatch(ctx context.Context, w io.Writer) error {
	return c.differ.writePatch(ctx, w)
}

// Close releases the comparison's VM, and lets the sandbox be idle again.
func (c *Comparison) Close() {
	c.release()
	c.session.Close()
}

// Compare finds what has changed in a sandbox. The caller must close the comparison.
func (s *Service) Compare(ctx context.Context, actor core.Actor, id string, scope Scope) (*Comparison, error) {
	if err := actor.Require(core.Member); err != nil {
		return nil, err
	}
	if err := scope.check(); err != nil {
		return nil, err
	}
	sb, err := s.sandboxes.GetLocal(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	if err := checkHasFiles(sb); err != nil {
		return nil, err
	}
	at, err := scope.placeIn(sb)
	if err != nil {
		return nil, err
	}
	disk, err := s.olderDisk(ctx, actor, id, scope.SnapshotID)
	if err != nil {
		return nil, err
	}
	session, err := s.processes.Enter(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	var c *Comparison
	if scope.FromStart {
		c, err = sinceStart(ctx, session.Instance(), sb.Origin.Repo, at)
	} else {
		c, err = s.sinceDisk(ctx, session.Instance(), disk, at)
	}
	if err != nil {
		session.Close()
		return nil, snapshot.Vanished(err, scope.SnapshotID)
	}
	c.session = session
	return c, nil
}

// checkHasFiles refuses a sandbox that has never run.
func checkHasFiles(sb core.Sandbox) error {
	switch sb.Status {
	case core.Failed:
		return core.Errorf(core.Conflict, "sandbox %q failed to start, so it has no files to compare", sb.Name)
	case core.Starting:
		return core.Errorf(core.Conflict, "sandbox %q is still starting; compare its files once it is active", sb.Name)
	}
	return nil
}

func (s *Service) sinceDisk(ctx context.Context, instance *sandbox.Instance, disk string, at place) (*Comparison, error) {
	d, release, err := s.besideDisk(ctx, instance, disk, at)
	if err != nil {
		return nil, err
	}
	return &Comparison{Changes: d.changes, differ: d, release: release}, nil
}

// besideDisk boots an older disk, and compares a running sandbox with it. Release ends the disk's VM.
func (s *Service) besideDisk(
	ctx context.Context, instance *sandbox.Instance, disk string, at place,
) (_ *diskDiff, release func(), err error) {
	machine, release, err := s.host.BootScratch(ctx, disk, core.MinSize)
	if err != nil {
		return nil, nil, sandbox.Interrupted(err)
	}
	d, err := newDiskDiff(ctx, machine.Guest, instance, at)
	if err != nil {
		release()
		return nil, nil, err
	}
	return d, release, nil
}

// originOf returns the path of the disk that a sandbox began with.
func (s *Service) originOf(id string) string { return s.files.Path(store.Origins, id) }

// olderDisk returns the path of a snapshot's disk, or with no snapshot, of the disk that the sandbox began with.
func (s *Service) olderDisk(ctx context.Context, actor core.Actor, id, snapshotID string) (string, error) {
	if snapshotID == "" {
		return s.originOf(id), nil
	}
	taken, err := s.snapshots.Get(ctx, actor, core.CleanID(snapshotID))
	if err != nil {
		return "", err
	}
	return s.diskOf(ctx, Base{Snapshot: &taken})
}
