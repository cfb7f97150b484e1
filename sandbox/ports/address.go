package ports

import (
	"context"
	"crypto/subtle"

	"emberbox/accounts/confine"
	"emberbox/core"
)

// OpenAddress gives a sandbox a secret address, which opens all its ports. A restricted key's is always private,
// so that its visitors need a token as well.
func (s *Service) OpenAddress(ctx context.Context, actor core.Actor, id string, spec core.AddressSpec) (core.Port, error) {
	if confine.CheckAccess(actor, &spec.Access) != nil {
		spec.Access = core.PrivateAccess
	}
	return s.change(ctx, actor, id, core.AllPorts, func(_ core.Sandbox, address *core.Port) (core.Action, error) {
		if address.Access != "" {
			return "", nil
		}
		address.Access = spec.Access
		address.Wake = spec.Wake
		address.Host = spec.Host
		address.Version++
		return core.DidPublishPort, nil
	})
}

// RotateAddress gives a sandbox's address a new secret. That kills the old address and its tokens, and cuts their visitors.
func (s *Service) RotateAddress(ctx context.Context, actor core.Actor, id string) error {
	_, err := s.change(ctx, actor, id, core.AllPorts, func(sb core.Sandbox, address *core.Port) (core.Action, error) {
		if address.Access == "" {
			return "", core.Errorf(core.Conflict,
				"sandbox %q has no secret address; to revoke a preview's links, name its port", sb.Name)
		}
		address.Version++
		return core.DidRotatePort, nil
	})
	return err
}

// Addresses returns, by sandbox id, the secret addresses of those of the sandboxes that have one.
// The caller has the sandboxes from their service, and so may see them.
func (s *Service) Addresses(ctx context.Context, sandboxes ...core.Sandbox) (map[string]core.Port, error) {
	ids := make([]string, len(sandboxes))
	for i, sb := range sandboxes {
		ids[i] = sb.ID
	}
	found, err := s.config.DB.Ports.Numbered(ctx, ids, core.AllPorts)
	addresses := map[string]core.Port{}
	for _, address := range found {
		addresses[address.SandboxID] = address
	}
	return addresses, err
}

// SecretOf returns an address's secret. It is "" for a viewer, and for the zero Port.
func (s *Service) SecretOf(actor core.Actor, address core.Port) string {
	if address.Access == "" || !actor.Role.Includes(core.Member) {
		return ""
	}
	return s.config.Tokens.AddressSecret(address)
}

// HasSecret reports whether a secret is the one that an address has now.
func (s *Service) HasSecret(address core.Port, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(s.config.Tokens.AddressSecret(address))) == 1
}
