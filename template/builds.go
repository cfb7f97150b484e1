package template

import (
	"context"

	"emberbox/accounts/confine"
	"emberbox/core"
)

// ErrBuildCutShort is the failure of a build whose server stopped or was drained.
var ErrBuildCutShort = core.Errorf(core.InfrastructureFailed,
	"the server stopped, or was drained, during the build; build it again")

var errBuildCancelled = core.Errorf(core.Cancelled, "the build was cancelled")

// Rebuild starts a build of a template, perhaps with a new spec or size, and returns the template, which stays usable
// meanwhile. If a build is open and nothing is to change, that build is the template's latest, and started is false.
func (s *Service) Rebuild(
	ctx context.Context, actor core.Actor, ref string, change core.TemplateChange,
) (t core.Template, started bool, err error) {
	// A caller who may not build is refused before taking the whole fleet's lock.
	if err := confine.CheckImages(actor); err != nil {
		return core.Template{}, false, err
	}
	// With nothing new to build, a caller can only want the steps to run again.
	noCache := change.NoCache || change == core.TemplateChange{}
	// A dev container is read first, since that can take too long for the lock.
	if change, err = s.expandChange(ctx, actor, ref, change); err != nil {
		return core.Template{}, false, err
	}
	unlock, err := s.builder.lockToBuild(ctx, actor.TeamID)
	if err != nil {
		return core.Template{}, false, err
	}
	defer unlock()
	t, err = s.PlanRebuild(ctx, actor, ref, change)
	if err != nil {
		return core.Template{}, false, err
	}
	if t.Latest.Open() {
		return t, false, nil
	}
	if err := s.builder.start(ctx, &t, change.BuildID, noCache); err != nil {
		return core.Template{}, false, err
	}
	s.catalog.record(ctx, actor, core.DidStartBuild, t)
	return t, true, nil
}

// CreateOrRebuild gives the team a template with a spec, whether or not it has one of that name.
// The template's latest build is then of that spec.
func (s *Service) CreateOrRebuild(ctx context.Context, actor core.Actor, spec core.TemplateSpec) (t core.Template, err error) {
	t, err = s.Get(ctx, actor, spec.Name)
	switch {
	case err == nil && t.Owner == core.TeamTemplate:
		change := core.TemplateChange{
			SizeRequest: spec.SizeRequest, Build: &spec.Build, NoCache: spec.NoCache, BuildID: spec.BuildID,
		}
		t, _, err = s.Rebuild(ctx, actor, t.ID, change)
	case err == nil || core.IsNotFound(err):
		t, _, err = s.Create(ctx, actor, spec)
	}
	return t, err
}

// AwaitBuild returns once a build has ended, with its error if it did not succeed. The caller has the build from the service.
func (s *Service) AwaitBuild(ctx context.Context, b core.Build) error {
	ended, err := s.FollowBuild(ctx, b, 0, func(core.BuildOutput, int64) error { return nil })
	if err != nil {
		return err
	}
	return ended.Err()
}

// expandChange returns a change in which a dev container has become the plain spec that it stands for.
func (s *Service) expandChange(
	ctx context.Context, actor core.Actor, ref string, change core.TemplateChange,
) (core.TemplateChange, error) {
	if change.Build == nil || change.Build.Devcontainer == "" {
		return change, nil
	}
	t, err := s.getToChange(ctx, actor, ref)
	if err != nil {
		return change, err
	}
	if err := change.Clean(); err != nil {
		return change, err
	}
	spec, err := s.specs.expand(ctx, actor.TeamID, t.Name, *change.Build)
	change.Build = &spec
	return change, err
}

// PlanRebuild returns a template with the spec and the size that Rebuild would build, and changes nothing.
func (s *Service) PlanRebuild(
	ctx context.Context, actor core.Actor, ref string, change core.TemplateChange,
) (core.Template, error) {
	if err := confine.CheckImages(actor); err != nil {
		return core.Template{}, err
	}
	if err := change.Clean(); err != nil {
		return core.Template{}, err
	}
	before, err := s.getToChange(ctx, actor, ref)
	if err != nil {
		return core.Template{}, err
	}
	t := before
	// A restricted key's spec is checked even if it is the same: its parent goes by name, and that name may now
	// belong to a template which the key cannot see.
	if change.Build != nil || change.SizeRequest != (core.SizeRequest{}) || actor.Restricted {
		t, err = s.specs.apply(ctx, actor, before, change.SizeRequest, change.Over(before.Spec))
		if err != nil {
			return core.Template{}, err
		}
	}
	return t, checkRebuild(before, t)
}

func checkRebuild(before, after core.Template) error {
	changed := after.Size != before.Size || after.Spec.Hash() != before.Spec.Hash()
	switch {
	case before.Name == core.BaseTemplate:
		return core.Errorf(core.Conflict, "%s is made by emberbox setup; build a template from it instead", before.Name)
	case changed && before.Owner != core.TeamTemplate:
		return core.Errorf(core.Conflict, "%s is not the team's to change; build a template from it instead", before.Name)
	case changed && before.Latest.Open():
		return core.Errorf(core.Conflict, "template %s is being built from another spec; cancel that build first", before.Name)
	}
	return nil
}

// Builds returns a page of a template's builds, newest first, and how many it has in all.
func (s *Service) Builds(ctx context.Context, actor core.Actor, ref string, page core.Page) ([]core.Build, int, error) {
	t, err := s.Get(ctx, actor, ref)
	if err != nil {
		return nil, 0, err
	}
	return s.db.Builds.List(ctx, t.ID, page)
}

// Build returns one of a template's builds, by its id or as core.Latest.
func (s *Service) Build(ctx context.Context, actor core.Actor, ref, id string) (core.Build, error) {
	t, err := s.Get(ctx, actor, ref)
	if err != nil {
		return core.Build{}, err
	}
	id = core.CleanID(id)
	if id == core.Latest && t.Latest.ID != "" {
		return t.Latest, nil
	}
	return s.db.Builds.Get(ctx, t.ID, id)
}

// CancelBuild ends a build that runs on this host, and returns once it has ended. A build that has ended is left alone.
func (s *Service) CancelBuild(ctx context.Context, actor core.Actor, ref, id string) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	if _, err := s.getToChange(ctx, actor, ref); err != nil {
		return err
	}
	b, err := s.Build(ctx, actor, ref, id)
	if err != nil {
		return err
	}
	if b.Open() && s.peers.IsElsewhere(b) {
		return core.Errorf(core.NodeUnavailable, "build %s runs on another node; try again", b.ID)
	}
	open := s.builder.find(b.ID)
	if open == nil {
		return nil
	}
	open.cancel(errBuildCancelled)
	return open.wait(ctx)
}

// CancelBuilds makes every build on this host fail with the cause. It does not wait for them to end.
func (s *Service) CancelBuilds(cause error) {
	s.builder.cancelAll(cause)
}

// HasOpenBuilds reports whether any build is pending or running on this host.
func (s *Service) HasOpenBuilds() bool {
	return s.builder.anyOpen()
}

// FailOpenBuilds ends, with ErrBuildCutShort, the builds that a lost node has left open.
func (s *Service) FailOpenBuilds(ctx context.Context, node string) error {
	return s.builder.failOpen(ctx, node)
}
