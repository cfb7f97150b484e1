package lifecycle

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/rest"
	"emberbox/server/edge"
	"emberbox/template/tags"
)

var statusesOf = map[state][]core.Status{
	running: {core.Active, core.Resuming},
	paused:  {core.Pausing, core.Paused},
}

// search is a request for a list of sandboxes.
type search struct {
	filter core.SandboxFilter
	// template is the name or the id of the template or the snapshot that they stem from, or "".
	template string
}

func readSearch(query url.Values) (s search, err error) {
	states, err := edge.AnyOf("state", query["state"], running, paused)
	if err != nil {
		return s, err
	}
	if len(states) == 0 {
		states = []state{running, paused}
	}
	for _, wanted := range states {
		s.filter.Statuses = append(s.filter.Statuses, statusesOf[wanted]...)
	}
	order, err := edge.OneOf("order", query.Get("order"), "desc", "asc")
	if err != nil {
		return s, err
	}
	s.filter.Ascending = order == "asc"
	if text := query.Get("startedAfter"); text != "" {
		if s.filter.CreatedAfter, err = time.Parse(time.RFC3339, text); err != nil {
			return s, core.Errorf(core.BadRequest, "startedAfter must be a time such as 2030-01-31T09:00:00Z, not %.40q", text)
		}
	}
	s.template = query.Get("template")
	s.filter.Metadata, err = readMetadata(query.Get("metadata"))
	return s, err
}

// readMetadata reads a query inside the query, whose names and values clients escape once more.
func readMetadata(text string) (map[string]string, error) {
	malformed := core.Errorf(core.BadRequest, "metadata must be escaped pairs such as user=abc&app=prod, not %.80q", text)
	pairs, err := url.ParseQuery(text)
	if err != nil {
		return nil, malformed
	}
	metadata := map[string]string{}
	for escaped, values := range pairs {
		name, nameErr := url.PathUnescape(escaped)
		value, valueErr := url.PathUnescape(values[0])
		if cmp.Or(nameErr, valueErr) != nil || len(values) > 1 {
			return nil, malformed
		}
		metadata[name] = value
	}
	return metadata, core.CheckMetadata(metadata)
}

func (s search) excludes(sb core.Sandbox) bool {
	if s.template == "" {
		return false
	}
	stem, _ := tags.Split(catalog.NameOf(sb))
	names := []string{stem, sb.Origin.Template, sb.Origin.TemplateID, sb.SourceSnapshotID}
	return !slices.Contains(names, catalog.Plain(s.template))
}

// matching returns the first sandboxes that match, at least as many as are wanted if there are so many.
func (h handlers) matching(c rest.Call, s search, wanted int) (found []core.Sandbox, err error) {
	s.filter.Limit = core.MaxPageSize
	for len(found) < wanted {
		batch, _, err := h.all.Sandboxes.List(c.Ctx, c.Actor, s.filter)
		if err != nil {
			return nil, err
		}
		if len(batch) < s.filter.Limit {
			return append(found, slices.DeleteFunc(batch, s.excludes)...), nil
		}
		s.filter.Past = new(batch[len(batch)-1])
		found = append(found, slices.DeleteFunc(batch, s.excludes)...)
	}
	return found, nil
}

func (h handlers) list(c rest.Call) error {
	s, err := readSearch(c.Request.URL.Query())
	if err != nil {
		return err
	}
	page, err := c.Page()
	if err != nil {
		return err
	}
	if page.Past.ID != "" {
		s.filter.Past = &core.Sandbox{ID: page.Past.ID, CreatedAt: page.Past.CreatedAt}
	}
	found, err := h.matching(c, s, page.Limit+1)
	if err != nil {
		return err
	}
	found = rest.Cut(c, page, found, func(sb core.Sandbox) rest.Place { return rest.Place{ID: sb.ID, CreatedAt: sb.CreatedAt} })
	return h.sendList(c, found)
}

// maxUnpaged bounds the list that has no pages.
const maxUnpaged = 10_000

func (h handlers) listRunning(c rest.Call) error {
	s, err := readSearch(c.Request.URL.Query())
	if err != nil {
		return err
	}
	s.filter.Statuses = statusesOf[running]
	found, err := h.matching(c, s, maxUnpaged+1)
	if err != nil {
		return err
	}
	if len(found) > maxUnpaged {
		return core.Errorf(core.BadRequest, "over %d sandboxes match; list them in pages, with GET /v2/sandboxes", maxUnpaged)
	}
	return h.sendList(c, found)
}

func (h handlers) sendList(c rest.Call, sandboxes []core.Sandbox) error {
	addresses, err := h.all.Ports.Addresses(c.Ctx, sandboxes...)
	if err != nil {
		return err
	}
	shown := make([]listed, len(sandboxes))
	for i, sb := range sandboxes {
		shown[i] = h.showListed(c.Actor, sb, addresses[sb.ID])
	}
	return c.Send(http.StatusOK, shown)
}
