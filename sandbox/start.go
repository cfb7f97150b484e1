package sandbox

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/sandbox/files"
	"emberbox/vm"
	"emberbox/vm/guest"
	"emberbox/vm/store"
)

// NewDraft returns a starting sandbox of this node that is not stored yet. It is named after stem and its own id.
func (s *Service) NewDraft(actor core.Actor, stem string) *core.Draft {
	id := uuid.NewString()
	suffix := "-" + id[:6]
	letters := []rune(stem)
	letters = letters[:min(len(letters), core.MaxNameLength-len(suffix))]
	sb := core.Sandbox{
		ID: id, TeamID: actor.TeamID, Name: string(letters) + suffix, Status: core.Starting,
		Env: map[string]string{}, PreviewAccess: core.PrivateAccess,
		Node: s.Node(), NodeName: s.ownership.NodeName(s.Node()), Epoch: 1,
		CreatedAt: s.clock.Now().Truncate(time.Microsecond),
	}
	return &core.Draft{Edit: core.Edit{Sandbox: sb, By: actor}}
}

// Admit claims the team's and the host's room for sandboxes of one size. Release may be called more than once.
func (s *Service) Admit(ctx context.Context, by core.Actor, sandboxes ...core.Sandbox) (release func(), err error) {
	releaseQuota, err := s.quotas.Claim(ctx, by, sandboxes...)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(sandboxes))
	for i, sb := range sandboxes {
		ids[i] = sb.ID
	}
	releaseHost, err := s.host.Admit(ctx, sandboxes[0].Size, ids...)
	if err != nil {
		releaseQuota()
		return nil, err
	}
	return sync.OnceFunc(func() {
		releaseHost()
		releaseQuota()
	}), nil
}

// ClaimStart tells the Reconciler, until release, that the caller is seeing to a starting sandbox.
// It must be called before the sandbox's row is added.
func (s *Service) ClaimStart(id string) (release func()) {
	release, _ = s.starts.Add(id)
	return release
}

// Source is what new sandboxes start from.
type Source struct {
	Image string
	// Processes are those that run in the image.
	Processes []core.Process
	// KeepRun lets an agent's run go on in each sandbox.
	KeepRun bool
	// Furnish, if set, is the last step before each sandbox becomes active.
	Furnish Furnisher
}

// Furnisher works in a new guest that has its network, and takes no calls yet. It may change the sandbox's Origin.
// An error fails the start. A crash undoes all that it did, so the next server may call it again.
type Furnisher func(ctx context.Context, sb *core.Edit, instance *Instance) error

// BringUp restores starting sandboxes from one image, and makes all or none of them active. The caller has admitted
// them, and has added their rows. After a failure they have no VM and no disk, and are still starting.
func (s *Service) BringUp(ctx context.Context, source Source, sandboxes ...*core.Edit) error {
	for _, sb := range sandboxes {
		defer s.feed.Announce(sb.ID)
		unlock, err := s.locks.Acquire(ctx, sb.ID)
		if err != nil {
			return err
		}
		defer unlock()
	}
	machines, err := s.cloneAll(ctx, source, sandboxes)
	if err == nil {
		err = s.openAll(ctx, source, sandboxes, machines)
	}
	if err != nil {
		for _, sb := range sandboxes {
			s.stop(sb.ID)
			s.files.Discard(store.Disks, sb.ID)
			s.files.Discard(store.Origins, sb.ID)
		}
	}
	return err
}

func (s *Service) cloneAll(ctx context.Context, source Source, sandboxes []*core.Edit) ([]*vm.Machine, error) {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.NumCPU())
	machines := make([]*vm.Machine, len(sandboxes))
	for i, sb := range sandboxes {
		group.Go(func() (err error) {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			machines[i], err = s.clone(groupCtx, source, &sb.Sandbox)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(explainNoStart(err), ctx.Err())
	}
	return machines, ctx.Err()
}

// clone gives a new sandbox an awake machine from an image. If the image's memory is unusable, its disk is
// still somebody's work, and boots.
func (s *Service) clone(ctx context.Context, source Source, sb *core.Sandbox) (*vm.Machine, error) {
	// The disk that it begins with is kept, to tell what it has changed.
	s.files.Discard(store.Origins, sb.ID)
	if err := os.Link(s.files.ImageDisk(source.Image), s.files.Path(store.Origins, sb.ID)); err != nil {
		return nil, err
	}
	if s.isUnanswered(source.Image) {
		sb.LastError = unansweredReason
		return s.bootClone(ctx, source.Image, sb)
	}
	machine, err := restoreTwice(func() (*vm.Machine, error) {
		machine, err := s.host.Restore(ctx, sb.ID, source.Image)
		if err != nil {
			return nil, err
		}
		machine.KeepSolo = source.KeepRun
		return machine, machine.Wake(ctx, sb.Generation)
	})
	if !errors.Is(err, store.ErrBadImage) || strings.HasPrefix(source.Image, files.WarmPrefix) {
		return machine, err
	}
	noteBadImage(sb, err)
	return s.bootClone(ctx, source.Image, sb)
}

func (s *Service) bootClone(ctx context.Context, image string, sb *core.Sandbox) (*vm.Machine, error) {
	if !s.files.HasWholeDisk(image, sb.Size) {
		return nil, core.Errorf(core.DiskDamaged, "the disk to start the sandbox from is damaged; choose another snapshot")
	}
	sb.DiskBoots++
	if err := s.disks.take(*sb, image); err != nil {
		return nil, err
	}
	return s.disks.boot(ctx, *sb)
}

// ErrDidNotStart is in the chain of a BringUp whose VM died, stalled or did not answer.
var ErrDidNotStart = core.Errorf(core.Conflict,
	"the new sandbox's VM ended or did not answer while it started; try again, and if it keeps happening, use another source")

func explainNoStart(err error) error {
	switch {
	case errors.Is(err, vm.ErrInterrupted):
		return core.Errorf(core.Conflict, "a new sandbox was deleted while it started; try again")
	case errors.Is(err, guest.ErrStopped), errors.Is(err, vm.ErrNoWake), core.CodeOf(err) == core.VMMStalled:
		jobs.LogFailure(err, "start a sandbox's VM")
		return ErrDidNotStart
	}
	return err
}

// openAll makes all the sandboxes active in one commit, or none. A caller who gives up ends only the furnishing.
func (s *Service) openAll(caller context.Context, source Source, sandboxes []*core.Edit, machines []*vm.Machine) (err error) {
	ctx := context.WithoutCancel(caller)
	processes, runs := inheritRuns(source, sandboxes[0].Sandbox)
	var openings []*opening
	defer func() {
		for _, o := range openings {
			if err == nil {
				o.finish()
			} else {
				o.abandon()
			}
		}
	}()
	for i, sb := range sandboxes {
		o, err := s.prepare(ctx, *sb, machines[i], processesOf(sb.ID, processes))
		if err != nil {
			return err
		}
		openings = append(openings, o)
		if source.Furnish == nil {
			continue
		}
		o.connect()
		if err := source.Furnish(caller, sb, o.instance); err != nil {
			return err
		}
		o.instance.touch()
	}
	for i, sb := range sandboxes {
		sb.Since = s.clock.Now()
		sb.ShouldRun = false
		sb.Record(core.DidCreate, "parent_id", sb.ParentID, "snapshot_id", sb.SourceSnapshotID)
		if sb.DiskBoots > 0 {
			sb.Record(core.DidBootFromDisk, "reason", sb.LastError)
		}
		openings[i].instance.Sandbox.Since = sb.Since
	}
	// This fails for a sandbox that was deleted before it had its lock.
	return s.db.Sandboxes.Activate(ctx, processes, runs, sandboxes...)
}

// processesOf returns copies of an image's processes that belong to one sandbox.
func processesOf(sandboxID string, processes []core.Process) []core.Process {
	own := slices.Clone(processes)
	for i := range own {
		own[i].SandboxID = sandboxID
	}
	return own
}

// IsRun reports whether a process is an agent's run.
func IsRun(p core.Process) bool { return p.Run != nil }

// inheritRuns returns which of an image's processes go on in a new sandbox, and its record of the run among them.
func inheritRuns(source Source, fork core.Sandbox) (kept []core.Process, runs []core.Run) {
	for _, p := range source.Processes {
		p.DiskBoots = 0
		if !IsRun(p) || source.KeepRun {
			kept = append(kept, p)
		}
		if !IsRun(p) {
			continue
		}
		run := *p.Run
		run.Inherited = true
		run.Generation = fork.Generation
		// The fork has a log of its own, and none of the spending so far.
		run.Tally = core.Tally{Conversation: fork.Conversation, Memo: run.Tally.Memo}
		run.Tallied = 0
		if !source.KeepRun && !run.Ended() {
			run.End(&core.Error{Code: core.Cancelled, Message: "the run was stopped in this fork, so that copies " +
				"don't spend and push in parallel; continue it, or keep the run going when you fork"})
		}
		runs = append(runs, run)
	}
	return kept, runs
}
