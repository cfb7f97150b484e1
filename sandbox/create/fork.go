package create

import (
	"cmp"
	"context"
	"maps"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
	"emberbox/sandbox/names"
	"emberbox/sandbox/snapshot"
	"emberbox/vm/store"
)

// Fork makes copies of an active or paused sandbox as it is now, all or none.
// Their processes run on from that instant, and the parent stays as it was.
func (s *Service) Fork(ctx context.Context, actor core.Actor, id string, spec core.ForkSpec) (_ []core.Sandbox, err error) {
	ctx, timed := timing.Operation(ctx, "fork")
	defer timed(&err)
	if err := checkForkSpec(actor, &spec); err != nil {
		return nil, err
	}
	parent, err := s.sandboxes.GetLocal(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	forks, err := s.draftForks(ctx, actor, parent.Name, spec, parent.Size)
	if err != nil {
		return nil, err
	}
	err = s.startForks(ctx, forks, func(source *sandbox.Source) error {
		return s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, parent *sandbox.Locked) error {
			return s.captureParent(ctx, parent, source, forks)
		})
	})
	return sandboxesOf(forks), err
}

// captureParent fills in a source, and gives the forks the parent's settings of the same moment.
func (s *Service) captureParent(
	ctx context.Context, parent *sandbox.Locked, source *sandbox.Source, forks []*core.Draft,
) (err error) {
	if parent.Size != forks[0].Size {
		return core.Errorf(core.Conflict, "sandbox %q has just changed size; try again", parent.Name)
	}
	if source.Processes, err = parent.CapturedProcesses(ctx); err != nil {
		return err
	}
	source.Image = files.NewScratchImage()
	if err := parent.Capture(ctx, source.Image, false); err != nil {
		return err
	}
	state, err := s.db.Bindings.Inheritance(ctx, &parent.Sandbox)
	if err != nil {
		return err
	}
	for _, fork := range forks {
		Inherit(fork, snapshot.SettingsOf(parent.Sandbox), state)
	}
	return inheritPast(ctx, forks, s.db.Runs.PastOfSandbox, parent.ID)
}

// inheritPast gives forks that have an agent the conversation of their source, which read finds by its id.
func inheritPast(
	ctx context.Context, forks []*core.Draft, read func(context.Context, string) (core.Past, error), sourceID string,
) error {
	if forks[0].Agent.Spec.Name == "" {
		return nil
	}
	past, err := read(ctx, sourceID)
	runs := past.ForFork()
	for _, fork := range forks {
		fork.PastRuns = runs
	}
	return err
}

// ForkSnapshot makes sandboxes from a snapshot, all or none.
func (s *Service) ForkSnapshot(ctx context.Context, actor core.Actor, id string, spec core.ForkSpec) ([]core.Sandbox, error) {
	return s.ForkSnapshotWith(ctx, actor, id, spec, func([]*core.Draft) error { return nil })
}

// ForkSnapshotWith is ForkSnapshot, and lets amend change the forks before they are stored.
func (s *Service) ForkSnapshotWith(
	ctx context.Context, actor core.Actor, id string, spec core.ForkSpec, amend func([]*core.Draft) error,
) (_ []core.Sandbox, err error) {
	ctx, timed := timing.Operation(ctx, "fork_snapshot")
	defer timed(&err)
	if err := checkForkSpec(actor, &spec); err != nil {
		return nil, err
	}
	taken, state, err := s.snapshots.GetWithNetworkState(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	source, err := s.guard.SourceOf(ctx, taken)
	if err != nil {
		return nil, err
	}
	forks, err := s.draftForks(ctx, actor, cmp.Or(taken.Name, "fork"), spec, taken.Size)
	if err != nil {
		return nil, err
	}
	for _, fork := range forks {
		Inherit(fork, taken, state)
		if err := s.guard.NarrowFork(ctx, fork, source); err != nil {
			return nil, err
		}
		fork.ExceedsSource = confine.Exceeds(*fork, source)
	}
	if err := amend(forks); err != nil {
		return nil, err
	}
	err = s.startFromSnapshot(ctx, taken, forks...)
	return sandboxesOf(forks), err
}

// fromSnapshot is a create's fork of a snapshot, which may be given settings of its own.
func (s *Service) fromSnapshot(ctx context.Context, sb *core.Draft, spec core.SandboxSpec) error {
	snapshotID, err := names.New(s.db).Snapshot(ctx, sb.By, spec.FromSnapshot)
	if err != nil {
		return err
	}
	taken, state, err := s.snapshots.GetWithNetworkState(ctx, sb.By, snapshotID)
	if err != nil {
		return err
	}
	if size, _ := spec.Over(taken.Size); size != taken.Size {
		return core.Errorf(core.BadRequest, "a fork has its snapshot's size (%s); leave %s, %s and %s out",
			taken.Size, core.Field("vcpu"), core.Field("memory_mib"), core.Field("disk_mib"))
	}
	source, err := s.guard.SourceOf(ctx, taken)
	if err != nil {
		return err
	}
	Inherit(sb, taken, state)
	if err := s.guard.NarrowFork(ctx, sb, source); err != nil {
		return err
	}
	sb.Timers = spec.Apply(sb.Timers)
	sb.KeepRun = spec.KeepRun
	if err := s.policies.Equip(ctx, sb, spec); err != nil {
		return err
	}
	if err := s.guard.CheckFork(ctx, *sb, source); err != nil {
		return err
	}
	sb.ExceedsSource = confine.Exceeds(*sb, source)
	return s.startFromSnapshot(ctx, taken, sb)
}

func checkForkSpec(actor core.Actor, spec *core.ForkSpec) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	return spec.Clean()
}

func (s *Service) draftForks(
	ctx context.Context, actor core.Actor, stem string, spec core.ForkSpec, size core.Size,
) ([]*core.Draft, error) {
	forks := make([]*core.Draft, *spec.Count)
	for i := range forks {
		forks[i] = s.sandboxes.NewDraft(actor, stem)
		forks[i].Size = size
		forks[i].KeepRun = spec.KeepRun
	}
	if spec.Name == nil {
		return forks, nil
	}
	if len(forks) == 1 {
		forks[0].Name = *spec.Name
		return forks, nil
	}
	return forks, s.Number(ctx, actor, *spec.Name, forks)
}

// Inherit gives a fork what it takes from its source. That leaves out published ports, and also metadata,
// because clients find one sandbox by its labels.
func Inherit(fork *core.Draft, source core.Snapshot, state core.NetworkState) {
	fork.ParentID = source.SandboxID
	fork.SourceSnapshotID = source.ID
	fork.Size = source.Size
	fork.Timers = source.Timers
	fork.Network = source.Network
	fork.NetworkState = state
	fork.PreviewAccess = source.PreviewAccess
	fork.Origin = source.Origin
	fork.Agent = source.Agent
	fork.Conversation = source.Conversation
	maps.Copy(fork.Env, source.Env)
}

func (s *Service) startFromSnapshot(ctx context.Context, taken core.Snapshot, forks ...*core.Draft) error {
	return s.startForks(ctx, forks, func(source *sandbox.Source) (err error) {
		if err := s.snapshots.Fetch(ctx, taken); err != nil {
			return err
		}
		if err := inheritPast(ctx, forks, s.db.Runs.PastOfSnapshot, taken.ID); err != nil {
			return err
		}
		source.Processes = taken.Processes
		source.Image, err = s.files.Pin(files.SnapshotImage(taken.ID))
		return snapshot.Vanished(err, taken.ID)
	})
}

// startForks admits the forks, has fill give their source a scratch image and its processes, and starts them from it.
func (s *Service) startForks(ctx context.Context, forks []*core.Draft, fill func(*sandbox.Source) error) error {
	release, err := s.sandboxes.AdmitNew(ctx, forks[0].By, sandboxesOf(forks)...)
	if err != nil {
		return err
	}
	defer release()
	source := sandbox.Source{KeepRun: forks[0].KeepRun}
	err = fill(&source)
	defer s.files.Discard(store.Images, source.Image)
	if err != nil {
		return err
	}
	edits := make([]*core.Edit, len(forks))
	for i, fork := range forks {
		edits[i] = &fork.Edit
		unclaim := s.sandboxes.ClaimStart(fork.ID)
		defer unclaim()
	}
	if err := s.db.Sandboxes.Add(ctx, forks...); err != nil {
		return err
	}
	return s.undoIfFailed(ctx, s.sandboxes.BringUp(ctx, source, edits...), edits...)
}

func sandboxesOf(drafts []*core.Draft) []core.Sandbox {
	sandboxes := make([]core.Sandbox, len(drafts))
	for i, draft := range drafts {
		sandboxes[i] = draft.Sandbox
	}
	return sandboxes
}
