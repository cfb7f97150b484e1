package confine

import (
	"context"
	"maps"
	"slices"

	"emberbox/core"
	"emberbox/egress/rules"
)

// Source is a snapshot's sandbox as it is now. A deleted one has its last rules, and no secrets.
type Source struct {
	core.Sandbox
	bindings []core.Binding
}

// SourceOf returns the sandbox that a snapshot was taken of.
func (g Guard) SourceOf(ctx context.Context, snapshot core.Snapshot) (source Source, err error) {
	source.Sandbox, err = g.db.Sandboxes.Get(ctx, snapshot.TeamID, snapshot.SandboxID)
	if err != nil {
		return source, err
	}
	source.bindings, err = g.db.Bindings.List(ctx, source.ID)
	return source, err
}

func (s Source) has(secret core.Secret) bool {
	return slices.ContainsFunc(s.bindings, func(b core.Binding) bool { return b.Secret.ID == secret.ID })
}

func (s Source) lacksSecretOf(fork core.Draft) bool {
	return slices.ContainsFunc(fork.NetworkState.Bindings, func(b core.Binding) bool { return !s.has(b.Secret) })
}

func (s Source) lacksModelHostOf(fork core.Draft) bool {
	return slices.ContainsFunc(fork.Agent.AllowOut, func(rule string) bool { return !slices.Contains(s.Agent.AllowOut, rule) })
}

// NarrowFork takes from a restricted actor's fork of a snapshot the rules and secrets that the source has lost since.
func (g Guard) NarrowFork(ctx context.Context, fork *core.Draft, source Source) error {
	if !fork.By.Restricted {
		return nil
	}
	// Deleting a sandbox unbinds all its secrets, which is no sign that anybody wanted them gone.
	var ownSecrets []core.Secret
	if source.Status == core.Deleted {
		governs, err := g.governs(ctx, fork.By, source.ID)
		if err != nil {
			return err
		}
		if governs {
			ownSecrets, err = g.Secrets(ctx, fork.By)
			if err != nil {
				return err
			}
		}
	}
	fork.Network = rules.Narrow(fork.Network, source.Network)
	fork.Agent.AllowOut = slices.DeleteFunc(slices.Clone(fork.Agent.AllowOut), func(rule string) bool {
		return !slices.Contains(source.Agent.AllowOut, rule)
	})
	fork.NetworkState.Bindings = slices.DeleteFunc(slices.Clone(fork.NetworkState.Bindings), func(b core.Binding) bool {
		return !source.has(b.Secret) && !hasSecret(ownSecrets, b.Secret.ID)
	})
	return nil
}

// CheckFork refuses a restricted actor's fork that has been given rules or secrets
// which they could not give its source.
func (g Guard) CheckFork(ctx context.Context, fork core.Draft, source Source) error {
	if err := g.CheckRules(ctx, fork.By, source.Sandbox, fork.Network); err != nil {
		return err
	}
	// A model endpoint that is bound in the fork opens its host.
	if source.lacksSecretOf(fork) || source.lacksModelHostOf(fork) {
		return g.CheckBinding(ctx, fork.By, source.Sandbox)
	}
	return nil
}

// Exceeds reports whether a fork has rules, secrets or variables that its source does not have now.
// Sharing the source gave nobody those.
func Exceeds(fork core.Draft, source Source) bool {
	moreRules := !rules.Within(fork.Network, source.Network)
	return source.lacksSecretOf(fork) || source.lacksModelHostOf(fork) || moreRules || !maps.Equal(fork.Env, source.Env)
}
