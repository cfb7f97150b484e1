package confine

import (
	"context"
	"slices"

	"emberbox/agents"
	"emberbox/core"
)

// Secrets returns the vault's secrets that an actor may see and bind, by name.
func (g Guard) Secrets(ctx context.Context, actor core.Actor) ([]core.Secret, error) {
	vault, _, err := g.db.Secrets.List(ctx, actor.TeamID, core.Page{})
	if err != nil || !actor.Restricted {
		return vault, err
	}
	var allowed []core.Secret
	for _, secret := range vault {
		ofModelProvider := slices.Contains(agents.Providers(), secret.Provider)
		forModels := ofModelProvider && core.DefaultSecret(vault, secret.Provider).ID == secret.ID
		forModels = forModels || secret.Endpoint != nil && core.DefaultEndpoint(vault).ID == secret.ID
		if slices.Contains(actor.Ceiling.Secrets, secret.Name) || actor.Ceiling.ModelSecrets && forModels {
			allowed = append(allowed, secret)
		}
	}
	return allowed, nil
}

func hasSecret(secrets []core.Secret, id string) bool {
	return slices.ContainsFunc(secrets, func(secret core.Secret) bool { return secret.ID == id })
}

// CheckSecret refuses a secret, by its name or its id, that is not in the actor's ceiling.
// It says the same whether or not the vault has that secret.
func (g Guard) CheckSecret(ctx context.Context, actor core.Actor, ref string) error {
	if !actor.Restricted {
		return nil
	}
	allowed, err := g.Secrets(ctx, actor)
	if err != nil {
		return err
	}
	named := slices.ContainsFunc(allowed, func(secret core.Secret) bool { return secret.Name == ref })
	if named || hasSecret(allowed, core.CleanID(ref)) {
		return nil
	}
	return refusal("that secret is not in its ceiling; list the secrets to see which are, or ask somebody in the team")
}

// CheckBinding refuses to add a secret to a sandbox, or to a fork of it, that a restricted actor does not govern.
func (g Guard) CheckBinding(ctx context.Context, actor core.Actor, sb core.Sandbox) error {
	if !actor.Restricted {
		return nil
	}
	governs, err := g.governs(ctx, actor, sb.ID)
	if err != nil || governs {
		return err
	}
	return refusal("somebody else decides which secrets sandbox %q has; ask them to bind it", sb.Name)
}

// CheckCredentials refuses keys that come with a create, which no ceiling can name.
func CheckCredentials(actor core.Actor, spec core.SandboxSpec) error {
	if actor.Restricted && len(spec.Credentials) > 0 {
		return refusal("can bind only the secrets of its ceiling; name one in secrets, and leave credentials out")
	}
	return nil
}
