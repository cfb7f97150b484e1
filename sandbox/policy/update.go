package policy

import (
	"context"
	"encoding/json"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/sandbox"
)

// Update changes a sandbox's settings, in any status, or the rules of one that has a VM.
// New rules hold at once, even if new timers must then wait for the sandbox's lock.
func (s *Service) Update(ctx context.Context, actor core.Actor, id string, update core.SandboxUpdate) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	seen, err := s.admitUpdate(ctx, actor, id, &update)
	if err != nil {
		return err
	}
	if update.Network != nil {
		// Timers that would be refused must leave the rules as they are.
		if err := s.checkTimers(ctx, seen, update.TimersUpdate); err != nil {
			return err
		}
		if err := s.updateNetwork(ctx, actor, id, *update.Network); err != nil {
			return err
		}
	}
	if update.TimersUpdate == (core.TimersUpdate{}) {
		return s.saveSettings(context.WithoutCancel(ctx), actor, id, update)
	}
	// Under the sandbox's lock, a timer that is firing finishes first, and the next one sees the change.
	return s.sandboxes.Change(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if err := s.checkTimers(ctx, sb.Sandbox, update.TimersUpdate); err != nil {
			return err
		}
		if err := s.saveSettings(ctx, actor, id, update); err != nil {
			return err
		}
		if instance := s.sandboxes.Instance(id); instance != nil && update.Idle.Given {
			instance.SetIdleTimeout(update.Idle.Value)
		}
		return nil
	})
}

// CheckUpdate returns why Update would refuse new settings now, for a caller who has another change to make first.
func (s *Service) CheckUpdate(ctx context.Context, actor core.Actor, id string, update core.SandboxUpdate) error {
	sb, err := s.admitUpdate(ctx, actor, id, &update)
	if err != nil {
		return err
	}
	return s.checkTimers(ctx, sb, update.TimersUpdate)
}

// admitUpdate cleans an update, and returns its sandbox if the actor may ask for it.
func (s *Service) admitUpdate(
	ctx context.Context, actor core.Actor, id string, update *core.SandboxUpdate,
) (core.Sandbox, error) {
	if err := update.Clean(); err != nil {
		return core.Sandbox{}, err
	}
	sb, err := s.sandboxes.Get(ctx, actor, id)
	if err != nil {
		return sb, err
	}
	return sb, confine.CheckAccess(actor, update.PreviewAccess)
}

// checkTimers refuses timers that would delete at once.
func (s *Service) checkTimers(ctx context.Context, sb core.Sandbox, update core.TimersUpdate) (err error) {
	var checkpoints []core.Snapshot
	if update.Checkpoints.Value != nil {
		if checkpoints, err = s.db.Snapshots.SurplusCheckpoints(ctx, sb, 0); err != nil {
			return err
		}
	}
	return update.CheckSpares(sb, len(checkpoints), s.jobs.Clock.Now())
}

func (s *Service) updateNetwork(ctx context.Context, actor core.Actor, id string, given core.Network) error {
	return s.change(ctx, actor, id, func(ctx context.Context, sb *core.Edit) error {
		network, err := rules.Enter(given, sb.Network)
		if err != nil {
			return err
		}
		if sb.Status == core.Paused {
			return core.Errorf(core.Conflict, "%v; a paused one's rules can be changed %s",
				sandbox.WrongStatus(sb.Sandbox, "active"), core.Phrase{
					API: "with POST /sandboxes/{id}/network/allow and /deny", CLI: "with emberbox network", Page: "under Network",
				})
		}
		return s.replaceNetwork(ctx, sb, network)
	})
}

func (s *Service) saveSettings(ctx context.Context, actor core.Actor, id string, update core.SandboxUpdate) error {
	old, err := s.db.Sandboxes.Get(ctx, actor.TeamID, id)
	if err != nil {
		return err
	}
	if err := s.db.Sandboxes.Update(ctx, actor.TeamID, id, update, s.jobs.Clock.Now()); err != nil {
		return err
	}
	details := eventDetails(update)
	if details == nil {
		return nil
	}
	sb, err := s.db.Sandboxes.Get(ctx, actor.TeamID, id)
	if err != nil {
		return err
	}
	if update.Name != nil && old.Name != sb.Name {
		details = append(details, "old_name", old.Name)
	}
	s.feed.Note(ctx, sb, actor, core.DidUpdate, details...)
	return nil
}

// eventDetails leaves out new rules, which have an event of their own, and metadata, which is the clients' business.
func eventDetails(update core.SandboxUpdate) (details []string) {
	if update.Name != nil {
		details = append(details, "name", *update.Name)
	}
	if update.PreviewAccess != nil {
		details = append(details, "preview_access", string(*update.PreviewAccess))
	}
	timers, _ := json.Marshal(update.TimersUpdate) // numbers cannot fail
	if string(timers) != "{}" {
		details = append(details, "timers", string(timers))
	}
	return details
}
