package template

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
	"emberbox/sandbox/files"
	"emberbox/template/oci"
	"emberbox/vm/store"
)

// collectInterval is also how long the disk of a replaced build waits for the sandboxes that were starting from it.
const collectInterval = 15 * time.Minute

// collector removes what can be made again, once it has been unused for long enough.
// No sandbox or snapshot depends on any of that.
type collector struct {
	db         *db.DB
	store      files.Store
	jobs       *jobs.Runner
	peers      Peers
	catalog    *catalog
	disks      *disks
	images     *images
	keepUnused time.Duration
}

// cutoffs are the times before which a thing must have been used last, to be removed.
type cutoffs struct {
	unused   time.Time // for cached templates, layers, packages and warm images
	replaced time.Time // for a disk that is no template's ready build
}

// run collects at intervals until the server stops.
func (c *collector) run() {
	interval := min(collectInterval, c.keepUnused)
	for c.jobs.Sleep(c.jobs.Life, interval) {
		now := c.jobs.Clock.Now()
		err := c.collect(c.jobs.Life, cutoffs{unused: now.Add(-c.keepUnused), replaced: now.Add(-interval)})
		jobs.LogFailure(err, "collect what is unused")
	}
}

func (c *collector) collect(ctx context.Context, before cutoffs) error {
	unlock, err := c.catalog.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	templates, err := c.db.Templates.List(ctx, "")
	if err != nil {
		return err
	}
	buildIDs, err := c.db.Builds.IDs(ctx)
	if err != nil {
		return err
	}
	before = before.sparingOpenBuilds(templates)
	kept := c.evictUnused(ctx, templates, before.unused)

	// A failure in one area must not keep the others from being cleared.
	return errors.Join(
		c.removeReplacedDisks(kept, before.replaced),
		c.removeUnusedLayers(kept, before),
		c.removeUnusedStages(kept, before),
		c.removeWarmImagesOfDeletedTeams(ctx),
		c.removeIf(store.Builds, func(id string) bool { return !slices.Contains(buildIDs, id) }),
		c.removeIf(store.Packages, func(name string) bool {
			return c.store.Touched(store.Packages, name).Before(before.unused)
		}),
		c.removeIf(store.Images, func(name string) bool { return c.isUnusedWarmImage(name, before.unused) }),
	)
}

// sparingOpenBuilds moves the cutoffs back to the start of the oldest open build.
// A build uses its parent, its layers and its agent's package long after it has touched them.
func (c cutoffs) sparingOpenBuilds(templates []core.Template) cutoffs {
	for _, t := range templates {
		if !t.Latest.Open() {
			continue
		}
		began := t.Latest.CreatedAt.Add(-time.Second) // files' times lag the clock
		if began.Before(c.unused) {
			c.unused = began
		}
		if began.Before(c.replaced) {
			c.replaced = began
		}
	}
	return c
}

// evictUnused evicts the cached templates that were last used before a time, and returns the templates that are left.
func (c *collector) evictUnused(ctx context.Context, templates []core.Template, before time.Time) []core.Template {
	var kept []core.Template
	for _, t := range templates {
		evicted := false
		if c.lastUse(ctx, t).Before(before) {
			evicted = c.evict(ctx, t)
		}
		if !evicted {
			kept = append(kept, t)
		}
	}
	return kept
}

func (c *collector) removeReplacedDisks(templates []core.Template, before time.Time) error {
	ready := map[string]bool{}
	for _, t := range templates {
		ready[t.Ready.ID] = true
	}
	buildIDs, err := c.store.Names(store.Templates)
	for _, id := range buildIDs {
		if !ready[id] && c.store.Touched(store.Templates, id).Before(before) {
			c.disks.drop(id)
		}
	}
	return err
}

// removeUnusedStages bounds the step cache. It keeps the stages of each template's ready and latest builds,
// for as long as builds use them.
func (c *collector) removeUnusedStages(templates []core.Template, before cutoffs) error {
	current := map[string]bool{}
	for _, t := range templates {
		for _, name := range slices.Concat(t.Ready.Stages, t.Latest.Stages) {
			current[name] = true
		}
	}
	return c.removeIf(store.Stages, func(name string) bool {
		if current[name] {
			return c.store.Touched(store.Stages, name).Before(before.unused)
		}
		return c.store.Touched(store.Stages, name).Before(before.replaced)
	})
}

// removeUnusedLayers also bounds each team's cache. It spares the images and contexts that were uploaded for templates,
// since no registry can give those again.
func (c *collector) removeUnusedLayers(templates []core.Template, before cutoffs) error {
	uploads := map[string][]string{} // by team
	for _, t := range templates {
		if oci.IsUploaded(t.Spec.From) {
			uploads[t.TeamID] = append(uploads[t.TeamID], t.Spec.From)
		}
		if t.Spec.Context != "" {
			uploads[t.TeamID] = append(uploads[t.TeamID], t.Spec.Context)
		}
	}
	teamIDs, err := c.store.Names(store.Layers)
	for _, teamID := range teamIDs {
		cache := c.images.layers(teamID)
		collectErr := cache.Collect(before.unused, uploads[teamID])
		trimErr := cache.Trim(oci.MaxCacheBytes, before.replaced, uploads[teamID])
		err = errors.Join(err, collectErr, trimErr)
	}
	return err
}

// isUnusedWarmImage never holds for the base template at the default size, so that a plain create stays quick.
func (c *collector) isUnusedWarmImage(name string, before time.Time) bool {
	if !strings.HasPrefix(name, files.WarmPrefix) || strings.HasSuffix(name, warmSuffix(baseBuildID, core.DefaultSize)) {
		return false
	}
	return c.store.Touched(store.Images, name).Before(before)
}

func (c *collector) removeIf(area store.Area, unwanted func(name string) bool) error {
	names, err := c.store.Names(area)
	for _, name := range names {
		if unwanted(name) {
			c.store.Discard(area, name)
		}
	}
	return err
}

// lastUse returns when a template was last made, built or used on any node, and tells the peers of this host's last use.
func (c *collector) lastUse(ctx context.Context, t core.Template) time.Time {
	used, err := c.peers.ShareUse(ctx, t.Ready.ID, c.store.Touched(store.Templates, t.Ready.ID))
	if err != nil {
		return c.jobs.Clock.Now() // another node may be using it
	}
	return slices.MaxFunc([]time.Time{t.CreatedAt, t.Latest.EndedAt, used}, time.Time.Compare)
}

// evict drops a template if it is a cached one that nothing is waiting for, and reports whether it did.
// The caller holds the templates' lock.
func (c *collector) evict(ctx context.Context, t core.Template) bool {
	if t.Owner != core.CachedTemplate || t.Latest.Open() {
		return false
	}
	starting, err := c.db.Templates.CountUsers(ctx, t.ID, core.Starting)
	if err != nil || starting > 0 {
		jobs.LogFailure(err, "collect a template", "template", t.ID)
		return false
	}
	err = c.catalog.drop(ctx, t)
	jobs.LogFailure(err, "collect a template", "template", t.ID)
	return err == nil
}

// evictOldest evicts the least recently used of a team's cached templates that can go, and reports whether there was
// one. The caller holds the templates' lock.
func (c *collector) evictOldest(ctx context.Context, teamID string) bool {
	all, err := c.db.Templates.List(ctx, teamID)
	jobs.LogFailure(err, "list templates")
	used := map[string]time.Time{}
	for _, t := range all {
		used[t.ID] = c.lastUse(ctx, t)
	}
	slices.SortFunc(all, func(a, b core.Template) int { return used[a.ID].Compare(used[b.ID]) })
	for _, t := range all {
		if evicted := c.evict(ctx, t); evicted {
			return true
		}
	}
	return false
}
