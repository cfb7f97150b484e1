package template

import (
	"cmp"
	"context"

	"emberbox/core"
)

// built returns a template once this host has its disk. It fetches the disk from a peer, or else builds it.
func (b *builder) built(ctx context.Context, teamID, ref string) (core.Template, error) {
	for {
		t, err := b.catalog.find(ctx, teamID, ref)
		if err != nil {
			return core.Template{}, err
		}
		if t.Ready.ID != "" && !b.disks.touch(t) {
			if err := b.peers.FetchDisk(ctx, t); err != nil {
				return core.Template{}, err
			}
		}
		if b.disks.touch(t) {
			return t, nil
		}
		if err := b.buildAndWait(ctx, t); err != nil {
			return core.Template{}, err
		}
	}
}

// buildAndWait returns nil once a template that had no disk here has a new ready build, on this host or on another.
func (b *builder) buildAndWait(ctx context.Context, t core.Template) error {
	build, err := b.ensureBuild(ctx, t)
	if err != nil {
		return err
	}
	if build.Open() {
		build, err = b.awaitEnd(ctx, build)
		if err != nil {
			return err
		}
	}
	if build.Status == core.BuildReady {
		return nil
	}
	// A build that a drain has cut short is worth trying again, and the drain's error tells the caller so.
	if err := b.host.CheckNotDraining(); err != nil {
		return err
	}
	return core.Errorf(core.BuildFailed, "%s", core.Advice(
		build.Failure()+core.BuildLogAdvice+"emberbox template logs "+t.Name,
		"the build of "+t.Title()+" failed; its page under Templates says why"))
}

// ensureBuild returns the build that will give a template a disk, or the build that has since the template was seen.
func (b *builder) ensureBuild(ctx context.Context, seen core.Template) (core.Build, error) {
	unlock, err := b.lockToBuild(ctx, seen.TeamID)
	if err != nil {
		return core.Build{}, err
	}
	defer unlock()
	t, err := b.catalog.find(ctx, seen.TeamID, seen.ID)
	if err != nil {
		return core.Build{}, err
	}
	if t.Ready.ID != "" && t.Ready.ID != seen.Ready.ID {
		return t.Ready, nil
	}
	if b.isUnderWay(t.Latest) {
		return t.Latest, nil
	}
	// Its disk is gone, so it has no ready build. Only its spec can keep its layout then.
	if t.Owner == core.TeamTemplate && t.Ready.ID != "" && t.Ready.Product.Defaults.Layout != core.StandardLayout {
		t.Spec.Layout = cmp.Or(t.Spec.Layout, core.SuperserveLayout)
	}
	t.Ready = core.Build{}
	if err := b.start(ctx, &t, "", false); err != nil {
		return core.Build{}, err
	}
	return t.Latest, nil
}

// isUnderWay reports whether some node works on a build. A row also says open if the build's end could not be stored.
func (b *builder) isUnderWay(build core.Build) bool {
	return build.Open() && (b.peers.IsElsewhere(build) || b.find(build.ID) != nil)
}

// awaitEnd returns a build once it has ended.
func (b *builder) awaitEnd(ctx context.Context, build core.Build) (core.Build, error) {
	if open := b.find(build.ID); open != nil {
		if err := open.wait(ctx); err != nil {
			return core.Build{}, err
		}
	}
	var now core.Build
	err := b.feed.Await(ctx, build.TemplateID, func() (done bool, err error) {
		now, err = b.db.Builds.Get(ctx, build.TemplateID, build.ID)
		// A build of this host has ended by now, whatever its row says.
		return !now.Open() || !b.peers.IsElsewhere(build), err
	})
	return now, err
}
