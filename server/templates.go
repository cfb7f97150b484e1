package server

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
	"emberbox/template"
	"emberbox/template/oci"
)

const defaultBuildsPage = 20

var buildsPath = regexp.MustCompile(`^[^/]+/builds(/|$)`)

// withBareSlashes takes /templates/a/b for the template a/b, because Superserve's Python client does not escape a name.
func withBareSlashes(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isTemplate := strings.CutPrefix(strings.TrimSuffix(r.URL.EscapedPath(), "/"), "/templates/")
		hasBareSlash := isTemplate && strings.Contains(name, "/") && !buildsPath.MatchString(name)
		if hasBareSlash && (r.Method == http.MethodGet || r.Method == http.MethodDelete) {
			r = r.Clone(r.Context())
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
			r.URL.RawPath = "/templates/" + strings.ReplaceAll(name, "/", "%2F")
		}
		next.ServeHTTP(w, r)
	})
}

// templateHandlers serve templates, their builds, and the layers of uploaded images.
type templateHandlers struct {
	templates *template.Service
}

func (h templateHandlers) create(c call) error {
	var spec core.TemplateSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	t, started, err := h.templates.Create(c.ctx, c.actor, spec)
	if started {
		c.Status(http.StatusAccepted)
	}
	return c.send(show.Template(c.actor, t), err)
}

func (h templateHandlers) list(c call) error {
	page, pageErr := c.query.Page()
	owner, ownerErr := edge.OneOf("owner", c.query("owner"), "all", core.TeamTemplate, core.SystemTemplate, core.CachedTemplate)
	sort, sortErr := edge.OneOf("sort", c.query("sort"), core.TemplateSorts...)
	order, orderErr := edge.OneOf("order", c.query("order"), "desc", "asc")
	if err := cmp.Or(pageErr, ownerErr, sortErr, orderErr); err != nil {
		return err
	}
	filter := core.TemplateFilter{
		Page:      page,
		Prefix:    c.query("name_prefix"),
		Query:     c.query("q"),
		Sort:      sort,
		Ascending: order == "asc",
	}
	if owner != "all" {
		filter.Owners = []core.TemplateOwner{owner}
	}
	templates, total, err := h.templates.List(c.ctx, c.actor, filter)
	if err != nil {
		return err
	}
	return sendList(c, templates, total, func(t core.Template) api.Template { return show.Template(c.actor, t) })
}

func (h templateHandlers) get(c call) error {
	t, err := h.templates.Get(c.ctx, c.actor, c.param("template"))
	return c.send(show.Template(c.actor, t), err)
}

func (h templateHandlers) delete(c call) error {
	return c.done(h.templates.Delete(c.ctx, c.actor, c.param("template")))
}

func (h templateHandlers) rebuild(c call) error {
	var change core.TemplateChange
	if err := c.decode(&change); err != nil {
		return err
	}
	t, started, err := h.templates.Rebuild(c.ctx, c.actor, c.param("template"), change)
	if started {
		c.Status(http.StatusCreated)
	}
	return c.send(show.Build(t.Latest), err)
}

func (h templateHandlers) listBuilds(c call) error {
	page, err := c.query.Page()
	if err != nil {
		return err
	}
	page.Limit = cmp.Or(page.Limit, defaultBuildsPage)
	builds, total, err := h.templates.Builds(c.ctx, c.actor, c.param("template"), page)
	if err != nil {
		return err
	}
	return sendList(c, builds, total, show.Build)
}

func (h templateHandlers) getBuild(c call) error {
	build, err := h.templates.Build(c.ctx, c.actor, c.param("template"), c.id)
	return c.send(show.Build(build), err)
}

func (h templateHandlers) cancelBuild(c call) error {
	return c.done(h.templates.CancelBuild(c.ctx, c.actor, c.param("template"), c.id))
}

func (h templateHandlers) hasLayer(w http.ResponseWriter, r *http.Request, actor core.Actor, _ string) error {
	if err := h.templates.HasLayer(r.Context(), actor, r.PathValue("digest")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (h templateHandlers) putLayer(w http.ResponseWriter, r *http.Request, actor core.Actor, _ string) error {
	layer := edge.LimitBody(w, r, oci.MaxImageBytes)
	if err := h.templates.PutLayer(r.Context(), actor, r.PathValue("digest"), layer); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
