package sandbox

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/sandbox/recipe"
)

// builds are those that are open. Every write of a template's row is under mu.
type builds struct {
	mu    sync.Mutex
	open  map[string]*openBuild // by template
	slots slots
}

type openBuild struct {
	id, teamID string
	cancel     context.CancelCauseFunc
	done       chan struct{}
}

var (
	errBuildCancelled = core.Errorf(core.Cancelled, "the build was cancelled")
	errBuildCutShort  = core.Errorf(core.InfrastructureFailed, "the server stopped, or was drained, during the build; build it again")
)

// startBuild stores a template that has no open build, with a new one. The caller holds the builds' lock.
func (s *Service) startBuild(ctx context.Context, t *core.Template) error {
	open := 0
	for _, b := range s.builds.open {
		if b.teamID == t.TeamID {
			open++
		}
	}
	// The few of the system's are not refused, since other builds wait for them.
	if open >= core.MaxOpenBuilds && t.Owner != core.SystemTemplate {
		return core.Errorf(core.TooManyBuilds, "a team may have %d builds at once; wait for one to end, or cancel one", core.MaxOpenBuilds)
	}
	t.Latest = core.Build{ID: uuid.NewString(), TemplateID: t.ID, Status: core.BuildPending, SpecHash: t.Spec.Hash(), Recipe: recipe.Version(t.Spec), Size: t.Size, CreatedAt: time.Now()}
	if err := s.checkNotDraining(); err != nil {
		return err
	}
	if err := s.db.SaveTemplate(context.WithoutCancel(ctx), *t); err != nil {
		return err
	}
	building, cancel := context.WithCancelCause(s.life)
	b, mine := &openBuild{id: t.Latest.ID, teamID: t.TeamID, cancel: cancel, done: make(chan struct{})}, *t
	s.builds.open[t.ID] = b
	s.background.Go(func() {
		defer close(b.done)
		defer cancel(nil)
		log := s.newBuildLog(mine.ID, b.id)
		err := s.build(building, &mine, log)
		if err != nil {
			err = cmp.Or(context.Cause(building), err)
		}
		s.endBuild(mine, err, log)
	})
	return nil
}

// advance stores the next status of a template's open build.
func (s *Service) advance(ctx context.Context, t *core.Template, status core.BuildStatus) error {
	t.Latest.Status, t.Latest.StartedAt = status, cmp.Or(t.Latest.StartedAt, time.Now())
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	return s.db.SaveTemplate(ctx, *t)
}

// endBuild records the outcome of a template's latest build. Its log is whole before anybody can see that it has ended.
func (s *Service) endBuild(t core.Template, err error, log *buildLog) {
	b := &t.Latest
	b.Status, b.EndedAt = core.BuildBroken, time.Now()
	switch code := core.CodeOf(err); {
	case err == nil:
		b.Status = core.BuildReady
		t.Ready = *b
	case errors.Is(err, errBuildCancelled):
		b.Status = core.BuildCancelled
	case errors.Is(err, context.Canceled), code == core.Draining:
		err = errBuildCutShort
	case code == core.Internal:
		slog.Error("failed to build a template", "template", t.ID, "error", err)
		err = core.Errorf(core.InfrastructureFailed, "%v", core.Public(err))
	}
	if err != nil {
		b.Error = core.Public(err)
		s.dropDisk(b.ID)
	}
	log.Say("%s", cmp.Or(b.Failure(), "Ready"))
	log.close()
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	ctx := context.WithoutCancel(s.life)
	logFailure(s.db.SaveTemplate(ctx, t), "record a build's end", "template", t.ID)
	delete(s.builds.open, t.ID)
	s.noteTemplate(ctx, core.Server(t.TeamID, core.ByHost), core.DidEndBuild, t)
}

// failOpenBuilds ends those that a dead server left.
func (s *Service) failOpenBuilds(ctx context.Context) error {
	templates, err := s.db.Templates(ctx, "")
	for _, t := range templates {
		if t.Latest.Open() {
			s.endBuild(t, errBuildCutShort, s.newBuildLog(t.ID, t.Latest.ID))
		}
	}
	return err
}

func (s *Service) cancelBuilds(cause error) {
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	for _, b := range s.builds.open {
		b.cancel(cause)
	}
}

// Rebuild starts a build of a template, perhaps with a new spec or size, and returns the template. It stays
// usable meanwhile. If a build is open and nothing is to change, that one is its latest, and started is false.
func (s *Service) Rebuild(ctx context.Context, actor core.Actor, ref string, change core.TemplateChange) (t core.Template, started bool, err error) {
	if err := cmp.Or(mayBuild(actor), change.Clean()); err != nil {
		return t, false, err
	}
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	if t, err = s.template(ctx, actor.TeamID, ref); err != nil {
		return t, false, err
	}
	before := t
	if change != (core.TemplateChange{}) {
		if err := s.specify(ctx, &t, change.SizeRequest, *cmp.Or(change.Build, &t.Spec)); err != nil {
			return t, false, err
		}
	}
	switch changed := t.Size != before.Size || t.Spec.Hash() != before.Spec.Hash(); {
	case t.Name == core.BaseTemplate:
		err = core.Errorf(core.Conflict, "%s is made by emberbox setup; build a template from it instead", t.Name)
	case changed && t.Owner != core.TeamTemplate:
		err = core.Errorf(core.Conflict, "%s is not the team's to change; build a template from it instead", t.Name)
	case changed && t.Latest.Open():
		err = core.Errorf(core.Conflict, "template %s is being built from another spec; cancel that build first", t.Name)
	case !t.Latest.Open():
		if err, started = s.startBuild(ctx, &t), true; err == nil {
			s.noteTemplate(ctx, actor, core.DidStartBuild, t)
		}
	}
	return t, started, err
}

// Builds returns a page of a template's builds, newest first, and how many it has in all.
func (s *Service) Builds(ctx context.Context, actor core.Actor, ref string, page core.Page) ([]core.Build, int, error) {
	t, err := s.template(ctx, actor.TeamID, ref)
	if err != nil {
		return nil, 0, err
	}
	return s.db.Builds(ctx, t.ID, page)
}

// Build returns one of a template's builds, by its id or as core.Latest.
func (s *Service) Build(ctx context.Context, actor core.Actor, ref, id string) (core.Build, error) {
	t, err := s.template(ctx, actor.TeamID, ref)
	if id = core.CleanID(id); err != nil || id == core.Latest && t.Latest.ID != "" {
		return t.Latest, err
	}
	return s.db.Build(ctx, t.ID, id)
}

// CancelBuild ends a build, unless it has ended, and returns once it has.
func (s *Service) CancelBuild(ctx context.Context, actor core.Actor, ref, id string) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	b, err := s.Build(ctx, actor, ref, id)
	s.builds.mu.Lock()
	open := s.builds.open[b.TemplateID]
	s.builds.mu.Unlock()
	if err != nil || open == nil || open.id != b.ID {
		return err
	}
	open.cancel(errBuildCancelled)
	return open.wait(ctx)
}

func (b *openBuild) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// built returns a template once it is ready, and builds it if need be. Callers share one build, which goes on if they give up.
func (s *Service) built(ctx context.Context, teamID, ref string) (core.Template, error) {
	t, open, err := s.readyOrBuilding(ctx, teamID, ref)
	if err != nil || open == nil {
		return t, err
	}
	if err := open.wait(ctx); err != nil {
		return t, err
	}
	if t, err = s.template(ctx, teamID, t.ID); err != nil || t.Ready.ID != "" {
		return t, err
	}
	b, err := s.db.Build(ctx, t.ID, open.id)
	return t, cmp.Or(err, s.checkNotDraining(), core.Errorf(core.BuildFailed, "%s; for its log: emberbox template logs %s", b.Failure(), t.Name))
}

func (s *Service) readyOrBuilding(ctx context.Context, teamID, ref string) (t core.Template, open *openBuild, err error) {
	s.builds.mu.Lock()
	defer s.builds.mu.Unlock()
	if t, err = s.template(ctx, teamID, ref); err != nil || s.hasDisk(t) {
		return t, nil, err
	}
	if t.Ready = (core.Build{}); s.builds.open[t.ID] == nil {
		err = s.startBuild(ctx, &t)
	}
	return t, s.builds.open[t.ID], err
}
