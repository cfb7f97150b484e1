package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
)

// openGateway gives a new stint its way out, and its variables. If those cannot be read, it is closed.
func (s *Service) openGateway(st *stint) {
	ctx := context.WithoutCancel(st.ctx)
	book, err := s.db.AddressBook(ctx, st.sandbox.ID)
	st.gateway = s.egress.NewGateway(st.sandbox.ID, st.machine.Outlet(), book)
	st.env.Store(&st.sandbox.Env)
	s.policies.Lock()
	defer s.policies.Unlock()
	s.gateways[st.sandbox.ID] = st
	logFailure(errors.Join(err, s.loadPolicy(ctx, st)), "open a sandbox's network", "sandbox", st.sandbox.ID)
	st.gateway.Start()
}

func (s *Service) closeGateway(st *stint) {
	s.policies.Lock()
	if s.gateways[st.sandbox.ID] == st {
		delete(s.gateways, st.sandbox.ID)
	}
	s.policies.Unlock()
	st.gateway.Close()
}

// applyPolicies gives running sandboxes the rules and keys that the database has for them now.
func (s *Service) applyPolicies(ctx context.Context, sandboxIDs ...string) (err error) {
	s.policies.Lock()
	defer s.policies.Unlock()
	for _, id := range sandboxIDs {
		if st := s.gateways[id]; st != nil {
			err = errors.Join(err, s.loadPolicy(ctx, st))
		}
	}
	return err
}

func (s *Service) loadPolicy(ctx context.Context, st *stint) error {
	sb, sandboxErr := s.db.Sandbox(ctx, st.sandbox.TeamID, st.sandbox.ID)
	set, rulesErr := rules.Parse(sb.Network, AgentRules(sb)...)
	bindings, err := s.db.Bindings(ctx, sb.ID)
	keys := make([]secrets.Key, len(bindings))
	for i, binding := range bindings {
		if keys[i].Binding = binding; binding.Secret.Revoked {
			continue
		}
		value, valueErr := s.secretValue(ctx, binding.Secret.ID)
		// It has been revoked since its row was read.
		if keys[i].SecretValue, keys[i].Secret.Revoked = value, core.IsNotFound(valueErr); !keys[i].Secret.Revoked {
			err = errors.Join(err, valueErr)
		}
	}
	if err := errors.Join(sandboxErr, rulesErr, err); err != nil {
		st.gateway.Set(rules.Closed, nil)
		return err
	}
	st.gateway.Set(set, keys)
	st.env.Store(new(envOf(sb, bindings)))
	return nil
}

// setNetwork stores a locked sandbox's rules, and has cut what they refuse when it returns.
func (s *Service) setNetwork(ctx context.Context, sb *core.Sandbox, network core.Network) error {
	if err := checkWidening(sb.By, network, sb.Network); err != nil {
		return err
	}
	summary := func(list []string) string { return fmt.Sprintf("%.1000s", strings.Join(list, ", ")) }
	sb.Network, sb.Agent.AllowOut = network, rules.Beside(network, sb.Agent.AllowOut)
	sb.Record(core.DidChangeNetwork, "allow_out", summary(network.AllowOut), "deny_out", summary(network.DenyOut))
	if err := s.db.SetNetwork(ctx, sb); err != nil {
		return err
	}
	return s.applyPolicies(ctx, sb.ID)
}

// replaceNetwork is setNetwork for rules that are given whole. Whoever shuts a sandbox that way means its agent too.
func (s *Service) replaceNetwork(ctx context.Context, sb *core.Sandbox, network core.Network) error {
	if rules.Shuts(network) && !rules.Shuts(sb.Network) {
		sb.Agent.AllowOut = nil
	}
	return s.setNetwork(ctx, sb, network)
}

func checkWidening(actor core.Actor, next, old core.Network) error {
	if actor.Restricted && !rules.Within(next, old) {
		return core.Errorf(core.Forbidden, "this key is restricted: these rules could let out what the present ones refuse, if only lookups, and its new sandboxes start closed; fork a sandbox that has the rules, or ask somebody in the team")
	}
	return nil
}

// Allow adds rules to an active or paused sandbox's allow list, and returns all its rules.
func (s *Service) Allow(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, texts, func(sb *core.Sandbox) (core.Network, error) { return rules.Allow(sb.Network, texts) })
}

// Deny takes rules out of the allow list or its agent's, or adds addresses to the deny list.
func (s *Service) Deny(ctx context.Context, actor core.Actor, id string, texts []string) (core.Network, error) {
	return s.editNetwork(ctx, actor, id, texts, func(sb *core.Sandbox) (network core.Network, err error) {
		network, sb.Agent.AllowOut, err = rules.DenyBeside(sb.Network, sb.Agent.AllowOut, texts)
		return network, err
	})
}

// ReplaceRules gives an active or paused sandbox the lists that are not nil, in place of its own.
func (s *Service) ReplaceRules(ctx context.Context, actor core.Actor, id string, given core.Network) error {
	return s.change(ctx, actor, id, func(ctx context.Context, sb *core.Sandbox) error {
		if given.AllowOut == nil {
			given.AllowOut = sb.Network.AllowOut
		}
		if given.DenyOut == nil {
			given.DenyOut = sb.Network.DenyOut
		}
		network, err := rules.Clean(given)
		if err := cmp.Or(err, activeOrPaused(sb)); err != nil {
			return err
		}
		return s.replaceNetwork(ctx, sb, network)
	})
}

func (s *Service) editNetwork(ctx context.Context, actor core.Actor, id string, texts []string, edit func(*core.Sandbox) (core.Network, error)) (core.Network, error) {
	if err := core.CheckRange("the number of rules", len(texts), 1, rules.MaxRules); err != nil {
		return core.Network{}, err
	}
	sb, err := s.changeAndGet(ctx, actor, id, func(ctx context.Context, sb *core.Sandbox) error {
		if err := activeOrPaused(sb); err != nil {
			return err
		}
		network, err := edit(sb)
		if err != nil {
			return err
		}
		return s.setNetwork(ctx, sb, network)
	})
	return sb.Network, err
}

// NetworkLog returns rows of a sandbox's network log, which outlives it.
func (s *Service) NetworkLog(ctx context.Context, actor core.Actor, filter core.NetworkFilter) ([]core.NetworkEvent, error) {
	if _, err := s.db.Sandbox(ctx, actor.TeamID, filter.SandboxID); err != nil {
		return nil, err
	}
	return s.networkEvents(ctx, filter)
}

func (s *Service) networkEvents(ctx context.Context, filter core.NetworkFilter) ([]core.NetworkEvent, error) {
	s.flushNetworkLog()
	return s.db.NetworkEvents(ctx, filter)
}

// flushNetworkLog fails no call: what has been stored is still worth reading when the disk is full.
func (s *Service) flushNetworkLog() { logFailure(s.egress.Log.Flush(), "store the network log") }

// ReadNetworkLog passes on a sandbox's rows, oldest first. With follow it waits
// for more, until the sandbox is deleted or ctx is done.
func (s *Service) ReadNetworkLog(ctx context.Context, actor core.Actor, filter core.NetworkFilter, follow bool, take func(core.NetworkEvent) error) error {
	filter.Ascending, filter.Limit = true, core.MaxPageSize
	for {
		stored, changed := s.egress.Log.Stored(), s.changes.of(filter.SandboxID).next()
		sb, err := s.db.Sandbox(ctx, actor.TeamID, filter.SandboxID)
		if err != nil {
			return err
		}
		// A follower leaves rows to be stored in batches.
		read, ends := s.db.NetworkEvents, !follow || sb.Status == core.Deleted && s.currentStint(sb.ID) == nil
		if ends {
			read = s.networkEvents
		}
		events, err := read(ctx, filter)
		for _, event := range events {
			if filter.AfterID = event.ID; err == nil {
				err = take(event)
			}
		}
		if err != nil || ends && len(events) < filter.Limit {
			return err
		}
		if len(events) < filter.Limit {
			if err := either(ctx, stored, changed); err != nil {
				return err
			}
		}
	}
}
