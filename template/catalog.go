package template

import (
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/keyed"
	"emberbox/template/recipe"
	"emberbox/vm/store"
)

// catalog finds and deletes templates' rows. It checks no rights.
//
// A system template has no row until a team first builds it, so the catalog makes one up from the recipe.
type catalog struct {
	db    *db.DB
	feed  *history.Feed
	disks *disks
	// baseBuild is the ready build of every team's base template. It ended when Emberbox was set up.
	baseBuild core.Build
	locks     keyed.Locks
}

// lockName is the same in every version, since the nodes of a fleet may run different ones.
const lockName = "templates"

// lock takes the templates' lock, first on this host and then in the fleet.
func (c *catalog) lock(ctx context.Context) (unlock func(), err error) {
	unlockHere, err := c.locks.Acquire(ctx, lockName)
	if err != nil {
		return nil, err
	}
	unlockFleet, err := c.db.Lock(ctx, lockName)
	if err != nil {
		unlockHere()
		return nil, err
	}
	return func() {
		unlockFleet()
		unlockHere()
	}, nil
}

// derivedID is the id of a template that the server names. It is the same before and after the template has a row.
func derivedID(teamID, name string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(teamID+" "+name)).String()
}

func isSystemName(name string) bool {
	return slices.ContainsFunc(recipe.System, func(t core.Template) bool { return t.Name == name })
}

// system returns a team's view of a system template: the server's present recipe, and what the team has built of it.
// The stored row may be the zero value. Its ready build counts only if it was made from the present recipe.
func (c *catalog) system(teamID string, present, stored core.Template) core.Template {
	t := present
	t.ID = derivedID(teamID, t.Name)
	t.TeamID = teamID
	t.Latest = stored.Latest
	t.CreatedAt = cmp.Or(stored.CreatedAt, c.baseBuild.EndedAt)
	switch {
	case t.Name == core.BaseTemplate:
		t.Ready = c.baseBuild
	case stored.Ready.SpecHash == t.Spec.Hash() && stored.Ready.Recipe == recipe.Version(t.Spec):
		t.Ready = stored.Ready
	}
	return t
}

func (c *catalog) base(teamID string) core.Template {
	return c.system(teamID, recipe.System[0], core.Template{})
}

// find returns one of a team's templates, or one of the system's, by its name or its id.
func (c *catalog) find(ctx context.Context, teamID, ref string) (core.Template, error) {
	ref = core.CleanTemplateName(ref)
	if ref == core.BaseTemplate {
		return c.base(teamID), nil
	}
	stored, err := c.db.Templates.Get(ctx, teamID, ref)
	if err != nil && !core.IsNotFound(err) {
		return core.Template{}, err
	}
	hasRow := err == nil

	for _, present := range recipe.System {
		if ref == present.Name || ref == derivedID(teamID, present.Name) {
			return c.system(teamID, present, stored), nil
		}
	}
	if hasRow {
		return stored, nil
	}
	// Since the team has no template of this name, codex stands for emberbox/codex.
	if isSystemName(core.SystemPrefix + ref) {
		return c.find(ctx, teamID, core.SystemPrefix+ref)
	}
	return core.Template{}, errNoTemplate(ref)
}

func errNoTemplate(ref string) error {
	return core.Errorf(core.NotFound, "there is no template %.140q; %s lists them", ref,
		core.Phrase{API: "emberbox template ls, or GET /templates,", CLI: "emberbox template ls", Page: "the Templates page"})
}

// withSystem returns a team's stored templates and all the system's, whether or not the team has built those.
func (c *catalog) withSystem(teamID string, stored []core.Template) []core.Template {
	var all []core.Template
	systemRows := map[string]core.Template{}
	for _, t := range stored {
		if t.Owner == core.SystemTemplate {
			systemRows[t.Name] = t
		} else {
			all = append(all, t)
		}
	}
	for _, present := range recipe.System {
		all = append(all, c.system(teamID, present, systemRows[present.Name]))
	}
	return all
}

// checkCount refuses a new template if its team has all that it may have with that owner. The caller holds the lock.
func (c *catalog) checkCount(ctx context.Context, t core.Template) error {
	all, err := c.db.Templates.List(ctx, t.TeamID)
	if err != nil {
		return err
	}
	others := 0
	for _, other := range all {
		if other.Owner == t.Owner && other.ID != t.ID {
			others++
		}
	}
	if others >= core.MaxTemplates {
		return core.Errorf(core.TooManyTemplates,
			"a team may have %d templates with the owner %q; delete some", core.MaxTemplates, t.Owner)
	}
	return nil
}

// drop deletes a template with its builds, and their files on this host. The caller holds the lock.
func (c *catalog) drop(ctx context.Context, t core.Template) error {
	builds, _, err := c.db.Builds.List(ctx, t.ID, core.Page{})
	if err != nil {
		return err
	}
	if err := c.db.Templates.Delete(ctx, t.ID); err != nil {
		return err
	}
	for _, b := range builds {
		c.disks.drop(b.ID)
		c.disks.store.Discard(store.Builds, b.ID)
	}
	return nil
}

// record stores an event about a template, and wakes those who wait for the template to change.
func (c *catalog) record(ctx context.Context, actor core.Actor, action core.Action, t core.Template) {
	c.feed.NoteEvent(ctx, t.ID, eventAbout(t, actor, action))
}

func eventAbout(t core.Template, actor core.Actor, action core.Action) core.Event {
	event := core.NewEvent(actor, action, "template_id", t.ID, "name", t.Name, "build_id", t.Latest.ID)
	if t.Owner == core.CachedTemplate {
		event.Details["title"] = t.Title()
	}
	return event
}
