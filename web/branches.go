package web

import (
	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/web/view"
)

// branchesPage is a tab that a deleted sandbox has too, since its snapshots and forks outlive it.
func (d *dashboard) branchesPage(r *request) error {
	roots, whole, err := d.Service.Branches(r.ctx, r.Actor, r.id)
	if err != nil {
		return err
	}
	tree := view.Branches(r.Page, r.id, roots, whole)
	sb, err := d.Service.Sandbox(r.ctx, r.Actor, r.id)
	if core.IsNotFound(err) {
		return r.render(view.Orphans(r.Page, tree), nil)
	}
	if err != nil {
		return err
	}
	return d.frame(r, sb, tree)
}

// comparePage is a frame that asks for the comparison, which boots a VM and so is no GET.
func (d *dashboard) comparePage(r *request) error {
	ids := r.all("id")
	if len(ids) < 1 || len(ids) > sandbox.MaxCompared {
		return core.Errorf(core.BadRequest, "pick up to %d sandboxes under Branches, and compare those", sandbox.MaxCompared)
	}
	first, err := d.Service.Sandbox(r.ctx, r.Actor, core.CleanID(ids[0]))
	return r.render(view.Compare(r.Page, first, ids), err)
}

func (d *dashboard) compare(r *request) error {
	result, err := d.Service.CompareForks(r.ctx, r.Actor, r.all("id"), r.text("path"), r.words("exclude"))
	if err != nil {
		return err
	}
	efforts, err := d.efforts(r, result.Sandboxes)
	return r.render(view.Comparison(r.Page, result, efforts), err)
}
