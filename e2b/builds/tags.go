package builds

import (
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/rest"
	"emberbox/template/tags"
)

func tagsOf(names []string) []string {
	found := make([]string, len(names))
	for i, name := range names {
		_, found[i] = tags.Split(name)
	}
	return found
}

// aliasOrTags serves /templates/aliases/NAME and /templates/NAME/tags, which overlap.
func (h handlers) aliasOrTags(c rest.Call) error {
	first, second := c.Request.PathValue("first"), c.Request.PathValue("second")
	switch {
	case first == "aliases":
		return h.findAlias(c, second)
	case second == "tags":
		return h.listTags(c, first)
	}
	return rest.UnknownRoute(c.Request)
}

type version struct {
	Tag       string    `json:"tag"`
	BuildID   string    `json:"buildID"`
	CreatedAt time.Time `json:"createdAt"`
}

// readyVersions returns those of a template's tags that sandboxes can start from. The name may be a system template's.
func (h handlers) readyVersions(c rest.Call, name string) ([]version, error) {
	stem, _ := tags.Split(name)
	templates, err := h.all.Tags.Versions(c.Ctx, c.Actor, stem)
	if core.IsNotFound(err) {
		t, err := catalog.Find(c, h.all.Templates, stem)
		return []version{{Tag: tags.Default, BuildID: t.ID, CreatedAt: t.CreatedAt.UTC()}}, err
	}
	versions := []version{}
	for _, t := range templates {
		if t.Status() == core.TemplateReady {
			_, tag := tags.Split(t.Name)
			versions = append(versions, version{Tag: tag, BuildID: t.Ready.ID, CreatedAt: t.Ready.EndedAt.UTC()})
		}
	}
	return versions, err
}

// findAlias finds only a template that has been built, since clients ask so as to know whether they must build it.
func (h handlers) findAlias(c rest.Call, name string) error {
	versions, err := h.readyVersions(c, name)
	if err != nil {
		return err
	}
	stem, tag := tags.Split(name)
	for _, v := range versions {
		if v.Tag == tag || tag == tags.Default {
			return c.Send(http.StatusOK, map[string]any{"templateID": stem, "public": false})
		}
	}
	return core.Errorf(core.NotFound, "the template %.140q has not been built", name)
}

func (h handlers) listTags(c rest.Call, name string) error {
	versions, err := h.readyVersions(c, name)
	if err != nil {
		return err
	}
	return c.Send(http.StatusOK, versions)
}

func (h handlers) assignTags(c rest.Call) error {
	var body struct {
		Target string   `json:"target"`
		Tags   []string `json:"tags"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	source, err := h.all.Templates.Get(c.Ctx, c.Actor, catalog.Plain(body.Target))
	if err != nil {
		return err
	}
	stem, _ := tags.Split(source.Name)
	names, err := tags.Names(stem, body.Tags)
	if err != nil {
		return err
	}
	if source.Status() != core.TemplateReady {
		return core.Errorf(core.Conflict, "the template %s has not been built; build it first", source.Name)
	}
	if err := h.all.Tags.Assign(c.Ctx, c.Actor, source, names); err != nil {
		return err
	}
	return c.Send(http.StatusCreated, map[string]any{"tags": tagsOf(names), "buildID": source.Ready.ID})
}

func (h handlers) removeTags(c rest.Call) error {
	var body struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	names, err := tags.Names(body.Name, body.Tags)
	if err != nil {
		return err
	}
	return c.Done(h.all.Tags.Remove(c.Ctx, c.Actor, names))
}
