// Package catalog matches the names that E2B's clients give templates with Emberbox's own.
package catalog

import (
	"cmp"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/template"
	"emberbox/template/recipe"
	"emberbox/template/tags"
)

// baseName is the template that E2B's clients ask for by default.
const baseName = "base"

// Plain returns a name as Emberbox has it: in lower case, and without the default tag.
func Plain(name string) string { return tags.Join(tags.Split(name)) }

// Find returns the template that a client means by a name, which may be empty, or by an id.
func Find(c rest.Call, templates *template.Service, name string) (core.Template, error) {
	name = Plain(cmp.Or(name, baseName))
	t, err := templates.Get(c.Ctx, c.Actor, name)
	if core.IsNotFound(err) {
		t, err = findByBuild(c, templates, name)
	}
	switch {
	case name == baseName && t.Name == core.BaseTemplate:
		return templates.Get(c.Ctx, c.Actor, recipe.E2BTemplate)
	case core.IsNotFound(err):
		return t, core.Errorf(core.NotFound, "the template %.140q was not found. E2B's own templates are not on "+
			"this server; build yours here with Template.build, or with: emberbox template build", name)
	}
	return t, err
}

// findByBuild takes a name's tag for the id of a build, which is how Harbor names its templates.
// Only a build that some tag still starts from is kept.
func findByBuild(c rest.Call, templates *template.Service, name string) (core.Template, error) {
	stem, buildID := tags.Split(name)
	versions, err := tags.New(templates).Versions(c.Ctx, c.Actor, stem)
	if err != nil {
		return core.Template{}, err
	}
	for _, t := range versions {
		if t.Status() == core.TemplateReady && t.Ready.ID == buildID {
			return t, nil
		}
	}
	return core.Template{}, core.Errorf(core.NotFound, "no tag has that build")
}

// NameOf returns the name of a sandbox's template, as a client would give it.
func NameOf(sb core.Sandbox) string {
	if sb.Origin.Template == recipe.E2BTemplate {
		return baseName
	}
	return cmp.Or(sb.Origin.Template, core.BaseTemplate)
}
