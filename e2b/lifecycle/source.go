package lifecycle

import (
	"cmp"
	"strings"

	"emberbox/core"
	"emberbox/e2b/rest"
)

const (
	// baseName is the template that E2B's clients ask for by default, and baseTemplate is what they get.
	baseName     = "base"
	baseTemplate = core.SystemPrefix + "e2b-base"
)

// source is what E2B calls a template: either one of Emberbox's templates, or a snapshot.
type source struct{ template, snapshotID string }

// plainName drops the tag that a name has if it names none.
func plainName(name string) string {
	return strings.TrimSuffix(core.CleanTemplateName(name), ":default")
}

// findSource looks for a template with a name or an id, and then for the newest such snapshot.
func (h handlers) findSource(c rest.Call, name string) (source, error) {
	name = cmp.Or(plainName(name), baseName)
	t, err := h.all.Templates.Get(c.Ctx, c.Actor, name)
	if !core.IsNotFound(err) {
		return source{template: t.Name}, err
	}
	if name == baseName {
		return source{template: baseTemplate}, nil
	}
	snapshots, err := h.snapshots(c, "", name)
	if err != nil {
		return source{}, err
	}
	if len(snapshots) == 0 {
		return source{}, core.Errorf(core.NotFound, "the template %.140q was not found. E2B's own templates are not on "+
			"this server; build yours here with Template.build, or with: emberbox template build", name)
	}
	return source{snapshotID: snapshots[0].ID}, nil
}

func (h handlers) deleteSource(c rest.Call) error {
	found, err := h.findSource(c, c.Request.PathValue("name"))
	if err != nil {
		return err
	}
	if found.snapshotID != "" {
		return c.Done(h.all.Snapshots.Delete(c.Ctx, c.Actor, found.snapshotID))
	}
	return c.Done(h.all.Templates.Delete(c.Ctx, c.Actor, found.template))
}

// templateOf is the name of a sandbox's template, as E2B's clients would give it.
func templateOf(sb core.Sandbox) string {
	if sb.Origin.Template == baseTemplate {
		return baseName
	}
	return cmp.Or(sb.Origin.Template, core.BaseTemplate)
}
