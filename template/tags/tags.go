// Package tags lets several versions of a template share a name, as app, app:v1 and app:prod do.
//
// Each tag is a template of its own, whose name has the tag after a colon. To give a version one more tag is to build
// a template from it with no steps, which shares all its blocks. So a tag stays as it is when its source is rebuilt.
package tags

import (
	"context"
	"errors"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/template"
)

// Default is the tag of a template whose name has none.
const Default = "default"

// Max is how many tags one call may give.
const Max = 16

// Split returns a template's name without its tag, and the tag.
func Split(name string) (stem, tag string) {
	stem, tag, hasTag := strings.Cut(core.CleanTemplateName(name), ":")
	if !hasTag {
		return stem, Default
	}
	return stem, tag
}

// Join is the reverse of Split.
func Join(stem, tag string) string {
	return strings.TrimSuffix(core.CleanTemplateName(stem+":"+strings.TrimSpace(tag)), ":"+Default)
}

// Names returns the names that tags give a stem, each once, or a core.BadRequest for the first that no template may have.
func Names(stem string, tags []string) (names []string, err error) {
	if err := core.CheckRange("the number of tags", len(tags), 1, Max); err != nil {
		return nil, err
	}
	for _, tag := range tags {
		name := Join(stem, tag)
		if err := core.CheckTemplateName(name); err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Service tags one host's templates.
type Service struct{ templates *template.Service }

// New returns the service.
func New(templates *template.Service) *Service { return &Service{templates: templates} }

// Versions returns the team's templates that have a stem, oldest first, or core.NotFound if there are none.
func (s *Service) Versions(ctx context.Context, actor core.Actor, stem string) ([]core.Template, error) {
	filter := core.TemplateFilter{Owners: []core.TemplateOwner{core.TeamTemplate}, Prefix: stem, Ascending: true}
	all, _, err := s.templates.List(ctx, actor, filter)
	if err != nil {
		return nil, err
	}
	versions := slices.DeleteFunc(all, func(t core.Template) bool {
		own, _ := Split(t.Name)
		return own != core.CleanTemplateName(stem)
	})
	if len(versions) == 0 {
		return nil, core.Errorf(core.NotFound, "the template %.140q was not found; check its name", stem)
	}
	return versions, nil
}

// Assign makes templates with some names into copies of a ready one, and returns when they are ready too.
func (s *Service) Assign(ctx context.Context, actor core.Actor, source core.Template, names []string) error {
	size := core.SizeRequest{VCPU: &source.Size.VCPU, MemoryMiB: &source.Size.MemoryMiB, DiskMiB: &source.Size.DiskMiB}
	for _, name := range names {
		if name == source.Name {
			continue
		}
		spec := core.TemplateSpec{Name: name, SizeRequest: size, Build: core.BuildSpec{FromTemplate: source.Name}}
		t, err := s.templates.CreateOrRebuild(ctx, actor, spec)
		if err != nil {
			return err
		}
		if err := s.templates.AwaitBuild(ctx, t.Latest); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the templates with some names. One that cannot be deleted does not save the others.
func (s *Service) Remove(ctx context.Context, actor core.Actor, names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, s.templates.Delete(ctx, actor, name))
	}
	return err
}

// RemoveAll is Remove for every version of a template.
func (s *Service) RemoveAll(ctx context.Context, actor core.Actor, stem string) error {
	versions, err := s.Versions(ctx, actor, stem)
	for _, t := range versions {
		err = errors.Join(err, s.templates.Delete(ctx, actor, t.ID))
	}
	return err
}
