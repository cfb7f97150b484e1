package lifecycle

import (
	"cmp"
	"net/http"
	"slices"

	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/ident"
	"emberbox/e2b/rest"
)

type snapshotInfo struct {
	ID    string   `json:"snapshotID"`
	Names []string `json:"names"`
}

func showSnapshot(taken core.Snapshot) snapshotInfo {
	shown := snapshotInfo{ID: taken.ID, Names: []string{}}
	if taken.Name != "" {
		shown.Names = append(shown.Names, taken.Name)
	}
	return shown
}

func (h handlers) takeSnapshot(c rest.Call) error {
	var body struct {
		Name   *string `json:"name"`
		Memory *bool   `json:"memory"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	if isFalse(body.Memory) {
		return rest.Unsupported("snapshots of the file system alone", "leave the mode out, for one that has the memory too")
	}
	if body.Name != nil && *body.Name != "" {
		if _, err := catalog.Find(c, h.all.Templates, *body.Name); !core.IsNotFound(err) {
			return cmp.Or(err, core.Errorf(core.BadRequest,
				"a template is named %.80q, and would hide a snapshot of that name; choose another", *body.Name))
		}
	}
	taken, _, err := h.all.Snapshots.Take(c.Ctx, c.Actor, idOf(c), core.SnapshotSpec{Name: body.Name})
	if err != nil {
		return err
	}
	return c.Send(http.StatusCreated, showSnapshot(taken))
}

// snapshots returns the caller's snapshots, newest first. A sandbox's id and a name each narrow them, unless empty.
func (h handlers) snapshots(c rest.Call, sandboxID, name string) ([]core.Snapshot, error) {
	all, _, err := h.all.Snapshots.List(c.Ctx, c.Actor, sandboxID, core.Page{})
	slices.SortFunc(all, func(a, b core.Snapshot) int { return placeOf(b).Compare(placeOf(a)) })
	name = catalog.Plain(name)
	return slices.DeleteFunc(all, func(taken core.Snapshot) bool {
		return name != "" && name != taken.ID && name != catalog.Plain(taken.Name)
	}), err
}

func placeOf(taken core.Snapshot) rest.Place {
	return rest.Place{ID: taken.ID, CreatedAt: taken.CreatedAt}
}

func (h handlers) listSnapshots(c rest.Call) error {
	page, err := c.Page()
	if err != nil {
		return err
	}
	query := c.Request.URL.Query()
	sandboxID, _ := ident.ParseSandboxID(query.Get("sandboxID"))
	found, err := h.snapshots(c, sandboxID, query.Get("name"))
	if err != nil {
		return err
	}
	if page.Past.ID != "" {
		found = slices.DeleteFunc(found, func(taken core.Snapshot) bool { return placeOf(taken).Compare(page.Past) >= 0 })
	}
	shown := []snapshotInfo{}
	for _, taken := range rest.Cut(c, page, found, placeOf) {
		shown = append(shown, showSnapshot(taken))
	}
	return c.Send(http.StatusOK, shown)
}
