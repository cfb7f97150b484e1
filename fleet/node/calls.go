package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/fleet/link"
	"emberbox/fleet/route"
	"emberbox/sandbox"
)

// confirmLimit is how long a change of keys or rights waits for another node to say that it holds there.
const confirmLimit = 15 * time.Second

// caller makes calls between nodes, and performs them. It is the policy.Peers.
type caller struct{ *common }

// do has a task done to a sandbox, on whichever node should do it.
func (c *caller) do(ctx context.Context, actor core.Actor, task core.Task, id string) error {
	return c.perform(ctx, new(link.Trip), core.NodeCall{Task: task, Actor: actor, Sandboxes: []string{id}})
}

// perform believes a call's actor. It routes a call for one sandbox as it would a request.
func (c *caller) perform(ctx context.Context, trip *link.Trip, call core.NodeCall) error {
	switch call.Task {
	case core.ReviewTask:
		return c.all.Accounts.Review(ctx)
	case core.PoliciesTask:
		return c.all.Policies.Apply(context.WithoutCancel(ctx), call.Sandboxes...)
	case core.PauseTask, core.DeleteTask:
		id := call.Sandboxes[0]
		return c.router.Call(ctx, trip, call, route.StopSandbox{ID: id}, func() error {
			return c.all.DoHere(ctx, call.Actor, call.Task, id)
		})
	case core.ActivateTask:
		id := call.Sandboxes[0]
		return c.router.Call(ctx, trip, call, route.WakeSandbox{ID: id}, func() error {
			return c.all.DoHere(ctx, call.Actor, call.Task, id)
		})
	case core.ReviveTask:
		id := call.Sandboxes[0]
		return c.router.Call(ctx, trip, call, route.WakeSandbox{ID: id}, func() error {
			return c.all.Sandboxes.Change(ctx, call.Actor, id, resumeIfWanted)
		})
	}
	return core.Errorf(core.Unsupported, "node %s does not know the task %q; upgrade it", c.member.Name(c.self), call.Task)
}

func resumeIfWanted(ctx context.Context, sb *sandbox.Locked) error {
	if !sb.ShouldRun || sb.Status != core.Paused {
		return nil
	}
	return sb.Resume(ctx)
}

// withRevival runs f while no other node, and nothing else on this one, revives a sandbox.
// Without that, two nodes might each fetch it. The lock comes before the sandbox's gate.
func (c *caller) withRevival(id string, f func() error) error {
	unlock, err := c.db.Lock(c.life(), "revive "+id)
	if err != nil {
		return err
	}
	defer unlock()
	return f()
}

// revive resumes an unowned sandbox that should run, on the node that suits it best. It must be called withRevival.
func (c *caller) revive(seen core.Sandbox, cause core.Cause) error {
	sb, err := c.db.Sandboxes.Get(c.life(), seen.TeamID, seen.ID)
	if err != nil || !sb.ShouldRun {
		return err
	}
	return c.do(c.life(), core.Server(sb.TeamID, cause), core.ReviveTask, sb.ID)
}

// reviveUnowned finishes, in the background, what an operator began with a drain or by declaring a node lost.
func (c *caller) reviveUnowned() {
	c.all.Jobs.Once("revive sandboxes", func() error {
		unowned, err := c.db.Sandboxes.Wakeful(c.life(), "")
		if err != nil {
			return err
		}
		return aFewAtOnce(unowned, func(sb core.Sandbox) error {
			return c.withRevival(sb.ID, func() error { return sandbox.IgnoreGone(c.revive(sb, core.ByHost)) })
		})
	})
}

// confirm makes a call to each other node that callFor has one for, side by side. It returns the nodes that did not
// say that they had performed theirs. Those catch up when they can.
func (c *caller) confirm(ctx context.Context, callFor func(core.Node) *core.NodeCall) (silent []core.Node, err error) {
	ctx, cancel := context.WithTimeout(ctx, confirmLimit)
	defer cancel()
	nodes, err := c.db.Nodes.List(ctx)
	if err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, node := range nodes {
		call := callFor(node)
		if call == nil || node.ID == c.self || node.State == core.NodeLost {
			continue
		}
		asking.Go(func() {
			err := c.member.Link.Ask(ctx, node, *call)
			if err == nil {
				return
			}
			slog.Warn("a node did not confirm a change", "node", node.Name, "task", call.Task, "error", err)
			c.askToCatchUp(node.ID)
			mu.Lock()
			defer mu.Unlock()
			silent = append(silent, node)
		})
	}
	asking.Wait()
	return silent, nil
}

// ApplySecret implements policy.Peers.
func (c *caller) ApplySecret(ctx context.Context, secret core.Secret, sandboxesByNode map[string][]string) error {
	silent, err := c.confirm(ctx, func(node core.Node) *core.NodeCall {
		if sandboxesByNode[node.ID] == nil {
			return nil
		}
		return &core.NodeCall{Task: core.PoliciesTask, Sandboxes: sandboxesByNode[node.ID]}
	})
	if err != nil || len(silent) == 0 {
		return err
	}
	return core.Errorf(core.NodeUnavailable, "the change to %s is saved, but node %s has not confirmed it, "+
		"and its sandboxes may use the old value until it is back; to prevent that, revoke the key at its provider",
		secret.Name, silent[0].Name)
}

// reviewEverywhere cuts, on the other nodes, the streams of whoever has just been shut out.
// A node that is down is not asked, since it lets nobody in.
func (c *caller) reviewEverywhere(ctx context.Context) error {
	silent, err := c.confirm(ctx, func(node core.Node) *core.NodeCall {
		if !node.Up {
			return nil
		}
		return &core.NodeCall{Task: core.ReviewTask}
	})
	if err != nil || len(silent) == 0 {
		return err
	}
	return core.Errorf(core.NodeUnavailable, "the change is saved, and holds for every new call, "+
		"but node %s has not confirmed that it has cut the streams that were open there", silent[0].Name)
}
