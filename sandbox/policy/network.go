package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/egress/rules"
)

// setNetwork stores a sandbox's rules, if its editor may choose them.
func (s *Service) setNetwork(ctx context.Context, sb *core.Edit, network core.Network) error {
	if err := s.guard.CheckRules(ctx, sb.By, sb.Sandbox, network); err != nil {
		return err
	}
	summary := func(list []string) string { return fmt.Sprintf("%.1000s", strings.Join(list, ", ")) }
	old := sb.Network
	sb.Network = network
	sb.Agent.AllowOut = rules.Beside(network, sb.Agent.AllowOut)
	sb.Record(core.DidChangeNetwork, "allow_out", summary(network.AllowOut), "deny_out", summary(network.DenyOut),
		"old_allow_out", summary(old.AllowOut), "old_deny_out", summary(old.DenyOut))
	return s.db.Sandboxes.SetNetwork(ctx, sb)
}

// replaceNetwork is setNetwork for rules that are given whole. Whoever shuts a sandbox that way means its agent too.
func (s *Service) replaceNetwork(ctx context.Context, sb *core.Edit, network core.Network) error {
	if rules.Shuts(network) && !rules.Shuts(sb.Network) {
		sb.Agent.AllowOut = nil
	}
	return s.setNetwork(ctx, sb, network)
}

// Allow adds rules to an active or paused sandbox's allow list, and returns all its rules.
func (s *Service) Allow(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, len(texts), func(sb *core.Sandbox) (core.Network, error) {
		network, err := rules.Allow(sb.Network, texts)
		if err != nil {
			return network, err
		}
		return rules.Enter(network, sb.Network)
	})
}

// Deny takes rules out of the allow list or the agent's, or adds addresses to the deny list.
func (s *Service) Deny(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, len(texts), func(sb *core.Sandbox) (network core.Network, err error) {
		network, sb.Agent.AllowOut, err = rules.DenyBeside(sb.Network, sb.Agent.AllowOut, texts)
		return network, err
	})
}

// Remove takes rules out of the allow list or the deny list, whether or not that changes what the sandbox can reach.
func (s *Service) Remove(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, len(texts), func(sb *core.Sandbox) (core.Network, error) {
		return rules.Remove(sb.Network, texts)
	})
}

// Lock gives an active or paused sandbox an allow list in place of its own. An empty one closes all but its agent's model.
func (s *Service) Lock(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, max(len(texts), 1), func(sb *core.Sandbox) (core.Network, error) {
		if texts == nil {
			return core.Network{}, core.Errorf(core.BadRequest, "rules is required; to close the network, give an empty list")
		}
		network := core.Network{AllowOut: texts, DenyOut: sb.Network.DenyOut}
		if len(texts) == 0 && !slices.Contains(network.DenyOut, rules.Everywhere) {
			network.DenyOut = append(network.DenyOut, rules.Everywhere)
		}
		network, err := rules.Enter(network, sb.Network)
		if err == nil && !rules.Restricts(network) {
			err = core.Errorf(core.BadRequest, "these rules would leave the network open; list the hosts to allow, or none")
		}
		return network, err
	})
}

type networkEdit func(*core.Sandbox) (core.Network, error)

func (s *Service) editNetwork(
	ctx context.Context, actor core.Actor, id string, count int, edit networkEdit,
) (core.Network, error) {
	if err := core.CheckRange("the number of rules", count, 1, rules.MaxRules); err != nil {
		return core.Network{}, err
	}
	var network core.Network
	err := s.change(ctx, actor, id, func(ctx context.Context, sb *core.Edit) (err error) {
		if network, err = edit(&sb.Sandbox); err != nil {
			return err
		}
		return s.setNetwork(ctx, sb, network)
	})
	return network, err
}

// ReplaceRules gives an active or paused sandbox the lists that are not nil, in place of its own.
func (s *Service) ReplaceRules(ctx context.Context, actor core.Actor, id string, given core.Network) error {
	return s.change(ctx, actor, id, func(ctx context.Context, sb *core.Edit) error {
		if given.AllowOut == nil {
			given.AllowOut = sb.Network.AllowOut
		}
		if given.DenyOut == nil {
			given.DenyOut = sb.Network.DenyOut
		}
		network, err := rules.Enter(given, sb.Network)
		if err != nil {
			return err
		}
		return s.replaceNetwork(ctx, sb, network)
	})
}
