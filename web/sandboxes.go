package web

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/edge"
	"emberbox/services"
	"emberbox/web/view/sandboxview"
)

// bulkWorkers is how many sandboxes a bulk action works on at once.
const bulkWorkers = 4

// sandboxListPages serve the list of sandboxes, and what can be done to several of them at once.
type sandboxListPages struct {
	sandboxes *sandbox.Service
	cluster   services.Cluster
}

func (p sandboxListPages) show(r *request) (err error) {
	var list sandboxview.Listing
	if list.Sandboxes, list.Total, err = p.sandboxes.List(r.ctx, r.Actor, sandboxFilter(r)); err != nil {
		return err
	}
	if list.Counts, err = p.sandboxes.Counts(r.ctx, r.Actor); err != nil {
		return err
	}
	if list.Capacity, err = p.cluster.Capacity(); err != nil {
		return err
	}
	return r.render(sandboxview.List(r.Page, list), nil)
}

func sandboxFilter(r *request) core.SandboxFilter {
	filter := core.SandboxFilter{Page: r.page(), Sort: r.text("sort"), Search: r.text("q")}
	filter.Ascending = filter.Sort == "name" || filter.Sort == "status" || filter.Sort == "oldest"
	if status := core.Status(r.text("status")); slices.Contains(core.Statuses, status) {
		filter.Statuses = []core.Status{status}
	}
	return filter
}

// bulkTasks are the bulk actions, by the word that reports them as done.
var bulkTasks = map[string]core.Task{"Paused": core.PauseTask, "Resumed": core.ActivateTask, "Deleted": core.DeleteTask}

// bulk tries every sandbox, whatever becomes of the others, and goes on if the page is left.
func (p sandboxListPages) bulk(r *request) error {
	verb := r.text("action")
	ids := r.all("id")
	task, known := bulkTasks[verb]
	if !known || len(ids) < 1 || len(ids) > core.MaxPageSize {
		return core.Errorf(core.BadRequest, "choose an action, and 1 to %d sandboxes", core.MaxPageSize)
	}
	var succeeded atomic.Int32
	var group errgroup.Group
	group.SetLimit(bulkWorkers)
	for _, id := range ids {
		group.Go(func() error {
			if err := p.do(context.WithoutCancel(r.ctx), r.Actor, task, core.CleanID(id)); err != nil {
				return err
			}
			succeeded.Add(1)
			return nil
		})
	}
	first := group.Wait()
	summary := fmt.Sprintf("%s %d of %d", verb, succeeded.Load(), len(ids))
	if first != nil {
		_, public := edge.Refusal(r.raw, first)
		return core.Errorf(public.Code, "%s: %s", summary, public.Message)
	}
	return r.done(nil, "%s.", summary)
}

// do performs a task on one sandbox. Pausing a sandbox that is paused already counts as a success.
func (p sandboxListPages) do(ctx context.Context, actor core.Actor, task core.Task, id string) error {
	err := p.cluster.Do(ctx, actor, task, id)
	if task == core.PauseTask && core.CodeOf(err) == core.Conflict {
		if sb, _ := p.sandboxes.Get(ctx, actor, id); sb.Status == core.Paused {
			return nil
		}
	}
	return err
}
