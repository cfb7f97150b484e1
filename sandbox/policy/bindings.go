package policy

import (
	"context"
	"slices"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
)

// Bindings returns a sandbox's. The caller has the sandbox from its service, and so may see them.
func (s *Service) Bindings(ctx context.Context, sb core.Sandbox) ([]core.Binding, error) {
	return s.db.Bindings.List(ctx, sb.ID)
}

// FindBinding returns the binding of a variable, if it has one.
func FindBinding(bindings []core.Binding, envKey string) (core.Binding, bool) {
	at := slices.IndexFunc(bindings, func(b core.Binding) bool { return b.EnvKey == envKey })
	if at < 0 {
		return core.Binding{}, false
	}
	return bindings[at], true
}

func isBound(bindings []core.Binding, envKey string) bool {
	_, bound := FindBinding(bindings, envKey)
	return bound
}

// without returns the bindings of the other variables.
func without(bindings []core.Binding, envKey string) []core.Binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(b core.Binding) bool { return b.EnvKey == envKey })
}

// RulesToUse returns the rules that would let a sandbox use a secret, if its rules close every host that the secret is for.
func RulesToUse(sb core.Sandbox, secret core.Secret) []string {
	isOpen := func(host string) bool { return rules.Opens(sb.Network, AgentRules(sb), host) }
	switch {
	case slices.ContainsFunc(secret.Hosts, isOpen):
		return nil
	case secret.Endpoint != nil:
		return secrets.EndpointRules(*secret.Endpoint)
	}
	return secret.Hosts
}

// CheckBindingCount refuses more secrets than one sandbox may have.
func CheckBindingCount(n int) error {
	if n > core.MaxBindings {
		return core.Errorf(core.BadRequest, "a sandbox may have %d secrets at most", core.MaxBindings)
	}
	return nil
}

func bindingOf(envKey string, secret core.Secret) core.Binding {
	return core.Binding{EnvKey: envKey, StandIn: secrets.NewStandIn(secret), Secret: secret}
}

// vaultBinding returns a new binding of a variable to a secret of the vault.
func (s *Service) vaultBinding(ctx context.Context, actor core.Actor, envKey, secretName string) (core.Binding, error) {
	if err := secrets.CheckBindable(envKey); err != nil {
		return core.Binding{}, err
	}
	secret, err := s.secrets.Find(ctx, actor, secretName)
	switch {
	case core.IsNotFound(err):
		return core.Binding{}, core.Errorf(core.BadRequest, "%s: %v; %s", envKey, err, core.Phrase{
			API:  "name one that GET /secrets lists, or give a value in credentials",
			CLI:  "name one that emberbox secret ls lists",
			Page: "choose one that is under Secrets",
		})
	case err != nil:
		return core.Binding{}, err
	case secret.Inline:
		return core.Binding{}, core.Errorf(core.BadRequest,
			"%s: that secret belongs to another sandbox and its forks; add it to the vault to share it", envKey)
	}
	return bindingOf(envKey, secret), nil
}

// Bind gives an active or paused sandbox a secret of the vault. Processes that start later have its stand-in.
// It takes the place of a revoked secret in the same variable.
func (s *Service) Bind(ctx context.Context, actor core.Actor, id, envKey, secretName string) (binding core.Binding, err error) {
	err = s.changeBindings(ctx, actor, id, func(ctx context.Context, sb *core.Edit, bound []core.Binding) (err error) {
		if err := s.guard.CheckBinding(ctx, actor, sb.Sandbox); err != nil {
			return err
		}
		if binding, err = s.vaultBinding(ctx, actor, envKey, secretName); err != nil {
			return err
		}
		old, replaces := FindBinding(bound, envKey)
		if replaces && !old.Secret.Revoked {
			return core.Errorf(core.Conflict, "%s is bound already; unbind it first", envKey)
		}
		if _, taken := sb.Env[envKey]; taken {
			return core.Errorf(core.BadRequest,
				"%s is set in %s already; choose another variable", envKey, core.Field("env_vars"))
		}
		others := without(bound, envKey)
		if err := CheckBindingCount(len(others) + 1); err != nil {
			return err
		}
		pastModes, err := s.db.Bindings.PastModes(ctx, id)
		if err != nil {
			return err
		}
		if binding, err = inheritStandIn(core.NetworkState{Bindings: bound, PastModes: pastModes}, binding); err != nil {
			return err
		}
		if err := s.moveModel(ctx, sb, bound, append(others, binding)); err != nil {
			return err
		}
		if replaces {
			if err := s.db.Bindings.Remove(ctx, sb, envKey, secrets.ModeOf(old.Secret)); err != nil {
				return err
			}
		}
		recordBinding(sb, core.DidBindSecret, binding)
		return s.db.Bindings.Add(ctx, sb, binding)
	})
	return binding, err
}

// Unbind takes a secret from a sandbox, also from its running processes, and cuts the connections that used it.
func (s *Service) Unbind(ctx context.Context, actor core.Actor, id, envKey string) error {
	return s.changeBindings(ctx, actor, id, func(ctx context.Context, sb *core.Edit, bound []core.Binding) error {
		binding, ok := FindBinding(bound, envKey)
		if !ok {
			return core.Errorf(core.NotFound, "sandbox %q has no secret in %.128q", sb.Name, envKey)
		}
		if err := s.moveModel(ctx, sb, bound, without(bound, envKey)); err != nil {
			return err
		}
		recordBinding(sb, core.DidUnbindSecret, binding)
		return s.db.Bindings.Remove(ctx, sb, envKey, secrets.ModeOf(binding.Secret))
	})
}

// moveModel stores the agent's hosts for a change of bindings, before that is stored. If the change then fails, a retry mends it.
func (s *Service) moveModel(ctx context.Context, sb *core.Edit, before, after []core.Binding) error {
	if moved := followEndpoint(sb, before, after); !moved {
		return nil
	}
	return s.db.Sandboxes.SetNetwork(ctx, sb)
}

func recordBinding(sb *core.Edit, action core.Action, b core.Binding) {
	sb.Record(action, "env_key", b.EnvKey, "secret_id", b.Secret.ID, "secret_name", b.Secret.Name)
}

type bindingsChange func(ctx context.Context, sb *core.Edit, bound []core.Binding) error

func (s *Service) changeBindings(ctx context.Context, actor core.Actor, id string, f bindingsChange) error {
	return s.change(ctx, actor, id, func(ctx context.Context, sb *core.Edit) error {
		bound, err := s.db.Bindings.List(ctx, id)
		if err != nil {
			return err
		}
		return f(ctx, sb, bound)
	})
}
