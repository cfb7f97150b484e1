package router

import (
	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/fleet"
	"emberbox/fleet/link"
	"emberbox/fleet/route"
	"emberbox/template/oci"
)

// isUploaded reports whether an image, as a caller has written it, is one that the team has uploaded.
func isUploaded(image string) bool {
	clean, err := oci.CleanReference(image)
	return err == nil && oci.IsUploaded(clean)
}

// needsUploads reports whether a spec must be read and built where the team's uploads are. A Dockerfile is built
// there too, so that the team has one builder, with one cache.
func needsUploads(spec *core.BuildSpec) bool {
	return spec != nil && (isUploaded(spec.From) || spec.Context != "" || spec.Dockerfile != nil)
}

func (q *request) createTemplate(spec core.TemplateSpec) (*link.Hop, error) {
	if needsUploads(&spec.Build) {
		return q.layers()
	}
	t, err := q.config.Templates.PlanCreate(q.ctx, q.actor, spec)
	if err != nil {
		return refused(err)
	}
	return q.placeBuild(t)
}

func (q *request) rebuildTemplate(target route.RebuildTemplate) (*link.Hop, error) {
	// A system template may have no row.
	present, err := q.config.DB.Templates.Get(q.ctx, q.actor.TeamID, core.CleanTemplateName(target.Template))
	if err != nil && !core.IsNotFound(err) {
		return nil, err
	}
	if next := target.Change.Over(present.Spec); needsUploads(&next) {
		return q.layers()
	}
	t, err := q.config.Templates.PlanRebuild(q.ctx, q.actor, target.Template, target.Change)
	if err != nil {
		return refused(err)
	}
	if t.Latest.Open() {
		return nil, nil // no build will start
	}
	return q.placeBuild(t)
}

func (q *request) placeBuild(t core.Template) (*link.Hop, error) {
	if t.Spec.FromSnapshot != "" {
		return q.toSnapshotsFiles(t.Spec.FromSnapshot)
	}
	return q.place(fleet.Need{MemoryMiB: t.Size.MemoryMiB})
}

func (q *request) watchBuild(target route.WatchBuild) (*link.Hop, error) {
	build, err := q.config.Templates.Build(q.ctx, q.actor, target.Template, target.Build)
	if err != nil {
		return refused(err)
	}
	return q.prefer(build.Node)
}

func (q *request) cancelBuild(target route.CancelBuild) (*link.Hop, error) {
	build, err := q.config.Templates.Build(q.ctx, q.actor, target.Template, target.Build)
	if err != nil {
		return refused(err)
	}
	if !build.Open() || build.Node == "" {
		return nil, nil
	}
	return q.to(build.Node, "the build")
}

// layers returns the hop to the node that keeps the images which the actor's team has uploaded.
// That is the same node for as long as it is ready.
func (q *request) layers() (*link.Hop, error) {
	if err := confine.CheckImages(q.actor); err != nil {
		return refused(err)
	}
	if !q.canGoOn() {
		return nil, nil
	}
	database := q.config.DB
	setting := "layers " + q.actor.TeamID
	unlock, err := database.Lock(q.ctx, setting)
	if err != nil {
		return nil, err
	}
	defer unlock()
	keeperID, err := database.Settings.Get(q.ctx, setting)
	if err != nil {
		return nil, err
	}
	keeper, err := database.Nodes.Get(q.ctx, keeperID)
	if err != nil && !core.IsNotFound(err) {
		return nil, err
	}
	if keeper.State == core.NodeReady {
		return q.to(keeperID, "what the team has uploaded")
	}
	if hop, err := q.place(fleet.Need{}); err != nil || hop != nil {
		return hop, err
	}
	return nil, database.Settings.Set(q.ctx, setting, q.config.Self)
}
