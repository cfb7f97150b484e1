package template

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/sandbox/quota"
	"emberbox/template/recipe"
	"emberbox/vm"
)

// buildLimit bounds a build, from the moment that it has its turn.
const buildLimit = 4 * time.Hour

var errBuildTimedOut = core.Errorf(core.BuildTimedOut,
	"a build may take %v at most; split it into several templates", buildLimit)

// builder takes each of this host's builds from pending to its end, and stores every status on the way.
type builder struct {
	db    *db.DB
	host  *vm.Host
	feed  *history.Feed
	jobs  *jobs.Runner
	peers Peers
	node  string

	catalog *catalog
	disks   *disks
	logs    *logs
	maker   *diskMaker
	warmer  *warmer
	slots   slots

	mu   sync.Mutex
	open map[string]*openBuild // by build id
}

// openBuild is a build that is pending or running on this host.
type openBuild struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// wait returns once the build's end has been stored.
func (o *openBuild) wait(ctx context.Context) error {
	return history.Either(ctx, o.done, nil)
}

// find returns nil unless the build is open on this host.
func (b *builder) find(buildID string) *openBuild {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.open[buildID]
}

func (b *builder) remember(buildID string, open *openBuild) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open[buildID] = open
}

func (b *builder) forget(buildID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.open, buildID)
}

func (b *builder) anyOpen() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.open) > 0
}

func (b *builder) cancelAll(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, open := range b.open {
		open.cancel(cause)
	}
}

// lockToBuild takes the templates' lock for a call that may start a build. Every team needs that lock,
// so a team that has just made room on its disk waits for the survey first.
func (b *builder) lockToBuild(ctx context.Context, teamID string) (unlock func(), err error) {
	quota.New(b.db).AwaitSurvey(ctx, teamID)
	return b.catalog.lock(ctx)
}

// start gives a template a new latest build, stores both, and runs the build in the background.
// The template must have no open build, and the caller holds the templates' lock.
func (b *builder) start(ctx context.Context, t *core.Template, id string, noCache bool) error {
	if err := b.checkOpenCount(ctx, *t); err != nil {
		return err
	}
	// The system's templates are charged to no team.
	if t.Owner != core.SystemTemplate {
		if err := quota.New(b.db).CheckDiskNow(ctx, t.TeamID); err != nil {
			return err
		}
	}
	if err := b.host.CheckNotDraining(); err != nil {
		return err
	}
	t.Latest = core.Build{
		ID: cmp.Or(id, uuid.NewString()), TemplateID: t.ID, Status: core.BuildPending, Node: b.node,
		CreatedAt: b.jobs.Clock.Now(), SpecHash: t.Spec.Hash(), Recipe: recipe.Version(t.Spec), Size: t.Size, NoCache: noCache,
	}
	if err := b.db.Templates.Save(context.WithoutCancel(ctx), *t); err != nil {
		return err
	}
	b.runInBackground(*t)
	return nil
}

func (b *builder) checkOpenCount(ctx context.Context, t core.Template) error {
	// The system's few templates are never refused, since other builds wait for them.
	if t.Owner == core.SystemTemplate {
		return nil
	}
	all, err := b.db.Templates.List(ctx, t.TeamID)
	if err != nil {
		return err
	}
	open := 0
	for _, other := range all {
		if other.Latest.Open() {
			open++
		}
	}
	if open >= core.MaxOpenBuilds {
		return core.Errorf(core.TooManyBuilds,
			"a team may have %d builds at once; wait for one to end, or cancel one", core.MaxOpenBuilds)
	}
	return nil
}

func (b *builder) runInBackground(t core.Template) {
	ctx, cancel := context.WithCancelCause(b.jobs.Life)
	open := &openBuild{cancel: cancel, done: make(chan struct{})}
	b.remember(t.Latest.ID, open)
	b.jobs.Go(func() {
		defer close(open.done)
		defer cancel(nil)
		defer b.forget(t.Latest.ID)
		log := b.logs.open(t.ID, t.Latest.ID)
		err := b.run(ctx, &t, log)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		b.end(t, err, log)
	})
}

// run does a template's latest build, and fills in that build's product.
func (b *builder) run(ctx context.Context, t *core.Template, log *buildLog) error {
	// The build waits for its parent before it takes a slot, since the parent's build may need that slot.
	parent, err := b.awaitParent(ctx, *t, log)
	if err != nil {
		return err
	}
	release, err := b.slots.take(ctx, t.TeamID, func() { log.Say("Waiting for other builds") })
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeoutCause(ctx, buildLimit, errBuildTimedOut)
	defer cancel()

	if err := b.advance(ctx, t, core.BuildRunning); err != nil {
		return err
	}
	if err := b.maker.make(ctx, t, parent, log); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	// Any other template is warmed by its first sandbox, at that sandbox's size.
	if t.Owner != core.TeamTemplate {
		return nil
	}
	if err := b.advance(ctx, t, core.BuildSnapshotting); err != nil {
		return err
	}
	asIfReady := *t
	asIfReady.Ready = t.Latest
	return b.warmer.warm(ctx, asIfReady, t.Size, log)
}

// awaitParent returns, once it is built, the template that another starts from or that builds its Dockerfile.
// For any other source it returns the zero value.
func (b *builder) awaitParent(ctx context.Context, t core.Template, log *buildLog) (core.Template, error) {
	name := t.Spec.FromTemplate
	switch {
	case t.Spec.Dockerfile != nil:
		name = recipe.DockerTemplate
		if docker, _ := b.catalog.find(ctx, t.TeamID, name); docker.Ready.ID == "" { // built gives any error
			log.Say("Installing BuildKit, once for this team; that build has its own log, in the template %s", name)
		}
	case name == "":
		return core.Template{}, nil
	default:
		log.Say("Starting from %s", name)
	}
	parent, err := b.built(ctx, t.TeamID, name)
	if err != nil {
		return core.Template{}, core.Errorf(core.BuildFailed, "%s cannot be used: %v", name, core.Public(err))
	}
	return parent, nil
}

// advance stores the next status of a template's open build.
func (b *builder) advance(ctx context.Context, t *core.Template, status core.BuildStatus) error {
	t.Latest.Status = status
	if t.Latest.StartedAt.IsZero() {
		t.Latest.StartedAt = b.jobs.Clock.Now()
	}
	return b.save(ctx, *t)
}

// save stores a template with its latest build, and events in the same commit. It gives ErrBuildCutShort if that
// build is no longer open in the database, which happens when another node has taken this one for lost.
func (b *builder) save(ctx context.Context, t core.Template, events ...core.Event) error {
	unlock, err := b.catalog.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return b.db.TransactTeam(ctx, t.TeamID, func(tx *db.DB) error {
		stored, err := tx.Templates.GetToChange(ctx, t.TeamID, t.ID)
		if err != nil {
			return err
		}
		if stored.Latest.ID != t.Latest.ID || !stored.Latest.Open() {
			return ErrBuildCutShort
		}
		if err := tx.Templates.Save(ctx, t); err != nil {
			return err
		}
		return tx.Events.Add(ctx, events...)
	})
}

// end records the outcome of a template's latest build. The log is whole before anybody can see that the build has ended.
func (b *builder) end(t core.Template, failure error, log *buildLog) {
	t.Latest.EndedAt = b.jobs.Clock.Now()
	if failure == nil {
		t.Latest.Status = core.BuildReady
		t.Ready = t.Latest
	} else {
		t.Latest.Status, t.Latest.Error = explain(failure, t.ID)
		b.disks.drop(t.Latest.ID)
	}
	log.Say("%s", cmp.Or(t.Latest.Failure(), "Ready"))
	log.close()

	ctx := context.WithoutCancel(b.jobs.Life)
	ended := eventAbout(t, core.Server(t.TeamID, core.ByHost), core.DidEndBuild)
	ended.Error = t.Latest.Failure()
	err := b.jobs.Outlast(func() error { return b.save(ctx, t, ended) })
	if errors.Is(err, ErrBuildCutShort) {
		return // another node has ended the build, and has recorded that
	}
	jobs.LogFailure(err, "record a build's end", "template", t.ID)
	b.catalog.feed.Announce(t.ID)
}

// explain returns the status of a build that has failed, and the error that its team may see.
func explain(failure error, templateID string) (core.BuildStatus, *core.Error) {
	code := core.CodeOf(failure)
	switch {
	case errors.Is(failure, errBuildCancelled):
		return core.BuildCancelled, core.Public(failure)
	case errors.Is(failure, context.Canceled), code == core.Draining:
		failure = ErrBuildCutShort
	case code == core.Internal:
		slog.Error("failed to build a template", "template", templateID, "error", failure)
		failure = core.Errorf(core.InfrastructureFailed, "%v", core.Public(failure))
	}
	return core.BuildBroken, core.Public(failure)
}

// failOpen ends the builds that a node left open when it died or was lost.
func (b *builder) failOpen(ctx context.Context, node string) error {
	templates, err := b.db.Templates.List(ctx, "")
	if err != nil {
		return err
	}
	for _, t := range templates {
		// A build that no other node claims, such as one that names no node, is this host's.
		leftHere := node == b.node && !b.peers.IsElsewhere(t.Latest)
		if t.Latest.Open() && (t.Latest.Node == node || leftHere) {
			t.Latest.Node = b.node // where its log now is
			b.end(t, ErrBuildCutShort, b.logs.open(t.ID, t.Latest.ID))
		}
	}
	return nil
}
