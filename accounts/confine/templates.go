package confine

import (
	"context"
	"slices"
	"strings"

	"emberbox/core"
)

// CheckImages refuses builds and pulls, unless the actor is a member whose ceiling, if any, has images.
func CheckImages(actor core.Actor) error {
	if actor.Restricted && !actor.Ceiling.Images {
		return refusal("its ceiling has no images, so it cannot pull or build; " +
			"use a template that it can list, or ask somebody in the team")
	}
	return actor.Require(core.Member)
}

// SeesTemplate reports whether an actor may read a template, and start from it.
func (g Guard) SeesTemplate(ctx context.Context, actor core.Actor, t core.Template) (bool, error) {
	switch {
	case !actor.Restricted, t.Owner == core.SystemTemplate:
		return true, nil
	case t.Owner == core.CachedTemplate:
		return g.seesCached(ctx, actor, t)
	case slices.Contains(actor.Ceiling.Templates, t.Name), slices.Contains(actor.Ceiling.Templates, core.EveryTemplate):
		return true, nil
	}
	return g.madeTemplate(ctx, actor, t)
}

// Templates returns the templates among all that an actor may see.
func (g Guard) Templates(ctx context.Context, actor core.Actor, all []core.Template) ([]core.Template, error) {
	var visible []core.Template
	for _, t := range all {
		seen, err := g.SeesTemplate(ctx, actor, t)
		if err != nil {
			return nil, err
		}
		if seen {
			visible = append(visible, t)
		}
	}
	return visible, nil
}

// seesCached goes by what a cached template was made from: an image, another template with an agent added,
// or a create's own spec, which may have brought files and used secrets.
func (g Guard) seesCached(ctx context.Context, actor core.Actor, t core.Template) (bool, error) {
	bare := core.BuildSpec{From: t.Spec.From, FromTemplate: t.Spec.FromTemplate, Agent: t.Spec.Agent, Network: t.Spec.Network}
	if bare.Hash() != t.Spec.Hash() {
		return t.Spec.CacheOf == actor.KeyID, nil
	}
	if t.Spec.From != "" {
		return actor.Ceiling.Images, nil
	}
	parent, err := g.db.Templates.Get(ctx, t.TeamID, t.Spec.FromTemplate)
	if core.IsNotFound(err) {
		// A system template may have no row. A cached one that has none has been deleted.
		name := t.Spec.FromTemplate
		return strings.HasPrefix(name, core.SystemPrefix) && !strings.HasPrefix(name, core.CachedPrefix), nil
	}
	if err != nil {
		return false, err
	}
	// A parent that is younger has only taken the name of the real one.
	if parent.Owner == core.TeamTemplate && parent.CreatedAt.After(t.CreatedAt) {
		return false, nil
	}
	return g.SeesTemplate(ctx, actor, parent)
}

// madeTemplate reports whether a restricted actor made a template. Only its maker has a share of it.
func (g Guard) madeTemplate(ctx context.Context, actor core.Actor, t core.Template) (bool, error) {
	_, has, err := g.shareOf(ctx, actor, t.ID)
	return has, err
}

// CheckTemplateChange refuses to rebuild, cancel or delete a template that a restricted actor did not make.
func (g Guard) CheckTemplateChange(ctx context.Context, actor core.Actor, t core.Template) error {
	if !actor.Restricted {
		return nil
	}
	made, err := g.madeTemplate(ctx, actor, t)
	if err != nil || made {
		return err
	}
	return refusal("can change only the templates that it made; build one from %s instead", t.Name)
}
