package policy

import (
	"context"
	"maps"
	"slices"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
)

// Equip lays a create's rules, access, variables and secrets over those that a new sandbox has inherited, if any.
func (s *Service) Equip(ctx context.Context, sb *core.Draft, spec core.SandboxSpec) error {
	if spec.Network != nil {
		network, err := rules.Enter(rules.Over(*spec.Network, sb.Network), sb.Network)
		if err != nil {
			return err
		}
		sb.Network = network
		sb.Agent.AllowOut = rules.Beside(network, sb.Agent.AllowOut)
	}
	if err := confine.CheckCredentials(sb.By, spec); err != nil {
		return err
	}
	if spec.PreviewAccess != nil {
		sb.PreviewAccess = *spec.PreviewAccess
	}
	bindings, err := s.requestedBindings(ctx, sb.By, spec)
	if err != nil {
		return err
	}
	for i, binding := range bindings {
		if bindings[i], err = inheritStandIn(sb.NetworkState, binding); err != nil {
			return err
		}
		delete(sb.Env, binding.EnvKey)
	}
	for _, inherited := range sb.NetworkState.Bindings {
		_, nowPlain := spec.Env[inherited.EnvKey]
		if !nowPlain && !isBound(bindings, inherited.EnvKey) {
			bindings = append(bindings, inherited)
		}
	}
	maps.Copy(sb.Env, spec.Env)
	followEndpoint(&sb.Edit, sb.NetworkState.Bindings, bindings)
	sb.NetworkState.Bindings = bindings
	if err := core.CheckEnv(sb.Env); err != nil {
		return err
	}
	return CheckBindingCount(len(bindings))
}

// requestedBindings returns the bindings that a create asks for, from the vault and inline.
func (s *Service) requestedBindings(ctx context.Context, actor core.Actor, spec core.SandboxSpec) ([]core.Binding, error) {
	// This only spares the work on a huge request. A credential of several parts, such as AWS's, is one binding.
	if err := CheckBindingCount(max(len(spec.Secrets), len(spec.Credentials)-2)); err != nil {
		return nil, err
	}
	var bindings []core.Binding
	for _, envKey := range slices.Sorted(maps.Keys(spec.Secrets)) {
		if _, twice := spec.Credentials[envKey]; twice {
			return nil, core.Errorf(core.BadRequest, "%s is in both secrets and credentials; keep one", envKey)
		}
		binding, err := s.vaultBinding(ctx, actor, envKey, spec.Secrets[envKey])
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, binding)
	}
	credentials, err := secrets.Gather(spec.Credentials)
	if err != nil {
		return nil, err
	}
	for _, credential := range credentials {
		binding, err := s.inlineBinding(actor.TeamID, credential)
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, binding)
	}
	for envKey := range spec.Env {
		if _, given := spec.Credentials[envKey]; given || isBound(bindings, envKey) {
			return nil, core.Errorf(core.BadRequest,
				"%s is in %s, where the sandbox can read it, and is a secret too; keep one", envKey, core.Field("env_vars"))
		}
	}
	return bindings, nil
}

// inlineBinding returns a binding with a secret of its own, which is stored with the sandbox.
func (s *Service) inlineBinding(teamID string, credential core.SecretSpec) (core.Binding, error) {
	if err := secrets.CheckBindable(credential.Name); err != nil {
		return core.Binding{}, err
	}
	secret, sealed, err := s.secrets.Define(teamID, credential)
	if err != nil {
		return core.Binding{}, err
	}
	secret.Inline = true
	binding := bindingOf(credential.Name, secret)
	binding.Sealed = sealed
	return binding, nil
}

// inheritStandIn gives a new binding the stand-in that the sandbox's processes hold in its variable, if any.
func inheritStandIn(inherited core.NetworkState, binding core.Binding) (core.Binding, error) {
	if err := secrets.CheckRebinding(binding, inherited.PastModes[binding.EnvKey]); err != nil {
		return binding, err
	}
	old, ok := FindBinding(inherited.Bindings, binding.EnvKey)
	if !ok {
		return binding, nil
	}
	old = secrets.Fit(old)
	if old.Secret.Provider == binding.Secret.Provider {
		binding = secrets.Adopt(binding, old.StandIn)
	}
	return binding, secrets.CheckRebinding(binding, secrets.ModeOf(old.Secret))
}

// FitAll returns bindings with the stand-ins that new commands get.
func FitAll(bindings []core.Binding) []core.Binding {
	fitted := make([]core.Binding, len(bindings))
	for i, binding := range bindings {
		fitted[i] = secrets.Fit(binding)
	}
	return fitted
}
