package sandbox

import (
	"cmp"
	"context"
	"encoding/json"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/sandbox/confine"
)

// Update changes a sandbox's settings, in any status, or the rules of an active one.
func (s *Service) Update(ctx context.Context, actor core.Actor, id string, update core.SandboxUpdate) error {
	if err := cmp.Or(actor.Require(core.Member), update.Clean()); err != nil {
		return err
	}
	if _, err := s.Sandbox(ctx, actor, id); err != nil {
		return err
	}
	if err := confine.CheckAccess(actor, update.PreviewAccess); err != nil {
		return err
	}
	if update.Network != nil {
		network, err := rules.Clean(*update.Network)
		if update.Network = &network; err != nil {
			return err
		}
	} else if update.TimersUpdate == (core.TimersUpdate{}) {
		return s.updateSettings(ctx, actor, id, update)
	}
	// A timer that is firing finishes first, and the next sees the change.
	return s.change(ctx, actor, id, func(ctx context.Context, sb *core.Sandbox) error {
		if update.Network != nil {
			if sb.Status != core.Active {
				return core.Errorf(core.Conflict, "%v; a paused one's rules can be changed with POST /sandboxes/{id}/network/allow and /deny", wrongStatus(sb, "active"))
			}
			if err := s.replaceNetwork(ctx, sb, *update.Network); err != nil {
				return err
			}
		}
		err := s.updateSettings(ctx, actor, id, update)
		if st := s.currentStint(id); err == nil && st != nil && update.Idle.Given {
			st.idle.reset(update.Idle.Value)
		}
		return err
	})
}

func (s *Service) updateSettings(ctx context.Context, actor core.Actor, id string, update core.SandboxUpdate) error {
	if err := s.db.UpdateSandbox(ctx, actor.TeamID, id, update); err != nil {
		return err
	}
	// New rules have an event of their own, and metadata is the clients' business.
	var details []string
	if update.Name != nil {
		details = append(details, "name", *update.Name)
	}
	if update.PreviewAccess != nil {
		details = append(details, "preview_access", string(*update.PreviewAccess))
	}
	if timers, _ := json.Marshal(update.TimersUpdate); string(timers) != "{}" {
		details = append(details, "timers", string(timers))
	}
	sb, err := s.db.Sandbox(ctx, actor.TeamID, id)
	if err == nil && details != nil {
		s.note(ctx, sb, actor, core.DidUpdate, details...)
	}
	return err
}
