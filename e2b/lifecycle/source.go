package lifecycle

import (
	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/rest"
)

// source is what E2B calls a template: either one of Emberbox's templates, or a snapshot.
type source struct{ template, snapshotID string }

// findSource looks for a template with a name or an id, and then for the newest such snapshot.
func (h handlers) findSource(c rest.Call, name string) (source, error) {
	t, noTemplate := catalog.Find(c, h.all.Templates, name)
	if !core.IsNotFound(noTemplate) {
		return source{template: t.Name}, noTemplate
	}
	snapshots, err := h.snapshots(c, "", name)
	if err != nil {
		return source{}, err
	}
	if len(snapshots) == 0 {
		return source{}, noTemplate
	}
	return source{snapshotID: snapshots[0].ID}, nil
}

// deleteSource deletes a snapshot or a template. A template's name without a tag stands for all its tags.
func (h handlers) deleteSource(c rest.Call) error {
	name := c.Request.PathValue("name")
	if err := h.all.Tags.RemoveAll(c.Ctx, c.Actor, name); !core.IsNotFound(err) {
		return c.Done(err)
	}
	found, err := h.findSource(c, name)
	if err != nil {
		return err
	}
	if found.snapshotID != "" {
		return c.Done(h.all.Snapshots.Delete(c.Ctx, c.Actor, found.snapshotID))
	}
	return c.Done(h.all.Templates.Delete(c.Ctx, c.Actor, found.template))
}
