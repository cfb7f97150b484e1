package template

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/internal/search"
)

// Get returns one of the actor's templates, or one of the system's, by its name or its id.
func (s *Service) Get(ctx context.Context, actor core.Actor, ref string) (core.Template, error) {
	t, err := s.catalog.find(ctx, actor.TeamID, ref)
	if err != nil {
		return core.Template{}, err
	}
	visible, err := s.guard.SeesTemplate(ctx, actor, t)
	if err != nil {
		return core.Template{}, err
	}
	if !visible {
		return core.Template{}, errNoTemplate(core.CleanTemplateName(ref))
	}
	return t, nil
}

// getToChange is Get for a caller who will rebuild or delete the template, or cancel its build.
func (s *Service) getToChange(ctx context.Context, actor core.Actor, ref string) (core.Template, error) {
	t, err := s.Get(ctx, actor, ref)
	if err != nil {
		return core.Template{}, err
	}
	return t, s.guard.CheckTemplateChange(ctx, actor, t)
}

// List returns a page of the actor's templates, and how many match in all. Cached ones must be asked for.
func (s *Service) List(ctx context.Context, actor core.Actor, filter core.TemplateFilter) ([]core.Template, int, error) {
	if err := cmp.Or(search.Check(filter.Query), search.Check(filter.Prefix)); err != nil {
		return nil, 0, err
	}
	stored, err := s.db.Templates.List(ctx, actor.TeamID)
	if err != nil {
		return nil, 0, err
	}
	visible, err := s.guard.Templates(ctx, actor, stored)
	if err != nil {
		return nil, 0, err
	}
	all := s.catalog.withSystem(actor.TeamID, visible)
	all = slices.DeleteFunc(all, func(t core.Template) bool { return !matches(t, filter) })
	slices.SortFunc(all, func(a, b core.Template) int {
		return cmp.Or(compareBy(filter.Sort, a, b), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(b.Name, a.Name))
	})
	if !filter.Ascending {
		slices.Reverse(all)
	}
	return core.PageOf(all, filter.Page), len(all), nil
}

func matches(t core.Template, filter core.TemplateFilter) bool {
	owners := filter.Owners
	if owners == nil {
		owners = []core.TemplateOwner{core.TeamTemplate, core.SystemTemplate}
	}
	return slices.Contains(owners, t.Owner) &&
		strings.HasPrefix(t.Name, core.CleanTemplateName(filter.Prefix)) &&
		strings.Contains(t.Name, core.CleanTemplateName(filter.Query))
}

// compareBy orders two templates by one of core.TemplateSorts. For the default, their age, it leaves them equal.
func compareBy(field string, a, b core.Template) int {
	switch field {
	case "name":
		return cmp.Compare(a.Name, b.Name)
	case "status":
		return cmp.Compare(a.Status(), b.Status())
	case "size":
		return cmp.Compare(a.Ready.Product.Bytes, b.Ready.Product.Bytes)
	case "built_at":
		return a.Ready.EndedAt.Compare(b.Ready.EndedAt)
	}
	return 0
}

// PlanCreate returns the template that Create would add, and changes nothing.
func (s *Service) PlanCreate(ctx context.Context, actor core.Actor, spec core.TemplateSpec) (core.Template, error) {
	if err := confine.CheckImages(actor); err != nil {
		return core.Template{}, err
	}
	if err := spec.Clean(); err != nil {
		return core.Template{}, err
	}
	t := core.Template{
		ID: uuid.NewString(), TeamID: actor.TeamID, Name: spec.Name, Owner: core.TeamTemplate, CreatedAt: s.jobs.Clock.Now(),
	}
	return s.specs.apply(ctx, actor, t, spec.SizeRequest, spec.Build)
}

// Create adds a template to the actor's team, and starts its first build. If the team has a template of that name with
// the same spec and size, it returns that one, and starts a build only if the template is not up to date.
func (s *Service) Create(
	ctx context.Context, actor core.Actor, spec core.TemplateSpec,
) (t core.Template, started bool, err error) {
	t, err = s.PlanCreate(ctx, actor, spec)
	if err != nil {
		return core.Template{}, false, err
	}
	unlock, err := s.builder.lockToBuild(ctx, actor.TeamID)
	if err != nil {
		return core.Template{}, false, err
	}
	defer unlock()
	existing, err := s.getToChange(ctx, actor, t.Name)
	if err == nil && isSame(existing, t, spec.SizeRequest) {
		return s.refresh(ctx, actor, existing, spec.NoCache)
	}
	if err := s.catalog.checkCount(ctx, t); err != nil {
		return core.Template{}, false, err
	}
	if err := s.builder.start(ctx, &t, spec.BuildID, spec.NoCache); err != nil {
		return core.Template{}, false, err
	}
	s.catalog.record(ctx, actor, core.DidCreateTemplate, t)
	if actor.Restricted {
		// The share is what lets the key see and change what it has made.
		return t, true, s.db.Shares.Add(context.WithoutCancel(ctx), actor.KeyID, t.ID)
	}
	return t, true, nil
}

// isSame reports whether a template is what a create has asked for. What the create leaves out of the size may differ.
func isSame(existing, planned core.Template, request core.SizeRequest) bool {
	size, _ := request.Over(existing.Size) // the plan has checked it
	return existing.Name == planned.Name && existing.Size == size && existing.Spec.Hash() == planned.Spec.Hash()
}

// refresh builds a template again if its latest build has failed, its parent has been rebuilt since, or noCache is set.
// The caller holds the templates' lock.
func (s *Service) refresh(ctx context.Context, actor core.Actor, t core.Template, noCache bool) (core.Template, bool, error) {
	outdated := noCache || t.Latest.Error != nil
	if t.Spec.FromTemplate != "" {
		parent, err := s.catalog.find(ctx, t.TeamID, t.Spec.FromTemplate)
		if err != nil {
			return core.Template{}, false, err
		}
		outdated = outdated || parent.Ready.EndedAt.After(t.Latest.StartedAt)
	}
	if t.Latest.Open() || !outdated {
		return t, false, nil
	}
	if err := s.builder.start(ctx, &t, "", noCache); err != nil {
		return core.Template{}, false, err
	}
	s.catalog.record(ctx, actor, core.DidStartBuild, t)
	return t, true, nil
}

// Delete deletes a template that no sandbox stems from, with its builds. Snapshots are not harmed.
func (s *Service) Delete(ctx context.Context, actor core.Actor, ref string) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	unlock, err := s.catalog.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	t, err := s.getToChange(ctx, actor, ref)
	if err != nil {
		return err
	}
	users, err := s.db.Templates.CountUsers(ctx, t.ID, core.Starting, core.Active, core.Pausing, core.Paused, core.Resuming)
	if err != nil {
		return err
	}
	switch {
	case t.Owner == core.SystemTemplate:
		return core.Errorf(core.Conflict, "%s is the system's, and cannot be deleted", t.Name)
	case t.Latest.Open():
		return core.Errorf(core.Conflict, "template %s is being built; cancel the build first", t.Name)
	case users > 0:
		return core.Errorf(core.Conflict, "template %s has sandboxes (%d); delete them first", t.Name, users)
	}
	if err := s.catalog.drop(context.WithoutCancel(ctx), t); err != nil {
		return err
	}
	s.catalog.record(ctx, actor, core.DidDeleteTemplate, t)
	return nil
}
