package policy

import (
	"context"
	"maps"
	"slices"

	"emberbox/accounts/confine"
	"emberbox/agents"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
)

// ProvidersOf lists whose models an agent may use, the preferred first.
func ProvidersOf(spec core.AgentSpec) []string {
	if spec.Provider != "" {
		return []string{spec.Provider}
	}
	kind, _ := agents.Find(spec.Name)
	return kind.Providers
}

// GiveAgent gives an equipped sandbox an agent, its model's host and, unless it has a way to a model, the team's key.
// A restricted actor's sandbox gets them only as far as the actor's ceiling has them.
func (s *Service) GiveAgent(ctx context.Context, sb *core.Draft, spec core.AgentSpec) error {
	sb.Agent.Spec = spec
	if needsTeamsKey(sb) {
		if err := s.bindTeamsKey(ctx, sb); err != nil {
			return err
		}
	}
	openModel(&sb.Edit, modelHosts(sb.Sandbox, sb.NetworkState.Bindings))
	return CheckBindingCount(len(sb.NetworkState.Bindings))
}

// needsTeamsKey reports whether a sandbox's agent needs a key, and was given neither one nor any endpoint.
func needsTeamsKey(sb *core.Draft) bool {
	bindings := sb.NetworkState.Bindings
	hasEndpoint := slices.ContainsFunc(bindings, func(b core.Binding) bool { return b.Secret.Endpoint != nil })
	hasKey := len(providersWithKeys(sb.Agent.Spec, Env(sb.Sandbox, bindings))) > 0
	return len(ProvidersOf(sb.Agent.Spec)) > 0 && !hasEndpoint && !hasKey
}

// providersWithKeys returns those of an agent's providers for which env has a key's variable.
func providersWithKeys(spec core.AgentSpec, env map[string]string) []string {
	hasKey := map[string]bool{}
	for name := range env {
		hasKey[secrets.ProviderOf(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(ProvidersOf(spec)), func(provider string) bool { return !hasKey[provider] })
}

// bindTeamsKey binds the team's default secret for the sandbox's agent, unless the sandbox's variables lead elsewhere.
func (s *Service) bindTeamsKey(ctx context.Context, sb *core.Draft) error {
	// The default is chosen from the whole vault. Among a ceiling's secrets alone, one that the team never chose could win.
	vault, _, err := s.db.Secrets.List(ctx, sb.By.TeamID, core.Page{})
	if err != nil {
		return err
	}
	secret := DefaultSecret(vault, sb.Agent.Spec)
	allowed, err := s.guard.Secrets(ctx, sb.By)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(allowed, func(other core.Secret) bool { return other.ID == secret.ID }) {
		return nil
	}
	variable := secrets.VariableFor(secret)
	env := secrets.Env(sb.Env, sb.NetworkState.Bindings)
	if _, taken := env[variable]; !taken && !agents.Bypasses(sb.Agent.Spec, env, secret) {
		sb.NetworkState.Bindings = append(sb.NetworkState.Bindings, bindingOf(variable, secret))
	}
	return nil
}

// DefaultSecret returns the secret that an agent gets from a vault. Its ID is empty if there is none.
//
// An endpoint that is marked as the default comes first, unless the agent names a provider. Then comes the default key of
// the first of the agent's providers that has one. Without a mark, an endpoint serves only a team that has no such keys,
// so that adding one does not send the others' prompts there.
func DefaultSecret(vault []core.Secret, agent core.AgentSpec) core.Secret {
	providers := ProvidersOf(agent)
	endpoint := core.DefaultEndpoint(vault)
	if endpoint.ID != "" && agents.CanUse(agent, *endpoint.Endpoint) {
		isProvidersKey := func(secret core.Secret) bool { return slices.Contains(providers, secret.Provider) }
		if !slices.ContainsFunc(vault, isProvidersKey) || endpoint.Default && agent.Provider == "" {
			return endpoint
		}
	}
	for _, provider := range providers {
		if secret := core.DefaultSecret(vault, provider); secret.ID != "" {
			return secret
		}
	}
	return core.Secret{}
}

// modelHosts returns the rules that open an agent's model: its endpoint, or the providers whose keys it has.
// With neither they open its preferred provider, whose key may be bound later.
func modelHosts(sb core.Sandbox, bindings []core.Binding) (hosts []string) {
	spec := sb.Agent.Spec
	if b, ok := agents.EndpointOf(spec, bindings); ok {
		return secrets.EndpointRules(*b.Secret.Endpoint)
	}
	env := Env(sb, bindings)
	providers := providersWithKeys(spec, env)
	if all := ProvidersOf(spec); len(providers) == 0 && len(all) > 0 {
		preferred := core.Secret{Provider: all[0], Hosts: secrets.ProviderNamed(all[0]).Hosts}
		if !agents.Bypasses(spec, env, preferred) {
			providers = all[:1]
		}
	}
	for _, provider := range providers {
		hosts = append(hosts, agents.Hosts(provider)...)
	}
	return hosts
}

// boundHosts is modelHosts for only what is bound: the agent's endpoint, or the providers whose keys it has.
func boundHosts(spec core.AgentSpec, bindings []core.Binding) (hosts []string) {
	if b, ok := agents.EndpointOf(spec, bindings); ok {
		return secrets.EndpointRules(*b.Secret.Endpoint)
	}
	for _, provider := range ProvidersOf(spec) {
		isKey := func(b core.Binding) bool { return b.Secret.Provider == provider && !b.Secret.Revoked }
		if slices.ContainsFunc(bindings, isKey) {
			hosts = append(hosts, agents.Hosts(provider)...)
		}
	}
	return hosts
}

// openModel gives a sandbox's agent the rules for its model, in place of those that it had.
func openModel(sb *core.Edit, hosts []string) {
	sb.Agent.AllowOut = rules.Beside(sb.Network, confine.AgentHosts(sb.By, hosts))
}

// followEndpoint is openModel for a change of bindings, if that gives the agent another endpoint or takes its endpoint away.
// It reports whether it did anything. It opens nothing in a sandbox that has been shut.
func followEndpoint(sb *core.Edit, before, after []core.Binding) bool {
	old, _ := agents.EndpointOf(sb.Agent.Spec, before)
	next, hasNext := agents.EndpointOf(sb.Agent.Spec, after)
	isNew := hasNext && !slices.ContainsFunc(before, func(b core.Binding) bool { return b.Secret.ID == next.Secret.ID })
	wasClosed := len(sb.Agent.AllowOut) == 0
	switch {
	case old.Secret.ID == next.Secret.ID, wasClosed && (!isNew || rules.Shuts(sb.Network)):
		return false
	// Any key may unbind, and that must not let a restricted one open a host.
	case sb.By.Restricted && !isNew:
		return false
	}
	openModel(sb, boundHosts(sb.Agent.Spec, after))
	return true
}

// Env returns a sandbox's variables with its stand-ins, also under the names that its agent reads.
func Env(sb core.Sandbox, bindings []core.Binding) map[string]string {
	bindings = FitAll(bindings)
	env := secrets.Env(sb.Env, bindings)
	kind, ok := agents.Find(sb.Agent.Spec.Name)
	if !ok {
		return env
	}
	for _, b := range bindings {
		usable := !b.Secret.Revoked && slices.Contains(ProvidersOf(sb.Agent.Spec), b.Secret.Provider)
		if usual := secrets.UsualVariable(b.Secret.Provider); usable && env[usual] == "" {
			env[usual] = b.StandIn
		}
	}
	maps.Copy(env, kind.Variables(env))
	return env
}

// AgentRules returns what is open for a sandbox's agent, beside rules that would refuse it.
func AgentRules(sb core.Sandbox) []string {
	if !rules.Restricts(sb.Network) {
		return nil
	}
	return sb.Agent.AllowOut
}
